import * as z from 'zod';

/** What a migration copies of a key. */
export interface Entry {
  readonly key: Buffer;
  readonly value: Buffer;
  /** The lease's id in decimal, or `NO_LEASE`. */
  readonly lease: string;
}

export const NO_LEASE = '0';

/** `leave` is for a key that only the target has and that the migration did not write. */
export type Verdict = 'same' | 'put' | 'delete' | 'leave' | 'conflict';

export interface CopyPolicy {
  readonly overwrite: boolean;
  /** Deletes what the source lacks, whoever wrote it. */
  readonly deleteOthers: boolean;
  /** Writes an equal key again, so that later changes to it count as changes to the migration's own. */
  readonly adopt: boolean;
}

/** What to do about one key. `isOurs` says that this migration made the target's last write to it. */
export function judgeKey(
  source: Entry | undefined,
  target: Entry | undefined,
  isOurs: boolean,
  { overwrite, deleteOthers, adopt }: CopyPolicy,
): Verdict {
  if (!target) return source ? 'put' : 'same';
  if (!source) return isOurs || deleteOthers ? 'delete' : 'leave';
  if (source.lease === target.lease && source.value.equals(target.value)) return adopt && !isOurs ? 'put' : 'same';
  return isOurs || overwrite ? 'put' : 'conflict';
}

/** The first and last of consecutive revisions. */
export type Run = [number, number];

/** A value in a migration's ledger on the target: the revisions that the migration made there. */
export const LedgerPage = z.looseObject({ format: z.number(), runs: z.array(z.tuple([z.number(), z.number()])) });
export const LEDGER_FORMAT = 1;

/** Sorts runs, and joins those that touch. */
export function mergeRuns(runs: readonly Run[]): Run[] {
  const merged: Run[] = [];
  for (const [first, last] of runs.toSorted((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

/** `runs` must be merged. */
export function isInRuns(runs: readonly Run[], revision: number): boolean {
  for (let [low, high] = [0, runs.length - 1]; low <= high;) {
    const middle = (low + high) >> 1;
    const [first, last] = runs[middle] as Run;
    if (revision < first) high = middle - 1;
    else if (revision > last) low = middle + 1;
    else return true;
  }
  return false;
}
