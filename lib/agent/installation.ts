import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import type { Bucket } from '../aws/bucket';
import { etcdEnvironment } from '../etcd/flags';
import { messageOf, PermanentError } from '../model/errors';
import { STATE_KEYS } from '../model/layout';
import type { Architecture } from '../model/releases';
import type { Release } from '../model/spec';
import { flush, ifExists, renameDurably } from './files';
import { run } from '../etcd/run';

const PROGRAMS = /^[^/]+\/(etcd|etcdctl|etcdutl)$/;

/** The etcd releases on the volume. They are kept by architecture, since a volume can move to another kind of machine. */
export class Installation {
  private readonly directory: string;
  private readonly staging: string;

  constructor(
    releasesDirectory: string,
    private readonly architecture: Architecture,
  ) {
    this.directory = join(releasesDirectory, architecture);
    this.staging = join(releasesDirectory, 'staging');
  }

  async versions(): Promise<string[]> {
    return (await ifExists(readdir(this.directory))) ?? [];
  }

  binary(version: string): string {
    return join(this.directory, version, 'etcd');
  }

  /** A release gets its name only once it is checked, on disk and known to run. */
  async install(release: Release, bucket: Bucket): Promise<void> {
    const [archive, unpacked] = [join(this.staging, 'etcd.tar.gz'), join(this.staging, 'unpacked')];
    await rm(this.staging, { recursive: true, force: true });
    await mkdir(unpacked, { recursive: true });
    await pipeline(await bucket.download(STATE_KEYS.release(release.sha256)), createWriteStream(archive));

    const hash = createHash('sha256');
    await pipeline(createReadStream(archive), hash);
    if (hash.digest('hex') !== release.sha256) throw new PermanentError('its archive has the wrong SHA-256');

    await extract({
      file: archive,
      cwd: unpacked,
      strip: 1,
      preserveOwner: false,
      filter: (path) => PROGRAMS.test(path),
    });
    await this.checkVersion(join(unpacked, 'etcd'), release.version);
    for (const program of await readdir(unpacked)) await flush(join(unpacked, program));
    await mkdir(this.directory, { recursive: true });
    await renameDurably(unpacked, join(this.directory, release.version));
    await rm(this.staging, { recursive: true });
  }

  private async checkVersion(binary: string, version: string): Promise<void> {
    const { stdout } = await run([binary, '--version'], { env: etcdEnvironment(version, this.architecture) }).catch(
      (error: unknown) => {
        throw new PermanentError(`it does not run: ${messageOf(error)}`);
      },
    );
    const found = /^etcd Version: (\S+)/m.exec(stdout)?.[1];
    if (found !== version) throw new PermanentError(`the archive holds ${found ?? 'another program'}`);
  }
}
