import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { exitReason } from './exit-reason';
import { run, RunError } from '../../os/run';
import { programEnvironment } from './environment';

/** Far longer than the largest database takes. */
const TIMEOUT_MS = 60 * 60_000;

export interface Peer {
  readonly name: string;
  readonly peerUrl: string;
}

/** The member that a restored directory belongs to, in a new cluster. */
interface Founder extends Peer {
  readonly token: string;
  /** All of the cluster's members. By default it is alone. */
  readonly peers?: readonly Peer[];
}

/** etcdutl, or before 3.5 etcdctl: the program that works on files. */
export class OfflineTool {
  constructor(
    private readonly program: string,
    private readonly signal?: AbortSignal,
  ) {}

  /**
   * Makes a data directory of a plain snapshot, whose digest the caller has just checked. With `bump`, its revision rises by that much and all history counts as
   * compacted. The directory appears only when whole: etcd would serve from what a failed restore leaves.
   */
  async restore(
    snapshot: string,
    directory: string,
    { name, peerUrl, token, peers = [{ name, peerUrl }] }: Founder,
    bump = 0,
  ): Promise<void> {
    const draft = `${directory}.part`;
    await rm(draft, { recursive: true, force: true });
    await mkdir(join(draft, '..'), { recursive: true });
    await this.run(
      ...['snapshot', 'restore', snapshot, `--data-dir=${draft}`, `--name=${name}`],
      ...[
        `--initial-cluster=${peers.map((peer) => `${peer.name}=${peer.peerUrl}`).join(',')}`,
        `--initial-advertise-peer-urls=${peerUrl}`,
      ],
      ...[`--initial-cluster-token=${token}`, '--skip-hash-check'],
      ...(bump > 0 ? [`--bump-revision=${bump}`, '--mark-compacted'] : []),
    );
    await rename(draft, directory);
  }

  /** For `withScratchEtcd`. */
  restoreForScratch(snapshot: string, directory: string): Promise<void> {
    return this.restore(snapshot, directory, { name: 'default', peerUrl: 'http://localhost:2380', token: 'scratch' });
  }

  /** Throws if the v2 store holds more than etcd's own entries. It only reads. */
  async checkV2Store(directory: string): Promise<void> {
    await this.run('check', 'v2store', `--data-dir=${directory}`);
  }

  private async run(...args: string[]): Promise<string> {
    try {
      const options = { env: programEnvironment(), timeoutMs: TIMEOUT_MS, signal: this.signal };
      return (await run([this.program, ...args], options)).stdout;
    } catch (error) {
      throw error instanceof RunError && error.stderr ? new Error(exitReason(error.stderr)) : error;
    }
  }
}
