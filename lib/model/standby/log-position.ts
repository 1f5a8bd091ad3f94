import { lastRoster } from '../history/roster-choice';
import { chainAfter, headOf, ofKind, segmentName, type Segment } from '../history/segments';
import type { Point } from '../history/windows';
import type { Manifest } from '../snapshots/manifest';
import type { Staged } from '../state/record';
import { dueAmong } from './base';

/** A snapshot can be ahead of the log for a moment, and in a copy that is catching up for longer. */
const BREACH_STANDS_MS = { usual: 2 * 60_000, urgent: 5_000 };

export interface Standing {
  readonly applied: number;
  /** Nothing later is wanted yet. */
  readonly dueMs: number;
  readonly steadyMs: number;
  /** The primary may be gone, so that what the log lacks will never come. */
  readonly isUrgent?: boolean;
}

export interface Move {
  /** To apply now, in order. */
  readonly segments: readonly Segment[];
  /** The latest has the access. Nobody who has been shut out is let in by a delay. */
  readonly forAccess?: Segment;
  readonly forLeases?: Segment;
  /** Where the log leads, if that is further. */
  readonly end?: Point;
  /** Of the oldest write that the backups have and the standby lacks. */
  readonly lackingSinceMs?: number;
  /** Why only a snapshot leads on. */
  readonly lost?: string;
}

/** What a standby knows of its primary's backups, and so what it does next. */
export class LogPosition {
  private segments = new Map<string, Segment>();
  private isListed = false;
  private newest?: Manifest;
  /** The first snapshot that was seen to have what the log lacks. */
  private breach?: { readonly manifest: Manifest; readonly sinceMs: number };

  constructor(private readonly origin: Pick<Staged, 'sourceClusterId' | 'accessVersion'>) {}

  /** The revision from which to list. The first listing is whole, since the last roster may be of any age. */
  listFrom(applied: number): number {
    return this.isListed ? (chainAfter(applied, this.log).at(-1)?.last ?? applied) : 0;
  }

  listWholeAgain(): void {
    this.isListed = false;
  }

  note(listed: readonly Segment[], newest = this.newest): void {
    for (const segment of listed) this.segments.set(segmentName('', segment), segment);
    [this.isListed, this.newest] = [true, newest];
  }

  holderOf(revision: number): Segment | undefined {
    return ofKind(this.log, 'changes').find(({ first, last }) => first <= revision && revision <= last);
  }

  /** Whether the primary is known to have reached a revision. */
  knowsOf(revision: number): boolean {
    const { newest } = this;
    const isInSnapshot = newest?.clusterId === this.origin.sourceClusterId && Number(newest?.revision) >= revision;
    return isInSnapshot || Number(headOf(this.log)) >= revision;
  }

  next(standing: Standing): Move {
    const { applied, dueMs } = standing;
    const { log } = this;
    const chain = chainAfter(applied, log);
    const rosters = ofKind(log, 'roster').filter(
      ({ accessVersion = 0 }) => accessVersion >= (this.origin.accessVersion ?? 0),
    );
    const [forAccess, forLeases] = [lastRoster(rosters), lastRoster(rosters.filter(({ last }) => last <= applied))];
    for (const [name, segment] of this.segments)
      if (segment.last < applied && segment !== forAccess && segment !== forLeases) this.segments.delete(name);

    const last = chain.at(-1);
    const segments = dueAmong(chain, dueMs);
    const reason = this.whyBreached(last?.last ?? applied, forAccess);
    this.breach =
      reason && this.newest ? (this.breach ?? { manifest: this.newest, sinceMs: standing.steadyMs }) : undefined;
    const times = ofKind(log, 'changes', 'gap').flatMap(({ last, firstAtMs }) => (last > applied ? firstAtMs : []));
    if (this.breach) times.push(Date.parse(this.breach.manifest.createdAt));
    return {
      segments,
      forAccess,
      forLeases,
      end: last && { revision: last.last, time: new Date(last.lastAtMs).toISOString() },
      lackingSinceMs: times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : undefined,
      lost: segments.length === 0 && this.isBreachFinal(standing) ? reason : undefined,
    };
  }

  private get log(): Segment[] {
    return [...this.segments.values()].sort((a, b) => a.last - b.last);
  }

  private whyBreached(reach: number, roster?: Segment): string | undefined {
    const { newest, origin } = this;
    if (!newest) return undefined;
    if (newest.clusterId !== origin.sourceClusterId) return 'the primary has been restored or replaced';
    if (newest.revision > reach) return `the change log lacks revision ${reach + 1}`;
    const accessVersion = roster?.accessVersion ?? origin.accessVersion ?? 0;
    return Number(newest.accessVersion) > accessVersion ? 'the change log lacks a change to users or roles' : undefined;
  }

  private isBreachFinal({ applied, dueMs, steadyMs, isUrgent }: Standing): boolean {
    if (!this.breach || Date.parse(this.breach.manifest.createdAt) > dueMs) return false;
    const isCertain =
      this.newest?.clusterId !== this.origin.sourceClusterId ||
      ofKind(this.log, 'gap').some(({ first, last }) => first <= applied + 1 && last > applied);
    return isCertain || steadyMs - this.breach.sinceMs >= BREACH_STANDS_MS[isUrgent ? 'urgent' : 'usual'];
  }
}
