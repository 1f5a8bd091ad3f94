import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';

/** Writes the program that a process-tier machine runs, from the source of a checkout. */
export function bundleMember(checkout: string, program: string): void {
  const { outputFiles } = buildSync({
    entryPoints: [join(checkout, 'test/support/process-member.ts')],
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    write: false,
  });
  // By rename, since another sandbox may be starting machines from it.
  mkdirSync(dirname(program), { recursive: true });
  writeFileSync(`${program}.${process.pid}`, outputFiles[0]!.contents);
  renameSync(`${program}.${process.pid}`, program);
}
