import * as z from 'zod';
import { showKey } from './key-range';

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

/** A key, in base64, as the source had it at the revision `at`. */
const Witness = z.looseObject({
  key: z.string(),
  at: z.number(),
  created: z.number(),
  modified: z.number(),
  hash: z.string(),
});
export type Witness = z.infer<typeof Witness>;

/** What tells a source from another with its cluster id. Nothing later than `revision` has been copied from it. */
const SourceMark = z.looseObject({ revision: z.number(), urls: z.array(z.string()), witnesses: z.array(Witness) });
export type SourceMark = z.infer<typeof SourceMark>;

/** A value in a migration's ledger on the target: the revisions that the migration made there, or its source's mark. */
export const LedgerPage = z.looseObject({
  format: z.number(),
  runs: z.array(z.tuple([z.number(), z.number()])),
  source: SourceMark.optional(),
});
export const LEDGER_FORMAT = 1;

/** What a source says of a witness's key: at the witness's revision if `isThen`, or else now. */
export interface Sighting {
  readonly witness: Witness;
  readonly found?: Witness;
  readonly isThen: boolean;
}

/** Why a source cannot be taken for the one that left `mark`, or undefined if it can. */
export function whyAnotherSource(
  mark: SourceMark,
  { revision, urls }: Pick<SourceMark, 'revision' | 'urls'>,
  sightings: readonly Sighting[],
): string | undefined {
  if (revision < mark.revision) return `it is at revision ${revision}, and that one had reached ${mark.revision}`;
  const wrong = sightings.find((each) => !isUnchanged(each) && !mayHaveChanged(each))?.witness;
  if (wrong)
    return `it did not have ${showKey(Buffer.from(wrong.key, 'base64'))} as that one did at revision ${wrong.at}`;
  if (sightings.some(isUnchanged) || urls.some((url) => mark.urls.includes(url))) return undefined;
  return `that one was at ${mark.urls.join(',')}, and no key shows that they are the same`;
}

function isUnchanged({ witness, found }: Sighting): boolean {
  return found?.created === witness.created && found.modified === witness.modified && found.hash === witness.hash;
}

/** Whether later writes explain the key's state: it was deleted, created again, or updated. */
function mayHaveChanged({ witness: { at, created }, found, isThen }: Sighting): boolean {
  return !isThen && (!found || found.created > at || (found.created === created && found.modified > at));
}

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
