import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Benchmark } from './benchmark';

const withTsx = (file: string) => ['--import', 'tsx', join(__dirname, file)];

/** The shipped agent under systemd, on the host tier. That needs root, and a network of its own. */
export const idleAgent: Benchmark = async () => {
  execFileSync(process.execPath, [...withTsx('../sandbox/tools/fetch.ts'), '--host'], { stdio: 'inherit' });
  const isolate = join(__dirname, '../../scripts/in-private-network.sh');
  const printed = execFileSync(isolate, [process.execPath, ...withTsx('idle-cluster.ts')], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, CDK_VALIDATION: 'false' },
  });
  return JSON.parse(printed.toString());
};
