import { parseArgs } from 'node:util';
import { report } from './cache';
import { ensureFaultTools, ensureHostTools } from './host';
import { ensureTools } from './index';
import { allFinished, reasonOf } from './programs';

async function main(): Promise<void> {
  const { values } = parseArgs({ options: { host: { type: 'boolean' }, faults: { type: 'boolean' } } });
  const [{ etcd }] = await allFinished([ensureTools(), (values.host || values.faults) && ensureHostTools()]);
  if (values.faults) await ensureFaultTools();
  report(`ready, with etcd ${etcd.default.version} as the default`);
}

main().catch((error: unknown) => {
  report(reasonOf(error));
  process.exitCode = 1;
});
