import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import type { RevisionClock } from '../model/history/revision-clock';
import type { ChangeLog } from '../snapshots/change-log';
import type { SnapshotRecipient } from '../snapshots/file-format';
import { bytesOf, changeStream } from '../replication/change-stream';
import { encodeLog, type LoggedRevision } from './log-file';

const SEGMENT_BYTES = 8 * 2 ** 20;
/** The rest of the delay is left for the upload. */
const GATHERING_SHARE = 0.8;
/** Revisions that are overdue already come in a rush, and should not each get a segment. */
const BACKLOG_GATHERING_MS = 100;

export interface ShipmentParts {
  readonly cluster: ClusterConnection;
  readonly clusterId: string;
  readonly log: ChangeLog;
  readonly clock: RevisionClock;
  readonly maxDelayMs: number;
  readonly recipients: () => Promise<readonly SnapshotRecipient[]>;
  /** It stands in for another member, and gives way once that ships again. */
  readonly standsIn: boolean;
  readonly onShipped: (revision: number) => void;
}

/** One member's run at shipping the log. etcd holds what has not been shipped, so a failure loses nothing. */
export class Shipment {
  private readonly stopping = new AbortController();
  private gathered: LoggedRevision[] = [];
  private gatheredBytes = 0;
  private timer?: NodeJS.Timeout;
  private shipping: Promise<void> = Promise.resolve();
  /** Whether no other member can be shipping, which saves a listing for each segment. */
  private isAlone = false;
  private failure?: Error;

  constructor(
    private readonly parts: ShipmentParts,
    private shipped: number,
  ) {}

  /** Until it is stopped or fails. Either way, it first ships what it has read. */
  async run(): Promise<void> {
    const { cluster, clock, maxDelayMs } = this.parts;
    try {
      for await (const revisions of changeStream(cluster, { after: this.shipped, signal: this.stopping.signal })) {
        const nowMs = Date.now();
        for (const revision of revisions) {
          const stamp = clock.stamp(revision.revision, nowMs);
          this.gathered.push({ ...revision, ...stamp });
          this.gatheredBytes += bytesOf(revision);
          const ageMs = Math.max(0, nowMs - stamp.atMs);
          const waitMs = Math.max(BACKLOG_GATHERING_MS, maxDelayMs * GATHERING_SHARE - ageMs);
          this.timer ??= setTimeout(() => void this.flushInTurn(), waitMs);
        }
        // Reading goes on beside an upload, so that revisions get their true times, until the next segment is full.
        if (this.gatheredBytes >= SEGMENT_BYTES) await this.flushInTurn();
      }
    } finally {
      this.isAlone = false;
      this.flush();
      await this.shipping;
    }
    if (this.failure) throw this.failure;
  }

  stop(): void {
    this.stopping.abort();
  }

  private async flushInTurn(): Promise<void> {
    await this.shipping;
    this.flush();
  }

  private flush(): void {
    clearTimeout(this.timer);
    const revisions = this.gathered;
    [this.gathered, this.gatheredBytes, this.timer] = [[], 0, undefined];
    if (revisions.length === 0) return;
    this.shipping = this.shipping
      .then(() => (this.failure ? undefined : this.ship(revisions)))
      .catch((error: unknown) => {
        this.failure = error as Error;
        this.stop();
      });
  }

  private async ship(revisions: readonly LoggedRevision[]): Promise<void> {
    const { log, clusterId, recipients, standsIn, onShipped } = this.parts;
    const theirs = this.isAlone ? undefined : (await log.from(clusterId, this.shipped + 1)).at(-1);
    if (theirs && standsIn) this.stop();
    this.shipped = theirs?.last ?? this.shipped;

    const fresh = revisions.filter(({ revision }) => revision > this.shipped);
    const [first, last] = [fresh[0], fresh.at(-1)];
    if (first && last) {
      const times = { firstAtMs: first.atMs, lastAtMs: last.atMs };
      const span = { clusterId, first: first.revision, last: last.revision, ...times };
      await log.add(span, encodeLog(clusterId, [fresh]), await recipients());
      this.shipped = last.revision;
    }
    this.isAlone = !theirs && !standsIn && !this.stopping.signal.aborted;
    onShipped(this.shipped);
  }
}
