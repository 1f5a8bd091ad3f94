import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { compactTo } from '../../replication/copy/mirror-compaction';

/** As Kubernetes does. */
const EVERY_MS = 5 * 60_000;
/** Of the quota. Up to twice as much history is kept, and two segments more. */
const SHARE_OF_BACKLOG = 1 / 16;

/** Keeps a standby's history within its quota, since the log does not show the primary's compactions. */
export class Compactor {
  private timed: { readonly revision: number; readonly atMs: number };
  private backlog: { readonly revision: number; bytes: number };

  constructor(
    private readonly cluster: ClusterConnection,
    private readonly quotaBytes: number,
    revision: number,
  ) {
    this.timed = { revision, atMs: performance.now() };
    this.backlog = { revision, bytes: 0 };
  }

  /** A backlog brings hours of history in minutes, which no compaction by the clock keeps up with. */
  async afterApplying(revision: number, bytes: number, keepsFrom = Infinity): Promise<void> {
    this.backlog.bytes += bytes;
    if (this.backlog.bytes < this.quotaBytes * SHARE_OF_BACKLOG) return;
    await compactTo(this.cluster, Math.min(this.backlog.revision, keepsFrom), { physical: true });
    this.backlog = { revision, bytes: 0 };
  }

  /** The backlog is gone. `isTimed` is for where nothing else compacts. */
  async whenLevel(revision: number, isTimed: boolean): Promise<void> {
    this.backlog = { revision, bytes: 0 };
    if (!isTimed || performance.now() - this.timed.atMs < EVERY_MS) return;
    await compactTo(this.cluster, this.timed.revision);
    this.timed = { revision, atMs: performance.now() };
  }
}
