import { Bucket } from '../../aws/bucket';
import { CompactedError } from '../../etcd/kv';
import type { Observation } from '../../model/decide/observation';
import type { Situation } from '../../model/decide/situation';
import { messageOf } from '../../model/errors';
import { RevisionClock } from '../../model/history/revision-clock';
import { Shipment } from '../../history/shipment';
import { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotRecipient } from '../../snapshots/file-format';
import type { Node } from '../node';
import { Eligibility, rankOf } from './eligibility';
import type { SnapshotTaker } from './snapshot-taker';

const RETRY_AFTER_MS = 2_000;
/** In delays. A look is a listing, which costs as much as a segment. */
const STAND_IN_AFTER = 2;
const KEYS_LAST_MS = 10 * 60_000;

/** One cluster's log at one location, as far as this member knows it. */
interface Track {
  readonly id: string;
  readonly clusterId: string;
  readonly clock: RevisionClock;
  shipped?: number;
}

/**
 * Ships the change log beside the agent's loop. The healthy member with the lowest id does, and the others stand in when
 * the log falls behind, so the job needs no lock and outlives any member.
 */
export class LogShipper {
  /** Why the last try failed, until the log has moved on. */
  error?: string;
  /** Undefined while this member has no part in the log. */
  unshippedSeconds?: number;
  private readonly eligibility = new Eligibility();
  private track?: Track;
  private running?: { readonly terms: string; isWanted: boolean; shipment?: Shipment };
  private lookAtMs = 0;

  constructor(
    private readonly node: Node,
    private readonly snapshots: Pick<SnapshotTaker, 'take'>,
  ) {}

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    this.unshippedSeconds = undefined;
    const { snapshots } = situation?.spec ?? {};
    const clusterId = situation?.record.generation?.clusterId;
    if (!situation?.local || !clusterId || !snapshots?.changeLogSeconds) return this.stop();

    const id = [snapshots.bucket, snapshots.prefix, clusterId].join('/');
    const track = (this.track = this.track?.id === id ? this.track : { id, clusterId, clock: new RevisionClock() });
    track.clock.note(situation.local.revision, Date.now());
    const rank = rankOf(situation);
    // A member that stands by does not know how far the log is.
    this.unshippedSeconds = rank === 0 || this.error ? secondsUnshipped(track, Date.now()) : 0;
    const terms = JSON.stringify([snapshots, clusterId, rank]);
    if (this.running) return this.running.terms === terms ? undefined : this.stop();

    const maxDelayMs = snapshots.changeLogSeconds * 1000;
    const overdue = track.clock.revisionAt(Date.now() - rank * STAND_IN_AFTER * maxDelayMs);
    if (rank > 0 && overdue <= (track.shipped ?? 0)) return;
    if (performance.now() < this.lookAtMs) return;
    this.running = { terms, isWanted: true };
    void this.ship(situation, track, { maxDelayMs, overdue: rank > 0 ? overdue : undefined })
      .catch((error: unknown) => {
        this.error = messageOf(error);
        this.lookAtMs = performance.now() + RETRY_AFTER_MS;
        this.node.log.ongoing('log', 'error', `cannot ship the change log: ${this.error}`);
      })
      .finally(() => (this.running = undefined));
  }

  private stop(): void {
    this.error = undefined;
    if (!this.running) return;
    this.running.isWanted = false;
    this.running.shipment?.stop();
  }

  /** With `overdue`, only if the log has not reached that revision. */
  private async ship(
    situation: Situation,
    track: Track,
    turn: { maxDelayMs: number; overdue?: number },
  ): Promise<void> {
    const { s3, etcd, self } = this.node;
    const { bucket, prefix } = situation.spec.snapshots;
    const { clusterId, clock } = track;
    const log = new ChangeLog(new Bucket(s3, bucket), prefix);
    const onShipped = (revision: number): void => {
      if (revision > (track.shipped ?? 0)) this.error = undefined;
      track.shipped = revision;
    };
    const head = await this.headOf(log, track);
    if (head === undefined) return;
    onShipped(head);
    if (head >= (situation.local?.revision ?? 0)) this.error = undefined;
    if (!this.running?.isWanted || head >= (turn.overdue ?? Infinity)) return;

    const cluster = etcd.cluster([self.address], { name: 'etcd', patienceMs: RETRY_AFTER_MS });
    const parts = { cluster, clusterId, log, clock, onShipped, recipients: this.recipientsOf(situation) };
    try {
      if ((await cluster.id()) !== clusterId) throw new Error('etcd here belongs to another cluster');
      if (!this.running.isWanted) return;
      const standsIn = turn.overdue !== undefined;
      await (this.running.shipment = new Shipment({ ...parts, maxDelayMs: turn.maxDelayMs, standsIn }, head)).run();
    } catch (error) {
      if (!(error instanceof CompactedError)) throw error;
      await this.startAnew(situation, log, track);
    } finally {
      cluster.close();
    }
  }

  /** The last revision that needs no shipping. Undefined until the cluster has a snapshot for a log to follow. */
  private async headOf(log: ChangeLog, { clusterId, shipped }: Track): Promise<number | undefined> {
    const lastFrom = async (revision: number): Promise<number | undefined> =>
      (await log.from(clusterId, revision)).at(-1)?.last;
    if (shipped !== undefined) return (await lastFrom(shipped)) ?? shipped;
    const { manifest } = (await new Catalogue(log.store, log.prefix, this.node.self.stateBucket).newest()) ?? {};
    if (manifest?.clusterId !== clusterId) return undefined;
    return (await lastFrom(manifest.revision)) ?? (await lastFrom(0)) ?? manifest.revision;
  }

  /** For when compaction has overtaken the log. */
  private async startAnew(situation: Situation, log: ChangeLog, track: Track): Promise<void> {
    const { clusterId, clock, shipped = 0 } = track;
    if (((await this.headOf(log, track)) ?? 0) > shipped) return;
    const { revision: last } = (await this.snapshots.take(situation)).manifest;
    const [first, lastAtMs] = [shipped + 1, Date.now()];
    const span = { clusterId, first, last, firstAtMs: clock.stamp(first, lastAtMs).atMs, lastAtMs };
    await log.addGap(span, 'compacted before it was shipped');
    this.node.log.write('warn', `the change log lacks revisions ${first} to ${last}: they were compacted first`);
  }

  /** Looking a key up for each segment would cost a call, and never looking again would miss a rotated secret. */
  private recipientsOf({ spec }: Situation): () => Promise<readonly SnapshotRecipient[]> {
    let held: { recipients: SnapshotRecipient[]; untilMs: number } | undefined;
    return async () => {
      if (!held || performance.now() > held.untilMs) {
        held = {
          ...(await this.node.keyring.recipients(spec.snapshots.encryption)),
          untilMs: performance.now() + KEYS_LAST_MS,
        };
      }
      return held.recipients;
    };
  }
}

function secondsUnshipped({ clock, shipped = 0 }: Track, nowMs: number): number {
  return Math.max(0, nowMs - clock.stamp(shipped + 1, nowMs).atMs) / 1000;
}
