/** The change log's objects. A name says enough for listing, pruning and finding a hole, so those need no key. */

/** A run of whole revisions. The times say by when its first and its last had been committed. */
export interface Span {
  readonly clusterId: string;
  readonly first: number;
  readonly last: number;
  readonly firstAtMs: number;
  readonly lastAtMs: number;
}

/**
 * - `changes` holds its revisions.
 * - `gap` only records that they were compacted before they could be shipped.
 * - `roster` holds the leases and the access at its times. No revision after `last` had been written at `lastAtMs`.
 * - `replaced` only records that a restore has replaced this cluster.
 */
export type SegmentKind = keyof typeof LOG_SUFFIXES;

export interface Segment extends Span {
  readonly key: string;
  readonly kind: SegmentKind;
  /** For a roster: the version of the last access in it. */
  readonly accessVersion?: number;
}

export const LOG_FOLDER = 'log/';
export const LOG_SUFFIXES = { changes: '.log', gap: '.gap', roster: '.roster', replaced: '.replaced' } as const;

const TIME = String.raw`(\d{8}T\d{6}\.\d{3}Z)`;
const SUFFIX = String.raw`(?:(\.log|\.roster)\.zst(?:\.age)?|(\.gap|\.replaced))`;
const NAME = new RegExp(String.raw`^${LOG_FOLDER}([0-9a-f]+)/(\d{19})-(\d{19})-${TIME}-${TIME}(?:-(\d+))?${SUFFIX}$`);
const KINDS = new Map(Object.entries(LOG_SUFFIXES).map(([kind, suffix]) => [suffix as string, kind as SegmentKind]));

export function folderOf(prefix: string, clusterId: string): string {
  return `${prefix}${LOG_FOLDER}${clusterId}/`;
}

/** What the keys of the segments that end at this revision start with. A listing can begin there. */
export function keyAt(prefix: string, clusterId: string, last: number): string {
  return folderOf(prefix, clusterId) + fixedWidth(last);
}

/** Its key, but for the suffix of its compression and encryption. */
export function segmentName(prefix: string, segment: Omit<Segment, 'key'>): string {
  const { clusterId, first, last, firstAtMs, lastAtMs, accessVersion = [], kind } = segment;
  const times = [firstAtMs, lastAtMs].map((ms) => new Date(ms).toISOString().replace(/[-:]/g, ''));
  return (
    [keyAt(prefix, clusterId, last), fixedWidth(first), times, accessVersion].flat().join('-') + LOG_SUFFIXES[kind]
  );
}

/** Undefined for an object that is not ours. */
export function parseSegment(prefix: string, key: string): Segment | undefined {
  const [, clusterId, last, first, firstAt = '', lastAt = '', version, sealed, plain = ''] =
    NAME.exec(key.slice(prefix.length)) ?? [];
  const [firstAtMs, lastAtMs] = [millisecondsOf(firstAt), millisecondsOf(lastAt)];
  const kind = KINDS.get(sealed ?? plain);
  if (!clusterId || !kind || !key.startsWith(prefix) || Number.isNaN(firstAtMs + lastAtMs)) return undefined;
  const accessVersion = version === undefined ? undefined : Number(version);
  return { key, kind, clusterId, first: Number(first), last: Number(last), firstAtMs, lastAtMs, accessVersion };
}

export function ofKind(segments: readonly Segment[], ...kinds: SegmentKind[]): Segment[] {
  return segments.filter(({ kind }) => kinds.includes(kind));
}

/** The last revision that needs no shipping, if there is one. Takes one cluster's, by their last revision. */
export function headOf(segments: readonly Segment[]): number | undefined {
  return ofKind(segments, 'changes', 'gap').at(-1)?.last;
}

/**
 * The changes that continue a revision with nothing missing. Takes one cluster's, by their last revision. Two members
 * may both have shipped a revision while one took over from the other, so neighbours can overlap.
 */
export function chainAfter(revision: number, segments: readonly Segment[]): Segment[] {
  const chain: Segment[] = [];
  for (const segment of ofKind(segments, 'changes')) {
    const reached = chain.at(-1)?.last ?? revision;
    if (segment.first <= reached + 1 && segment.last > reached) chain.push(segment);
  }
  return chain;
}

/** Revisions that the log should have, and has lost. */
export interface Hole {
  readonly first: number;
  readonly last: number;
}

/** What neither changes nor a gap account for, between the first of them, or else `snapshotRevision`, and the last. */
export function holesIn(segments: readonly Segment[], snapshotRevision: number): Hole[] {
  const spans = ofKind(segments, 'changes', 'gap').sort((a, b) => a.first - b.first);
  const holes: Hole[] = [];
  let reached = Math.min(snapshotRevision, (spans[0]?.first ?? 0) - 1);
  for (const { first, last } of spans) {
    if (first > reached + 1) holes.push({ first: reached + 1, last: first - 1 });
    reached = Math.max(reached, last);
  }
  return holes;
}

export function describeHoles(holes: readonly Hole[]): string | undefined {
  const runs = holes.slice(0, 3).map(({ first, last }) => (first === last ? first : `${first} to ${last}`));
  const more = holes.length > runs.length ? ` and ${holes.length - runs.length} more runs` : '';
  return holes.length > 0 ? `the change log has lost revisions ${runs.join(', ')}${more}` : undefined;
}

function fixedWidth(revision: number): string {
  return String(revision).padStart(19, '0');
}

function millisecondsOf(compact: string): number {
  return Date.parse(compact.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)/, '$1-$2-$3:$4:'));
}
