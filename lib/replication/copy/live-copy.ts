import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { currentRevision } from '../../etcd/kv';
import { Quiet } from '../../model/replication/quiet';
import { changeStream } from '../change-stream';
import { LeaseKeeper } from '../lease-keeper';
import { Replayer } from '../replayer';
import { mirrorCompaction } from './mirror-compaction';

const LOOK_EVERY_MS = 500;
const TIDY_EVERY_MS = 60_000;

/** Keeps a restored copy level with its source, revision for revision. It only reads the source. */
export class LiveCopy {
  readonly quiet = new Quiet(performance.now());
  /** It has all that the source had at the look before the last. */
  isCaughtUp = false;
  private readonly stopping = new AbortController();
  private turn: Promise<unknown> = Promise.resolve();

  static async start(source: ClusterConnection, copy: ClusterConnection): Promise<LiveCopy> {
    const sourceRevision = await currentRevision(source);
    const leases = new LeaseKeeper(copy);
    const replayer = await Replayer.start(copy, leases);
    await leases.start();
    return new LiveCopy(source, copy, replayer, leases, sourceRevision);
  }

  private constructor(
    readonly source: ClusterConnection,
    readonly copy: ClusterConnection,
    readonly replayer: Replayer,
    private readonly leases: LeaseKeeper,
    public sourceRevision: number,
  ) {}

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  /** Until it is stopped or fails. Nothing is written to the copy after it has ended. */
  async run(): Promise<void> {
    const ends = await Promise.allSettled([this.follow(), this.look()].map((work) => work.finally(() => this.stop())));
    await this.turn;
    await this.leases.stop();
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Runs `work` while no revision is being applied. Once stopped, it runs nothing. */
  betweenRevisions<T>(work: () => Promise<T>): Promise<T | undefined> {
    const result = this.turn.then(() => (this.signal.aborted ? undefined : work()));
    this.turn = result.catch(() => undefined);
    return result;
  }

  /** Makes the copy's leases the source's, as far as the revisions that are applied allow. */
  async reconcileLeases(): Promise<void> {
    await this.leases.reconcile(this.source);
    await this.replayer.checkUntouched();
  }

  private async follow(): Promise<void> {
    const { source, replayer, signal } = this;
    for await (const revisions of changeStream(source, { after: replayer.revision, signal })) {
      this.quiet.noteWrite(performance.now());
      await this.betweenRevisions(() => replayer.apply(revisions));
    }
  }

  private async look(): Promise<void> {
    const { source, copy, replayer, signal } = this;
    let tidyAtMs = performance.now() + TIDY_EVERY_MS;
    while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false)) {
      await this.betweenRevisions(() => replayer.checkUntouched());
      this.isCaughtUp = replayer.revision >= this.sourceRevision;
      this.sourceRevision = await currentRevision(source);
      if (performance.now() < tidyAtMs) continue;
      // Over days of following, history and spent leases would otherwise fill the copy.
      await this.betweenRevisions(() => this.reconcileLeases());
      await this.betweenRevisions(() => mirrorCompaction(source, copy, replayer.revision));
      tidyAtMs = performance.now() + TIDY_EVERY_MS;
    }
  }
}
