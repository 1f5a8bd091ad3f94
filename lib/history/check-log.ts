import { chainAfter, describeHoles, holesIn, ofKind, type Segment } from '../model/history/segments';
import type { Manifest } from '../model/snapshots/manifest';
import { Catalogue } from '../snapshots/catalogue';
import { ChangeLog } from '../snapshots/change-log';
import { WrongKeyError, type SnapshotIdentity } from '../snapshots/file-format';
import type { Place } from '../snapshots/location';
import { untilAborted } from '../snapshots/until-aborted';
import type { Changes } from './log-file';
import { readAhead, SegmentReader } from './segment-reader';

export interface CheckedLog {
  /** What leads on from the snapshot. It has yet to be read, by a replay or otherwise. */
  readonly changes: Changes;
  /** Where that ends. */
  readonly revision: number;
  readonly segments: number;
  /** How many of them none of the keys opens. */
  readonly unopened: number;
}

export interface CheckOptions {
  /** Segments that end before this revision have been read already. */
  readonly readAfter?: number;
  /** The keys need open only the snapshot. If they do not open the log after it, that is left out. */
  readonly mayLackKeys?: boolean;
  readonly signal?: AbortSignal;
}

/**
 * Throws if a part of the log is missing or damaged. For a cluster's newest snapshot that is any of its log, and for an
 * older one the part up to the next.
 */
export async function checkLog(
  { store, prefix }: Place,
  { clusterId, revision }: Manifest,
  identities: readonly SnapshotIdentity[],
  { readAfter = 0, mayLackKeys = false, signal = new AbortController().signal }: CheckOptions = {},
): Promise<CheckedLog> {
  const log = await new ChangeLog(store, prefix).from(clusterId, 0);
  const later = (await new Catalogue(store, prefix).list())
    .flatMap(({ manifest }) =>
      manifest.clusterId === clusterId && manifest.revision > revision ? manifest.revision : [],
    )
    .sort((a, b) => a - b);
  const [next] = later;
  const isConcerned = ({ first, last }: Pick<Segment, 'first' | 'last'>): boolean =>
    next === undefined || (last > revision && first <= next);
  const loss = describeHoles(holesIn(log, later.at(-1) ?? revision).filter(isConcerned));
  if (loss) throw new Error(`At ${store.url(prefix)}, ${loss}.`);

  const segments = ofKind(log, 'changes', 'roster').filter(isConcerned);
  const reader = new SegmentReader(store, identities);
  const opens = async (segment: Segment): Promise<boolean> => {
    try {
      await (segment.kind === 'roster' ? reader.roster(segment) : reader.changes(segment));
      return true;
    } catch (error) {
      // An earlier one may be from before the keys were changed, or have been pruned just now.
      const isEarlier = segment.last <= revision;
      if ((isEarlier || mayLackKeys) && (error as Error).cause instanceof WrongKeyError) return false;
      if (!isEarlier || (await store.has(segment.key))) throw error;
      return true;
    }
  };
  const whole = chainAfter(revision, segments);
  const ends = mayLackKeys ? [...new Set([...whole.slice(0, 1), ...whole.slice(-1)])] : [];
  const chain = (await Promise.all(ends.map(opens))).includes(false) ? [] : whole;
  const inChain = new Set(chain);
  let unopened = 0;
  const others = segments.filter((segment) => !inChain.has(segment) && segment.last >= readAfter);
  for await (const isOpened of untilAborted(readAhead(others, opens), signal)) if (!isOpened) unopened++;
  const last = chain.at(-1)?.last ?? revision;
  return {
    changes: reader.revisions(chain, { after: revision, last }),
    revision: last,
    segments: segments.length,
    unopened,
  };
}
