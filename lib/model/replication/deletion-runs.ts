import { keyAfter, type KeyRange } from './key-range';

/** Shorter runs cost more calls to prove. Longer ones are more often spoilt by a key that stays. */
export const RUN_KEYS = 256;

interface KeyChange {
  readonly isDelete: boolean;
  readonly kv: { readonly key: Buffer };
}

/** `RUN_KEYS` deletions in a row, from the change at `from`. */
export interface DeletionRun {
  readonly from: number;
  readonly range: KeyRange;
}

/**
 * The runs of a revision that one range deletion each would repeat, in the same order, if the range has no other key.
 * None spans a key that the revision puts, which etcd refuses.
 */
export function deletionRuns(changes: readonly KeyChange[]): DeletionRun[] {
  if (changes.length < RUN_KEYS) return [];
  const puts = changes.flatMap(({ isDelete, kv }) => (isDelete ? [] : [kv.key])).sort((a, b) => a.compare(b));
  const runs: DeletionRun[] = [];
  let ascending: Buffer[] = [];
  for (const [index, { isDelete, kv }] of changes.entries()) {
    if (!isDelete || ascending.at(-1)?.compare(kv.key) !== -1) ascending = [];
    if (!isDelete || ascending.push(kv.key) < RUN_KEYS) continue;
    const range = { key: ascending[0] as Buffer, rangeEnd: keyAfter(kv.key) };
    if (!hasKeyIn(puts, range)) runs.push({ from: index + 1 - RUN_KEYS, range });
    ascending = [];
  }
  return runs;
}

function hasKeyIn(sorted: readonly Buffer[], { key, rangeEnd }: KeyRange): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key.compare(sorted[middle] as Buffer) > 0) low = middle + 1;
    else high = middle;
  }
  return sorted[low]?.compare(rangeEnd) === -1;
}
