import { parseArgs } from 'node:util';
import { report } from './cache';
import { ensureTools } from './index';
import { reasonOf } from './programs';

async function main(): Promise<void> {
  parseArgs({ options: {} });
  const { etcd } = await ensureTools();
  report(`ready, with etcd ${etcd.default.version} as the default`);
}

main().catch((error: unknown) => {
  report(reasonOf(error));
  process.exitCode = 1;
});
