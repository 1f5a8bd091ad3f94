import { Bucket } from '../../aws/bucket';
import { Database } from '../../etcd/database';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { Lookout } from '../../history/lookout';
import { shipRoster, type Destination } from '../../history/roster-file';
import { Shipment } from '../../history/shipment';
import type { Observation } from '../../model/agent/decide/observation';
import { situationOf, type Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { headOf, ofKind, type Span } from '../../model/history/segments';
import type { Spec } from '../../model/state/spec';
import { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotRecipient } from '../../snapshots/file-format';
import type { Node } from '../node';
import { Eligibility, rankOf } from './eligibility';
import { GapBridge } from './gap-bridge';
import type { SnapshotTaker } from './snapshot-taker';

const RETRY_AFTER_MS = 2_000;
/** Beyond the delay, for a stand-in to ship what it holds when it gives way. */
const HANDBACK_MS = 5_000;
/** In delays. A look is a listing, which costs as much as a segment. */
const STAND_IN_AFTER = 2;
/** The deletion of a cluster waits for its log. */
const CLOSING_DELAY_MS = 1_000;
const KEYS_LAST_MS = 10 * 60_000;

/** One cluster's log at one location, as far as this member knows it. */
interface Track {
  readonly id: string;
  readonly clusterId: string;
  readonly lookout: Lookout;
  readonly log: ChangeLog;
  readonly bridge: GapBridge;
  shipped?: number;
}

/**
 * Ships the change log beside the agent's loop. The healthy member with the lowest id does, and the others stand in when
 * the log falls behind, so the job needs no lock and outlives any member.
 */
export class LogShipper {
  /** Undefined while this member has no part in the log. */
  unshippedSeconds?: number;
  /** Why the last try failed, until the log has moved on. */
  private failure?: string;
  private readonly eligibility = new Eligibility();
  private track?: Track;
  private running?: { readonly terms: string; isWanted: boolean; shipment?: Shipment };
  private lookAtMs = 0;

  constructor(
    private readonly node: Node,
    private readonly snapshots: Pick<SnapshotTaker, 'takeUnlessPast'>,
  ) {}

  get error(): string | undefined {
    return this.failure ?? this.track?.lookout.error;
  }

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    this.unshippedSeconds = undefined;
    const { snapshots } = situation?.spec ?? {};
    const clusterId = situation?.record.generation?.clusterId;
    if (!situation?.local || !clusterId || !snapshots?.changeLogSeconds) {
      // A member that was slow to answer once should not lose track of time for that.
      if (situation ?? !situationOf(observation)?.listed) this.track?.lookout.stop();
      return this.stop();
    }

    const track = this.trackOf(snapshots, clusterId);
    const rank = rankOf(situation);
    // A member that stands by does not know how far the log is.
    this.unshippedSeconds = rank === 0 || this.failure ? secondsUnshipped(track, Date.now()) : 0;
    if (this.running?.shipment) track.bridge.consider(situation);
    const maxDelayMs = situation.spec.closing ? CLOSING_DELAY_MS : snapshots.changeLogSeconds * 1000;
    const terms = JSON.stringify([snapshots, clusterId, rank, maxDelayMs]);
    if (this.running) return this.running.terms === terms ? undefined : this.stop();

    const dueAtMs = rank > 0 ? Date.now() - rank * STAND_IN_AFTER * maxDelayMs : undefined;
    if (dueAtMs !== undefined && !hasChangesFrom(track, dueAtMs) && !hasRosterFrom(track, dueAtMs)) return;
    if (performance.now() < this.lookAtMs) return;
    this.running = { terms, isWanted: true };
    void this.ship(situation, track, { maxDelayMs, dueAtMs })
      .catch((error: unknown) => {
        this.failure = messageOf(error);
        this.lookAtMs = performance.now() + RETRY_AFTER_MS;
        this.node.log.ongoing('log', 'error', `cannot ship the change log: ${this.failure}`);
      })
      .finally(() => (this.running = undefined));
  }

  private trackOf({ bucket, prefix }: Spec['snapshots'], clusterId: string): Track {
    const id = [bucket, prefix, clusterId].join('/');
    if (this.track?.id !== id) {
      this.track?.lookout.stop();
      const lookout = new Lookout(clusterId, Database.inDataDirectory(this.node.volume.dataDirectory));
      const log = new ChangeLog(new Bucket(this.node.s3, bucket), prefix);
      this.track = { id, clusterId, lookout, log, bridge: new GapBridge(this.node, log, this.snapshots) };
    }
    this.track.lookout.start(() => this.connect());
    return this.track;
  }

  private connect(): ClusterConnection {
    const { etcd, self } = this.node;
    return etcd.cluster([self.address], { name: 'etcd', patienceMs: RETRY_AFTER_MS });
  }

  private stop(): void {
    this.failure = undefined;
    if (!this.running) return;
    this.running.isWanted = false;
    this.running.shipment?.stop();
  }

  /** With `dueAtMs`, only if the log lacks something from before then. */
  private async ship(
    situation: Situation,
    track: Track,
    turn: { maxDelayMs: number; dueAtMs?: number },
  ): Promise<void> {
    const { clusterId, lookout, log, bridge } = track;
    const { maxDelayMs, dueAtMs } = turn;
    const mayHaveStandIn = dueAtMs === undefined && Number(situation.members?.length) > 1;
    const graceMs = mayHaveStandIn ? maxDelayMs + HANDBACK_MS : 0;
    const destination: Destination = { log, clusterId, recipients: this.recipientsOf(situation) };
    const onShipped = (revision: number): void => {
      if (revision > (track.shipped ?? 0)) this.failure = undefined;
      track.shipped = revision;
      lookout.clock.forgetUpTo(revision);
    };
    const head = await this.catchUpWith(track, dueAtMs !== undefined, graceMs);
    if (head === undefined) return;
    onShipped(head);
    if (!this.running?.isWanted) return;
    // A roster alone is shipped here too, so that its failure lasts until it has gone.
    if (dueAtMs === undefined || hasRosterFrom(track, dueAtMs)) await shipRoster(lookout.journal, destination);
    if (head >= (situation.local?.revision ?? 0)) this.failure = undefined;
    if (dueAtMs !== undefined && !hasChangesFrom(track, dueAtMs)) return;

    const onGap = (gap: Span): void => {
      this.node.log.write('warn', `revisions ${gap.first} to ${gap.last} were compacted before it could ship them`);
      bridge.note(gap, graceMs);
      bridge.consider(situation);
    };
    const cluster = this.connect();
    try {
      if ((await cluster.id()) !== clusterId) throw new Error('etcd here belongs to another cluster');
      if (!this.running.isWanted) return;
      const parts = { ...destination, cluster, lookout, maxDelayMs, standsIn: dueAtMs !== undefined, onShipped, onGap };
      await (this.running.shipment = new Shipment(parts, head)).run();
    } finally {
      cluster.close();
    }
  }

  /**
   * Learns what others have shipped, and returns the last revision that needs no shipping. Undefined until the cluster
   * has a snapshot for a log to follow.
   */
  private async catchUpWith(track: Track, standsBy: boolean, graceMs: number): Promise<number | undefined> {
    const { clusterId, lookout, log, bridge, shipped } = track;
    const known = shipped ?? (await this.snapshotRevision(log, clusterId));
    if (known === undefined) return undefined;
    const segments = await log.from(clusterId, Math.min(known, lookout.journal.oldest?.previous?.revision ?? known));
    for (const gap of ofKind(segments, 'gap')) bridge.note(gap, graceMs);
    if (standsBy) for (const roster of ofKind(segments, 'roster')) lookout.journal.forgetWhatIsIn(roster);
    if (shipped !== undefined) return Math.max(shipped, headOf(segments) ?? 0);
    return headOf(segments) ?? headOf(await log.from(clusterId, 0)) ?? known;
  }

  private async snapshotRevision({ store, prefix }: ChangeLog, clusterId: string): Promise<number | undefined> {
    const { manifest } = (await new Catalogue(store, prefix, this.node.self.stateBucket).newest()) ?? {};
    return manifest?.clusterId === clusterId ? manifest.revision : undefined;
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

function hasChangesFrom({ lookout, shipped = 0 }: Track, atMs: number): boolean {
  return lookout.clock.revisionAt(atMs) > shipped;
}

function hasRosterFrom({ lookout }: Track, atMs: number): boolean {
  return (lookout.journal.oldest?.atMs ?? Infinity) <= atMs;
}

function secondsUnshipped({ lookout, shipped = 0 }: Track, nowMs: number): number {
  const oldestMs = Math.min(lookout.clock.stamp(shipped + 1, nowMs).atMs, lookout.journal.oldest?.atMs ?? nowMs);
  return Math.max(0, nowMs - oldestMs) / 1000;
}
