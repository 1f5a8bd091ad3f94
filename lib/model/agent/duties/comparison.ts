import { describeDivergence } from '../../upkeep/divergence';
import type { Situation } from '../decide/situation';
import { holdsStandby } from '../decide/standby';
import { wanted } from '../supervision';
import { rankOf } from '../decide/rank';
import type { Occasion, Tended } from './turns';

/** Also the wait for the first, so that agents that are replaced often still get to it. */
const RETRY_AFTER_MS = 5 * 60_000;

export interface ComparisonMemory {
  /** Of the generation. A new one begins with a wait, since hashing holds up the clients that a restore has just let in. */
  readonly token?: string;
  readonly last?: { readonly atMs: number; readonly isConclusive: boolean };
  /** It stands for one interval, so that a person hears of it even once it is healed. */
  readonly finding?: { readonly memberIds: readonly string[]; readonly description: string };
}

/** The first in rank compares the members' data on a schedule. */
export function tendComparison(
  earlier: ComparisonMemory,
  { situation, jobs, now, ableSinceMs }: Occasion,
): Tended<ComparisonMemory> {
  const token = situation.record.generation?.token;
  const before = earlier.token === token ? earlier : {};
  const end = jobs.ended.compare;
  const last = end
    ? { atMs: end.atMs, isConclusive: end.isDone }
    : (before.last ?? { atMs: now.steadyMs, isConclusive: false });
  const found = end?.result && {
    ...end.result,
    description: describeDivergence(end.result, end.terms.situation.members ?? []),
  };
  const memory = { token, last, finding: end?.isDone ? found : before.finding };
  // A standby takes no other turns, but any of its disks may be the one that a promotion opens.
  const isAble = ableSinceMs !== undefined || (holdsStandby(situation) && situation.listed?.healthy);
  if (jobs.running.compare || !isAble) return { memory, duties: { compare: wanted(jobs.running.compare) } };

  const everyMs = (situation.spec.upkeep?.compareEverySeconds ?? Infinity) * 1000;
  const isDue = now.steadyMs - last.atMs >= (last.isConclusive ? everyMs : Math.min(everyMs, RETRY_AFTER_MS));
  if (everyMs === Infinity || (isDue && rankOf(situation) > 0)) return { memory: { token, last }, duties: {} };
  return { memory, duties: isDue && canCompare(situation) ? { compare: { key: '', terms: { situation } } } : {} };
}

/** A majority means nothing unless all have a say, and two versions may hash differently. */
function canCompare({ members = [], record }: Situation): boolean {
  return members.length > 1 && members.every(({ healthy }) => healthy) && !record.roll && !record.claim;
}
