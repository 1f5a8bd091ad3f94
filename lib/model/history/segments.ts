/** The change log's objects. A name says all that finding a moment takes, so listing and pruning need no key. */

/** A run of whole revisions. The times say by when its first and its last had been committed. */
export interface Span {
  readonly clusterId: string;
  readonly first: number;
  readonly last: number;
  readonly firstAtMs: number;
  readonly lastAtMs: number;
}

export interface Segment extends Span {
  readonly key: string;
  /** It only records that these revisions were compacted before they could be shipped. */
  readonly isGap: boolean;
}

export const LOG_FOLDER = 'log/';
export const LOG_SUFFIXES = { changes: '.log', gap: '.gap' } as const;

const TIME = String.raw`(\d{8}T\d{6}\.\d{3}Z)`;
const NAME = new RegExp(
  String.raw`^${LOG_FOLDER}([0-9a-f]+)/(\d{19})-(\d{19})-${TIME}-${TIME}(\.log\.zst(?:\.age)?|\.gap)$`,
);

export function folderOf(prefix: string, clusterId: string): string {
  return `${prefix}${LOG_FOLDER}${clusterId}/`;
}

/** What the keys of the segments that end at this revision start with. A listing can begin there. */
export function keyAt(prefix: string, clusterId: string, last: number): string {
  return folderOf(prefix, clusterId) + fixedWidth(last);
}

export function segmentStem(prefix: string, { clusterId, first, last, firstAtMs, lastAtMs }: Span): string {
  const times = [firstAtMs, lastAtMs].map((ms) => new Date(ms).toISOString().replace(/[-:]/g, ''));
  return [keyAt(prefix, clusterId, last), fixedWidth(first), ...times].join('-');
}

/** Undefined for an object that is not ours. */
export function parseSegment(prefix: string, key: string): Segment | undefined {
  const [, clusterId, last, first, firstAt = '', lastAt = '', suffix] = NAME.exec(key.slice(prefix.length)) ?? [];
  const [firstAtMs, lastAtMs] = [millisecondsOf(firstAt), millisecondsOf(lastAt)];
  if (!clusterId || !key.startsWith(prefix) || Number.isNaN(firstAtMs + lastAtMs)) return undefined;
  const isGap = suffix === LOG_SUFFIXES.gap;
  return { key, clusterId, first: Number(first), last: Number(last), firstAtMs, lastAtMs, isGap };
}

/**
 * The segments that continue a revision with nothing missing. Takes one cluster's, by their last revision. Two members
 * may both have shipped a revision while one took over from the other, so neighbours can overlap.
 */
export function chainAfter(revision: number, segments: readonly Segment[]): Segment[] {
  const chain: Segment[] = [];
  for (const segment of segments) {
    const reached = chain.at(-1)?.last ?? revision;
    if (!segment.isGap && segment.first <= reached + 1 && segment.last > reached) chain.push(segment);
  }
  return chain;
}

function fixedWidth(revision: number): string {
  return String(revision).padStart(19, '0');
}

function millisecondsOf(compact: string): number {
  return Date.parse(compact.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)/, '$1-$2-$3:$4:'));
}
