// What a process-tier machine runs: the product's agent loop, on a host that needs no privileges.
import { runMember } from '../../lib/agent/loop';
import { BootConfig } from '../../lib/model/boot-config';
import { ProcessHost } from './process-host';

const [config, canMount] = process.argv.slice(2);
const host = new ProcessHost(process.env.SANDBOX_MACHINE_DIR!, canMount === 'true');
void runMember(BootConfig.parse(JSON.parse(config!)), host);
