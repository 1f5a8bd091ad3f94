// Which part of a log to list and read. Its names sort by revision, so snapshots say where a time lies.
import type { Snapshot } from '../snapshots/manifest';
import { isLatest, PRECISION_MS, timeOf, type Moment } from './moment';
import type { Stamp } from './revision-clock';
import { ofKind, type Hole, type Segment } from './segments';

/** A snapshot is ahead of the log for a moment, and that is no loss. */
const SHIPPED_WITHIN_MS = 60_000;

/** An end that is left out is open. */
export interface Period {
  readonly sinceMs?: number;
  readonly untilMs?: number;
}

/** Revisions of one cluster. */
export interface Stretch {
  readonly clusterId: string;
  readonly first: number;
  readonly last: number;
}

function isIn({ sinceMs = -Infinity, untilMs = Infinity }: Period, firstMs: number, lastMs: number): boolean {
  return lastMs >= sinceMs && firstMs <= untilMs;
}

/** The revision of the cluster's first snapshot that began well after a time. */
function revisionAfter(own: readonly Snapshot[], timeMs: number): number {
  const later = own.filter(
    ({ manifest }) => !manifest.withoutQuorum && Date.parse(manifest.createdAt) > timeMs + PRECISION_MS,
  );
  return Math.min(...later.map(({ manifest }) => manifest.revision));
}

function ofCluster(snapshots: readonly Snapshot[], clusterId: string): Snapshot[] {
  return snapshots.filter(({ manifest }) => manifest.clusterId === clusterId);
}

/** All of the log that can bear on a moment, from the snapshot before it. */
export function stretchTo(moment: Moment, { manifest }: Snapshot, snapshots: readonly Snapshot[]): Stretch {
  const { clusterId, revision: first } = manifest;
  if ('revision' in moment) return { clusterId, first, last: moment.revision };
  const last = isLatest(moment) ? Infinity : revisionAfter(ofCluster(snapshots, clusterId), Number(timeOf(moment)));
  return { clusterId, first, last };
}

/** For each cluster that a location has had, oldest first. Takes the snapshots newest first. */
export function stretchesIn(period: Period, snapshots: readonly Snapshot[]): Stretch[] {
  const { sinceMs = -Infinity, untilMs = Infinity } = period;
  return [...new Set(snapshots.map(({ manifest }) => manifest.clusterId))].reverse().map((clusterId) => {
    const own = ofCluster(snapshots, clusterId);
    const earlier = own.find(({ manifest }) => Date.parse(manifest.createdAt) < sinceMs - PRECISION_MS);
    return { clusterId, first: earlier?.manifest.revision ?? 0, last: revisionAfter(own, untilMs) };
  });
}

/** What to read of one cluster's log. */
export interface Reading {
  /** By their first revision. Those that only overlap the period count, since they may have an earlier time for a revision. */
  readonly segments: readonly Segment[];
  /** The last revision that names place in the period. Those after it belong too, for as long as `mayBeIn` holds. */
  readonly last: number;
  /** What may have been written in the period, and is not in the log. */
  readonly missing: readonly Hole[];
}

/** `snapshots` are the cluster's. An open period begins where the log does, since snapshots are kept for longer. */
export function readingFor(
  period: Period,
  listed: readonly Segment[],
  snapshots: readonly Snapshot[],
  nowMs: number,
): Reading {
  const { sinceMs = -Infinity, untilMs = Infinity } = period;
  const changes = ofKind(listed, 'changes').sort((a, b) => a.first - b.first);
  const first = changes.find(({ lastAtMs }) => lastAtMs >= sinceMs)?.first ?? Infinity;
  const ceiling = revisionAfter(snapshots, untilMs);
  const floor = period.sinceMs === undefined ? (changes[0]?.first ?? Infinity) : 0;
  const marks = marksOf(snapshots, listed).filter(
    ({ first, firstAtMs }) => first >= floor && firstAtMs < nowMs - SHIPPED_WITHIN_MS,
  );
  return {
    segments: changes.filter((each) => each.last >= first && each.first <= ceiling),
    last: changes.reduce((most, each) => (each.lastAtMs <= untilMs ? Math.max(most, each.last) : most), 0),
    missing: missingIn(period, [...changes, ...marks]),
  };
}

/** One that was seen late was written at some time before that. */
export function mayBeIn(period: Period, { atMs, wasSeenLate, notBeforeMs = -Infinity }: Stamp): boolean {
  return isIn(period, wasSeenLate ? notBeforeMs : atMs, atMs);
}

type Known = Pick<Segment, 'first' | 'last' | 'firstAtMs' | 'lastAtMs'>;

/** A snapshot or a gap shows that the revisions up to it were written, and holds none of them as changes. */
function marksOf(snapshots: readonly Snapshot[], listed: readonly Segment[]): Known[] {
  const mark = (revision: number, atMs: number): Known => ({
    first: revision + 1,
    last: revision,
    firstAtMs: atMs,
    lastAtMs: atMs,
  });
  return [
    ...snapshots.map(({ manifest }) => mark(manifest.revision, Date.parse(manifest.createdAt))),
    ...ofKind(listed, 'gap').map(({ last, lastAtMs }) => mark(last, lastAtMs)),
  ];
}

/** Runs that meet are one. Each may have been written at any time between its neighbours. */
function missingIn(period: Period, known: Known[]): Hole[] {
  const holes: Hole[] = [];
  let reached: Known | undefined;
  for (const next of known.sort((a, b) => a.first - b.first || a.last - b.last)) {
    if (reached && next.first > reached.last + 1 && isIn(period, reached.lastAtMs, next.firstAtMs)) {
      const first = holes.at(-1)?.last === reached.last ? (holes.pop() as Hole).first : reached.last + 1;
      holes.push({ first, last: next.first - 1 });
    }
    if (!reached || next.last >= reached.last) reached = next;
  }
  return holes;
}
