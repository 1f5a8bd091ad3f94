import path from 'node:path';
import semver from 'semver';
import { isExecutable, run } from './programs';

export interface EtcdBuild {
  readonly version: string;
  /** Holds etcd, etcdctl and, from 3.5, etcdutl. */
  readonly directory: string;
}

export const ETCD_PROGRAMS = ['etcd', 'etcdctl', 'etcdutl'];

/** This machine's architecture, as etcd's releases name it. */
export const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

/** The name of a release's archive without its extension, and of the one directory in it. */
export function releaseName(version: string): string {
  return `etcd-v${version}-linux-${ARCHITECTURE}`;
}

/** Asks the etcd in a directory for its version, and checks that its companions are there. */
export async function inspectBuild(directory: string): Promise<EtcdBuild> {
  const options = { env: { ETCD_UNSUPPORTED_ARCH: ARCHITECTURE }, timeoutMs: 30_000 };
  const printed = await run(path.join(directory, 'etcd'), ['--version'], options);
  const version = semver.valid(/^etcd Version: (\S+)/m.exec(printed)?.[1]);
  if (!version) throw new Error('etcd --version names no version');

  const expected = ETCD_PROGRAMS.filter((name) => name !== 'etcdutl' || semver.gte(version, '3.5.0'));
  const missing = expected.find((name) => !isExecutable(path.join(directory, name)));
  if (missing) throw new Error(`${missing} is not beside etcd`);
  return { version, directory };
}
