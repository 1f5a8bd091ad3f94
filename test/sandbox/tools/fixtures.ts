import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { EtcdBuild } from './etcd-build';

/** Gives each test an empty cache, and a directory for whatever else it makes. */
export function useScratch(): (...segments: string[]) => string {
  const saved = { ...process.env };
  let root: string;
  beforeEach(() => {
    root = realpathSync(mkdtempSync(path.join(tmpdir(), 'cdk-etcd-tools-')));
    process.env.CDK_ETCD_CACHE = path.join(root, 'cache');
    delete process.env.CDK_ETCD_BINARIES;
    jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  });
  afterEach(() => {
    jest.restoreAllMocks();
    process.env = { ...saved };
    rmSync(root, { recursive: true, force: true });
  });
  return (...segments) => path.join(root, ...segments);
}

export function writeProgram(directory: string, name: string, script = ''): void {
  mkdirSync(directory, { recursive: true });
  writeFileSync(path.join(directory, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

export function fakeEtcd(directory: string, version: string): EtcdBuild {
  writeProgram(directory, 'etcd', `echo "etcd Version: ${version}"`);
  writeProgram(directory, 'etcdctl');
  if (!version.startsWith('3.4.')) writeProgram(directory, 'etcdutl');
  return { version, directory };
}
