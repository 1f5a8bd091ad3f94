import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import { CompactedError, currentRevision } from '../etcd/kv';
import type { Weight } from '../model/history/log-volume';
import type { Span } from '../model/history/segments';
import { mayBeShipped, portionOf } from '../model/history/shipping';
import { bytesOf, changeStream } from '../replication/change-stream';
import { encodeLog, type LoggedRevision } from './log-file';
import { LOOK_EVERY_MS, type Lookout } from './lookout';
import { shipRoster, type Destination } from './roster-file';

const SEGMENT_BYTES = 8 * 2 ** 20;
/** The rest of the delay is left for the upload. */
const GATHERING_SHARE = 0.8;
/** Revisions that are overdue already come in a rush, and should not each get a segment. */
const BACKLOG_GATHERING_MS = 100;
/** A new watch is safe from compaction once it has caught up. Until then the gap may still grow. */
const GAP_SETTLING_MS = 500;

export interface ShipmentParts extends Destination {
  readonly cluster: ClusterConnection;
  readonly lookout: Lookout;
  readonly maxDelayMs: number;
  /** It stands in for another member, and gives way once that ships again. */
  readonly standsIn: boolean;
  readonly onShipped: (revision: number, weight?: Weight) => void;
  /** The log goes on after it, and needs a snapshot to follow. */
  readonly onGap: (gap: Span) => void;
}

/** One member's run at shipping the log. etcd holds what has not been shipped, so a failure loses nothing. */
export class Shipment {
  private readonly stopping = new AbortController();
  private gathered: LoggedRevision[] = [];
  private gatheredBytes = 0;
  /** The revision that the watch began anew from, when compaction last overtook it. */
  private skippedTo = 0;
  private timer?: NodeJS.Timeout;
  private shipping: Promise<void> = Promise.resolve();
  private isRosterQueued = false;
  private failure?: Error;

  constructor(
    private readonly parts: ShipmentParts,
    private shipped: number,
  ) {}

  /** Until it is stopped or fails. Either way, it first ships what it has read. */
  async run(): Promise<void> {
    const { journal } = this.parts.lookout;
    const rosterTimer = setInterval(() => this.flushRosterIfDue(), LOOK_EVERY_MS);
    try {
      while (await this.isOvertakenAfter(Math.max(this.shipped, this.skippedTo))) {
        if (this.gathered.length > 0) this.flush();
        clearTimeout(this.timer);
        await this.shipping;
        this.skippedTo = await currentRevision(this.parts.cluster);
        this.timer = setTimeout(() => void this.flushInTurn(), GAP_SETTLING_MS);
      }
    } finally {
      clearInterval(rosterTimer);
      this.flush();
      this.enqueue(() => {
        // The cluster may be about to be restored or deleted, and then nothing else shows how long it stood like this.
        if (!this.parts.standsIn) journal.vouch();
        return shipRoster(journal, this.parts);
      });
      await this.shipping;
    }
    if (this.failure) throw this.failure;
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Gathers revisions until it is stopped, or the next has been compacted. */
  private async isOvertakenAfter(after: number): Promise<boolean> {
    const { cluster, lookout, maxDelayMs } = this.parts;
    try {
      for await (const revisions of changeStream(cluster, { after, signal: this.stopping.signal })) {
        const nowMs = Date.now();
        for (const revision of revisions) {
          const stamp = lookout.clock.stamp(revision.revision, nowMs);
          this.gathered.push({ ...revision, ...stamp });
          this.gatheredBytes += bytesOf(revision);
          const ageMs = Math.max(0, nowMs - stamp.atMs);
          const waitMs = Math.max(BACKLOG_GATHERING_MS, maxDelayMs * GATHERING_SHARE - ageMs);
          this.timer ??= setTimeout(() => void this.flushInTurn(), waitMs);
        }
        // Reading goes on beside an upload, so that revisions get their true times, until the next segment is full.
        if (this.gatheredBytes >= SEGMENT_BYTES) await this.flushInTurn();
      }
      return false;
    } catch (error) {
      if (error instanceof CompactedError) return true;
      throw error;
    }
  }

  private async flushInTurn(): Promise<void> {
    await this.shipping;
    this.flush();
  }

  private flush(): void {
    clearTimeout(this.timer);
    const { gathered, skippedTo } = this;
    [this.gathered, this.gatheredBytes, this.timer] = [[], 0, undefined];
    if (gathered.length > 0 || skippedTo > this.shipped) this.enqueue(() => this.ship(gathered, skippedTo));
  }

  /** A change of access goes at once. Leases mostly go with the next revisions. */
  private flushRosterIfDue(): void {
    const { lookout, maxDelayMs } = this.parts;
    const { oldest, hasNewAccess } = lookout.journal;
    const isOld = oldest && Math.abs(Date.now() - oldest.atMs) >= maxDelayMs * GATHERING_SHARE;
    if (this.isRosterQueued || !(hasNewAccess || isOld)) return;
    this.isRosterQueued = true;
    this.enqueue(() => shipRoster(lookout.journal, this.parts).then(() => void (this.isRosterQueued = false)));
  }

  private enqueue(work: () => Promise<void>): void {
    this.shipping = this.shipping
      .then(() => (this.failure ? undefined : work()))
      .catch((error: unknown) => {
        this.failure = error as Error;
        this.stop();
      });
  }

  private async ship(revisions: readonly LoggedRevision[], skippedTo: number): Promise<void> {
    const { log, clusterId, standsIn, onShipped } = this.parts;
    const batch = { shipped: this.shipped, skippedTo, revisions, standsIn };
    const portion = portionOf(batch, mayBeShipped(batch) ? await log.from(clusterId, this.shipped + 1) : []);
    if (portion.givesWay) this.stop();
    if (portion.gap) await this.addGap(portion.gap.first, portion.gap.last);
    await this.addChanges(portion.revisions);
    this.shipped = portion.shipped;
    const [first, bytes] = [portion.revisions[0], portion.revisions.reduce((sum, each) => sum + bytesOf(each), 0)];
    onShipped(this.shipped, first && { first: first.revision, bytes });
  }

  private async addGap(first: number, last: number): Promise<void> {
    const { log, clusterId, lookout, onGap } = this.parts;
    const timeOf = (revision: number): number => lookout.clock.stamp(revision, Date.now()).atMs;
    const gap = { clusterId, first, last, firstAtMs: timeOf(first), lastAtMs: timeOf(last) };
    await log.addGap(gap, 'compacted before it was shipped');
    onGap(gap);
  }

  /** The roster goes first, so that no write is in the log without the access that guarded it. */
  private async addChanges(revisions: readonly LoggedRevision[]): Promise<void> {
    const { log, clusterId, lookout, recipients } = this.parts;
    const [first, last] = [revisions[0], revisions.at(-1)];
    if (!first || !last) return;
    const look = await lookout.lookPast(last.revision);
    await shipRoster(lookout.journal, this.parts);
    const span = { clusterId, first: first.revision, last: last.revision, firstAtMs: first.atMs, lastAtMs: last.atMs };
    await log.add({ ...span, kind: 'changes' }, encodeLog({ clusterId, look }, [revisions]), await recipients());
  }
}
