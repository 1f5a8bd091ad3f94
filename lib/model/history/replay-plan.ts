import { PermanentError } from '../errors';
import type { Manifest, Snapshot } from '../snapshots/manifest';
import { describeMoment, isLatest, isWithin, PRECISION_MS, timeOf, type Moment } from './moment';
import type { Stamp } from './revision-clock';
import { lookOf, type Sighting } from './roster-choice';
import { ofKind, type Segment } from './segments';
import { chainOf, endOf, joinWindows, showPoint, startOf, windowOf, type Point } from './windows';

/** What a location holds. */
export interface History {
  /** The whole ones, newest first. */
  readonly snapshots: readonly Snapshot[];
  readonly log: readonly Segment[];
  /** Set if the replay must start from this one. */
  readonly named?: Snapshot;
  /** The cluster that has served clients last, if that is known. */
  readonly currentClusterId?: string;
  /** By its members' reports, that cluster had no later revision at that time. */
  readonly idle?: { readonly revision: number; readonly atMs: number };
  /** The moment is only to be read, and `log` is only the part around it. */
  readonly isForReading?: boolean;
}

export interface StampedRevision extends Stamp {
  readonly revision: number;
}

/** The log does not reach the moment, or not yet. */
export class BeyondLogError extends PermanentError {}

/** The log ends before the moment, and nothing shows whether the cluster was idle or could not ship. */
export class UnvouchedError extends BeyondLogError {}

/** The newest that has no write from after the moment. */
export function snapshotBefore({ snapshots, named }: Omit<History, 'log'>, moment: Moment): Snapshot | undefined {
  return (named ? [named] : snapshots).find(
    ({ manifest: { upTo } }) => isLatest(moment) || (upTo && isWithin(moment, upTo.revision, Date.parse(upTo.time))),
  );
}

/** The way to one moment: a snapshot, and the log after it. It throws rather than lead to another moment. */
export class ReplayPlan {
  readonly snapshot: Snapshot;
  /** Where the log after that snapshot ends. */
  readonly end: Point;
  private readonly chain: readonly Segment[];
  /** Of the snapshot's cluster. */
  private readonly log: readonly Segment[];
  private readonly manifests: readonly Manifest[];

  constructor(
    private readonly history: History,
    readonly moment: Moment,
    nowMs: number,
  ) {
    const { snapshots, log, named, currentClusterId } = history;
    if ((timeOf(moment) ?? 0) > nowMs) throw this.refusal('that is in the future');
    const snapshot = snapshotBefore(history, moment);
    if (!snapshot) throw this.refusal('there is no snapshot from before it');
    const { clusterId } = snapshot.manifest;
    this.snapshot = snapshot;
    this.log = log.filter((segment) => segment.clusterId === clusterId);
    this.manifests = snapshots.map(({ manifest }) => manifest).filter((each) => each.clusterId === clusterId);
    this.chain = chainOf(snapshot, log);
    this.end = endOf(snapshot, this.chain);

    const isReplaced = ofKind(this.log, 'replaced').length > 0 || (currentClusterId ?? clusterId) !== clusterId;
    if (isLatest(moment) && isReplaced && !named) {
      const way = `To go back to before it, give revision ${this.end.revision}`;
      throw this.refusal(`the cluster has had no snapshot since it was last restored. ${way}`, BeyondLogError);
    }
  }

  /** The changes whose stamps `place` needs: those that have begun by the time and not ended, and those at its edge. */
  segmentsToPlaceBy(): Segment[] {
    const timeMs = timeOf(this.moment);
    if (timeMs === undefined) return [];
    const floor = this.floorAt(timeMs);
    const changes = ofKind(this.log, 'changes').filter(({ last }) => last > this.snapshot.manifest.revision);
    const open = changes.filter(({ firstAtMs, last }) => firstAtMs <= timeMs && last > floor);
    const ceiling = Math.max(floor, ...open.map(({ last }) => last));
    return changes.filter(({ first, last }) => last >= floor && first <= ceiling + 1);
  }

  /** The moment's last revision. A revision is placed by the earliest stamp that any member gave it. */
  place(stamps: readonly StampedRevision[]): number {
    const { moment, end } = this;
    const timeMs = timeOf(moment);
    if (isLatest(moment)) return this.unlessPassed(end.revision);
    const revision =
      'revision' in moment
        ? moment.revision
        : stamps.reduce(
            (highest, each) =>
              isWithin(moment, each.revision, each.atMs) ? Math.max(highest, each.revision) : highest,
            this.floorAt(Number(timeMs)),
          );
    if (revision > (this.chain.at(-1)?.last ?? this.snapshot.manifest.revision)) {
      throw this.refusal(`the log does not go on from ${showPoint(end)}`, BeyondLogError);
    }
    if (timeMs === undefined || this.stoodUntil(revision, timeMs, stamps)) return revision;

    const next = stamps.filter((each) => each.revision === revision + 1);
    if (next.length > 0) {
      const by = new Date(Math.min(...next.map(({ atMs }) => atMs))).toISOString();
      throw new PermanentError(
        `${this.cannot}: no agent saw when revision ${revision + 1} was written, only that it was by ${by}. Give a revision instead, such as ${revision}, or a later time.`,
      );
    }
    this.unlessPassed(revision);
    throw this.refusal(
      `the log ends at ${showPoint(end)}, and nothing shows that no write followed. For that end, give revision ${revision}`,
      UnvouchedError,
    );
  }

  /** The changes to replay. */
  segmentsUpTo(revision: number): Segment[] {
    if (revision <= this.snapshot.manifest.revision) return [];
    const last = this.chain.findIndex((segment) => segment.last >= revision);
    return last < 0 ? [...this.chain] : this.chain.slice(0, last + 1);
  }

  /** The changes that tell what the access was just before a revision, and just after. */
  segmentsAround(revision: number): Segment[] {
    const at = this.chain.findIndex(({ last }) => last >= revision);
    return at < 0 ? this.chain.slice(-1) : this.chain.slice(Math.max(0, at - 1), at + 2);
  }

  get rosters(): Segment[] {
    return ofKind(this.log, 'roster').filter(({ last }) => last >= this.snapshot.manifest.revision);
  }

  /** What manifests and names say of the access. */
  get looks(): Sighting[] {
    const ofSnapshots = this.manifests.flatMap(({ createdAt, revision, accessVersion, upTo }) => {
      const by = upTo && { atMs: Date.parse(upTo.time), revision: upTo.revision };
      return accessVersion === undefined ? [] : { atMs: Date.parse(createdAt), revision, accessVersion, by };
    });
    return [...ofSnapshots, ...this.rosters.map(lookOf)];
  }

  /** The highest revision that names alone show to have been committed by then. */
  private floorAt(timeMs: number): number {
    return ofKind(this.log, 'changes', 'gap', 'roster').reduce(
      (highest, { first, last, firstAtMs, lastAtMs }) =>
        Math.max(highest, lastAtMs <= timeMs ? last : 0, firstAtMs <= timeMs ? first : 0),
      startOf(this.snapshot).revision,
    );
  }

  /** Whether it is known that no later write was acknowledged before the time, give or take the log's precision. */
  private stoodUntil(revision: number, timeMs: number, stamps: readonly StampedRevision[]): boolean {
    const isProof = (stamp: StampedRevision): boolean => {
      const notBeforeMs = stamp.wasSeenLate ? (stamp.notBeforeMs ?? -Infinity) : stamp.atMs - PRECISION_MS;
      return stamp.revision <= revision + 1 && notBeforeMs >= timeMs - PRECISION_MS;
    };
    const { idle, currentClusterId } = this.history;
    const isCurrent = currentClusterId === this.snapshot.manifest.clusterId;
    return (
      stamps.some(isProof) ||
      (isCurrent && idle !== undefined && idle.revision <= revision && idle.atMs >= timeMs) ||
      this.rosters.some(({ last, lastAtMs }) => last <= revision && lastAtMs >= timeMs) ||
      this.manifests.some(
        (each) =>
          !each.withoutQuorum && each.revision <= revision && Date.parse(each.createdAt) >= timeMs - PRECISION_MS,
      )
    );
  }

  private unlessPassed(revision: number): number {
    const isPassed =
      ofKind(this.log, 'changes', 'gap').some(({ last }) => last > revision) ||
      this.manifests.some((each) => each.revision > revision);
    if (isPassed) throw this.refusal(`the log has a gap after ${showPoint(this.end)}`, BeyondLogError);
    return revision;
  }

  private refusal(reason: string, Refusal = PermanentError): Error {
    const { snapshots, log, named, isForReading } = this.history;
    if (isForReading)
      return new Refusal(`${this.cannot}: ${reason}. cdk-etcd snapshot list shows what the log covers.`);
    const windows = joinWindows((named ? [named] : snapshots).flatMap((each) => windowOf(each, log) ?? []));
    const choices = windows.slice(0, 5).map(({ from, to }) => `${showPoint(from)} to ${showPoint(to)}`);
    const instead = choices.length > 0 ? `The log covers ${choices.join(', and ')}.` : 'No log follows any snapshot.';
    return new Refusal(`${this.cannot}: ${reason}. ${instead}`);
  }

  private get cannot(): string {
    const what = isLatest(this.moment) ? 'the latest write' : describeMoment(this.moment);
    return `Cannot ${this.history.isForReading ? 'read' : 'restore to'} ${what}`;
  }
}
