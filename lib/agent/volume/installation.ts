import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import type { Bucket } from '../../aws/bucket';
import { programEnvironment } from '../../etcd/programs/environment';
import { etcdEnvironment } from '../../etcd/programs/flags';
import { OfflineTool } from '../../etcd/programs/offline';
import { run } from '../../os/run';
import { messageOf, PermanentError } from '../../model/errors';
import { STATE_KEYS } from '../../model/layout';
import type { Release } from '../../model/state/spec';
import type { Architecture } from '../../model/upgrades/releases';
import { minorOf } from '../../model/upgrades/version';
import { flushTree, ifExists, renameDurably } from '../../os/files';

const CHECKSUM_FILE = 'archive.sha256';
const PROGRAMS = /^[^/]+\/(etcd|etcdctl|etcdutl)$/;

/** The etcd releases on the volume. They are kept by architecture, since a volume can move to another kind of machine. */
export class Installation {
  private readonly directory: string;
  private readonly staging: string;
  private isStagingInUse = false;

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

  server(version: string): { binary: string; env: Record<string, string> } {
    return { binary: join(this.directory, version, 'etcd'), env: etcdEnvironment(version, this.architecture) };
  }

  tool(version: string, signal?: AbortSignal): OfflineTool {
    return new OfflineTool(join(this.directory, version, minorOf(version) < 5 ? 'etcdctl' : 'etcdutl'), signal);
  }

  /** With `--version`, etcd reads its flags and starts nothing. */
  async checkFlags(version: string, args: readonly string[]): Promise<void> {
    const { binary, env } = this.server(version);
    await run([binary, '--version', ...args], { env: programEnvironment(env) }).catch((cause: unknown) => {
      throw new PermanentError(`etcd ${version} refuses its flags`, { cause });
    });
  }

  /**
   * A release gets its name only once it is checked, on disk and known to run. It takes the place of another archive of
   * the same version, which may be the broken one that failed the last deploy.
   */
  install(release: Release, bucket: Bucket): Promise<void> {
    return this.usingStaging(() => this.installNow(release, bucket));
  }

  /** It loses its name first, so that half a release never counts as installed. */
  uninstall(version: string): Promise<void> {
    return this.usingStaging(async () => {
      await rm(this.staging, { recursive: true, force: true });
      await renameDurably(join(this.directory, version), this.staging);
      await rm(this.staging, { recursive: true });
    });
  }

  /** The loop and a roll's preparation may both want it, and each tries again. */
  private async usingStaging(work: () => Promise<void>): Promise<void> {
    if (this.isStagingInUse) throw new Error('another release is being installed or deleted');
    this.isStagingInUse = true;
    await work().finally(() => (this.isStagingInUse = false));
  }

  private async installNow(release: Release, bucket: Bucket): Promise<void> {
    const home = join(this.directory, release.version);
    if ((await ifExists(readFile(join(home, CHECKSUM_FILE), 'utf8'))) === release.sha256) return;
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
    await writeFile(join(unpacked, CHECKSUM_FILE), release.sha256);
    await flushTree(unpacked);
    await mkdir(this.directory, { recursive: true });
    await ifExists(rename(home, join(this.staging, 'replaced')));
    await renameDurably(unpacked, home);
    await rm(this.staging, { recursive: true });
  }

  private async checkVersion(binary: string, version: string): Promise<void> {
    const env = programEnvironment(etcdEnvironment(version, this.architecture));
    const { stdout } = await run([binary, '--version'], { env }).catch((error: unknown) => {
      throw new PermanentError(`it does not run: ${messageOf(error)}`);
    });
    const found = /^etcd Version: (\S+)/m.exec(stdout)?.[1];
    if (found !== version) throw new PermanentError(`the archive holds ${found ?? 'another program'}`);
  }
}
