// Who does what only one member should. None of it takes a lock, so it outlives any member.
import { passesClientsOn } from '../decide/copy';
import { rankOf } from '../decide/rank';
import { shutsClientsOut, type Situation } from '../decide/situation';
import type { Duties, JobNews } from '../jobs';
import type { Now } from '../readings';

const LONGEST_HEAD_START_MS = 5 * 60_000;
const FIRST_HEAD_START_MS = 15_000;

/** What a chore goes by in one round. */
export interface Occasion {
  readonly situation: Situation;
  readonly jobs: JobNews;
  readonly now: Now;
  /** Set while this member may take turns: since when, by the wall's clock. */
  readonly ableSinceMs?: number;
}

/** What a chore makes of it. */
export interface Tended<Memory> {
  readonly memory: Memory;
  readonly duties: Duties;
}

export function ableSince(beforeMs: number | undefined, situation: Situation, now: Now): number | undefined {
  // Being listed means that this etcd belongs to the recorded cluster, so a stranger's data is never published.
  const isAble =
    situation.listed?.healthy &&
    !situation.record.steppedDown?.lastSnapshot &&
    (situation.disk.note.started?.acceptsClients || passesClientsOn(situation) || shutsClientsOut(situation));
  // The clock may have been set back since.
  return isAble ? Math.min(beforeMs ?? Infinity, now.wallMs) : undefined;
}

/** When this member should do scheduled work, unless another has by then. Each has a head start on the next. */
export function turnAtMs(
  { situation, now, ableSinceMs }: Omit<Occasion, 'jobs'>,
  everyMs: number,
  lastMs?: number,
): number {
  if (ableSinceMs === undefined) return Infinity;
  const rank = rankOf(situation, { sparesLeader: true });
  // A time far in the future comes from a wrong clock, and must not put the work off until then.
  if (lastMs === undefined || lastMs > now.wallMs + everyMs) return ableSinceMs + rank * FIRST_HEAD_START_MS;
  return Math.max(lastMs + everyMs, ableSinceMs) + rank * Math.min(everyMs / 2, LONGEST_HEAD_START_MS);
}
