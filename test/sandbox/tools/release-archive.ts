import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import * as tar from 'tar';
import { cached } from './cache';
import { ETCD_PROGRAMS, type EtcdBuild, releaseName } from './etcd-build';

export interface ReleaseArchive {
  readonly path: string;
  readonly fileName: string;
  readonly sha256: string;
}

/** Packs a build as upstream does. The build is never run and may be incomplete, so a test can publish a broken one. */
export async function releaseArchive(build: EtcdBuild): Promise<ReleaseArchive> {
  const name = releaseName(build.version);
  const fileName = `${name}.tar.gz`;
  const programs = ETCD_PROGRAMS.filter((program) => existsSync(path.join(build.directory, program)));

  const content = createHash('sha256');
  for (const program of programs) content.update(`${program} ${await sha256Of(path.join(build.directory, program))}\n`);

  const directory = await cached(`${name}-${content.digest('hex').slice(0, 16)}`, async (empty) => {
    const file = path.join(empty, fileName);
    const reproducible = { portable: true, mtime: new Date('2000-01-01T00:00:00Z') };
    await tar.create(
      { file, cwd: build.directory, prefix: name, follow: true, gzip: { level: 1 }, ...reproducible },
      programs,
    );
    await writeFile(path.join(empty, 'sha256'), await sha256Of(file));
  });
  const sha256 = await readFile(path.join(directory, 'sha256'), 'utf8');
  return { path: path.join(directory, fileName), fileName, sha256 };
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file, { highWaterMark: 1024 * 1024 })) hash.update(chunk);
  return hash.digest('hex');
}
