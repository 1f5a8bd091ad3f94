/** Outcomes that are beyond the agents, each with how often it may come up in 1,000 runs. */
const CEILINGS = {
  'every volume is gone': 30,
  'one Region is lost, and all the data of the other': 3,
  'a member is deleted before it could leave': 10,
  'a stalled member adds itself after leaving': 3,
  'two machines are lost while a group waits for one': 0.5,
  'with no quorum to ask, a crashing member tries the old binary': 0.5,
  'a removed member tries the binary of a later downgrade': 0.5,
};

export type Limit = keyof typeof CEILINGS;

/** The limits that a batch has met more often than its ceiling and chance allow. */
export function limitsExceeded(counts: ReadonlyMap<string, number>, runs: number): string[] {
  return Object.entries(CEILINGS).flatMap(([limit, ceiling]) => {
    const [met, expected] = [counts.get(`limit: ${limit}`) ?? 0, (ceiling * runs) / 1000];
    const allowed = Math.ceil(expected + 3 * Math.sqrt(expected)) + 1;
    return met > allowed ? `"${limit}" came up ${met} times, and ${allowed} are allowed` : [];
  });
}

export function addCounts(totals: Map<string, number>, counts: ReadonlyMap<string, number>): void {
  for (const [what, count] of counts) totals.set(what, (totals.get(what) ?? 0) + count);
}
