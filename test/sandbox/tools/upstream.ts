import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as tar from 'tar';
import { ARCHITECTURE, ETCD_PROGRAMS, releaseName } from './etcd-build';

export interface UpstreamRelease {
  readonly version: string;
  /** By architecture. */
  readonly sha256: Readonly<Record<string, string>>;
}

const DOWNLOAD_SITE = 'https://github.com/etcd-io/etcd/releases/download';

/** Puts the programs of an official release in `directory`. Nothing is unpacked unless the hash matches. */
export async function downloadRelease(release: UpstreamRelease, directory: string, site = DOWNLOAD_SITE) {
  const expected = release.sha256[ARCHITECTURE];
  if (process.platform !== 'linux' || !expected) {
    throw new Error(`no release is known for ${process.platform} on ${ARCHITECTURE}`);
  }

  const name = releaseName(release.version);
  const url = `${site}/v${release.version}/${name}.tar.gz`;
  const response = await fetch(url, { signal: AbortSignal.timeout(5 * 60_000) });
  const archive = Buffer.from(await response.arrayBuffer());
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);

  const actual = createHash('sha256').update(archive).digest('hex');
  if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, not ${expected}`);

  const programs = ETCD_PROGRAMS.map((program) => `${name}/${program}`);
  await pipeline(Readable.from(archive), tar.extract({ cwd: directory, strip: 1, preserveOwner: false }, programs));
}
