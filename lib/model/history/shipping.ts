// What a shipper has left to do, given what the log has.
import type { Stamp } from './revision-clock';
import { chainAfter, headOf, type Hole, type Segment } from './segments';

type Stamped = Stamp & { readonly revision: number };

export interface Batch<Revision extends Stamped> {
  /** The last revision that this member knows to need no shipping. */
  readonly shipped: number;
  /** The revision that its watch began anew from, when compaction last overtook it. */
  readonly skippedTo: number;
  readonly revisions: readonly Revision[];
  readonly standsIn: boolean;
}

export interface Portion<Revision> {
  readonly gap?: { readonly first: number; readonly last: number };
  readonly revisions: readonly Revision[];
  readonly shipped: number;
  /** A stand-in does, once another member ships again. */
  readonly givesWay: boolean;
}

/** A listing costs as much as a segment, and it does no harm to ship a revision twice. */
export function mayBeShipped({ shipped, skippedTo, revisions, standsIn }: Batch<Stamped>): boolean {
  return standsIn || skippedTo > shipped || revisions[0]?.wasSeenLate === true;
}

/** `theirs` are the segments after `shipped`, if they were listed. */
export function portionOf<Revision extends Stamped>(
  batch: Batch<Revision>,
  theirs: readonly Segment[],
): Portion<Revision> {
  const { shipped, skippedTo, revisions, standsIn } = batch;
  const covered = chainAfter(shipped, theirs).at(-1)?.last ?? shipped;
  // This member's times may be better than theirs, unless it was not looking.
  const from = revisions.findIndex(({ revision, wasSeenLate }) => revision > covered || !wasSeenLate);
  return {
    gap: skippedTo > covered ? { first: covered + 1, last: skippedTo } : undefined,
    revisions: from < 0 ? [] : revisions.slice(from),
    shipped: Math.max(covered, skippedTo, revisions.at(-1)?.revision ?? 0),
    givesWay: standsIn && headOf(theirs) !== undefined,
  };
}

/** Whether what has waited since then is this member's to ship. A stand-in gives the time from which it is overdue. */
export function isToShip(sinceMs: number | undefined, overdueFromMs: number | undefined): boolean {
  return (sinceMs ?? Infinity) <= (overdueFromMs ?? Infinity);
}

/** Where a shipper goes on from. A log begins after a snapshot, and does not skip to a later one. */
export function resumePoint(
  shipped: number | undefined,
  snapshotRevision: number,
  segments: readonly Segment[],
): number {
  const head = headOf(segments);
  return shipped === undefined ? (head ?? snapshotRevision) : Math.max(shipped, head ?? 0);
}

/** Whether a gap has no snapshot after it, and no other member has filled it. The log beyond it is then of no use. */
export function needsBridge(gaps: readonly Hole[], segments: readonly Segment[], snapshotRevision = 0): boolean {
  const reachFrom = (first: number): number => chainAfter(first - 1, segments).at(-1)?.last ?? 0;
  return gaps.some(({ first, last }) => last > Math.max(snapshotRevision, reachFrom(first)));
}

/** `snapshotRevision` is of the cluster's newest. A log begins with the first write after one, and there may have been none. */
export function isLogged(revision: number, segments: readonly Segment[], snapshotRevision = Infinity): boolean {
  return chainAfter(revision - 1, segments).length > 0 || snapshotRevision >= revision;
}
