/** One answer that a client got on the client port. Times are the test's own, and monotonic. */
export interface Answer {
  readonly address: string;
  readonly sentMs: number;
  readonly answeredMs: number;
  readonly clusterId: string;
}

export interface Write extends Answer {
  readonly key: string;
  readonly revision: number;
}

export interface History {
  readonly writes: readonly Write[];
  /** Answers to a status call. A member needs no quorum for that, nor for a stale read. */
  readonly sightings: readonly Answer[];
}

/** All the signs that two clusters have served at once, each with its first example. */
export function signsOfSplit({ writes, sightings }: History): string[] {
  return [
    overlappingClusters([...writes, ...sightings]),
    revisionGivenTwice(writes),
    revisionGoingBack(writes),
  ].flatMap((sign) => sign ?? []);
}

/** Once a cluster has answered, no request that is sent later may be answered by an earlier one. */
function overlappingClusters(answers: readonly Answer[]): string | undefined {
  const firsts: Answer[] = [];
  for (const answer of answers.toSorted((a, b) => a.answeredMs - b.answeredMs)) {
    const index = firsts.findIndex(({ clusterId }) => clusterId === answer.clusterId);
    if (index < 0) firsts.push(answer);
    const successor = index < 0 ? undefined : firsts[index + 1];
    if (successor && successor.answeredMs < answer.sentMs) {
      return `${answer.address} served cluster ${answer.clusterId} after ${successor.address} had served ${successor.clusterId}`;
    }
  }
  return undefined;
}

/** Two leaders that both commit give it away here, or by the next rule. */
function revisionGivenTwice(writes: readonly Write[]): string | undefined {
  const byRevision = new Map<number, Write>();
  for (const write of writes) {
    const other = byRevision.get(write.revision);
    if (other) return `both ${other.address} and ${write.address} committed revision ${write.revision}`;
    byRevision.set(write.revision, write);
  }
  return undefined;
}

/** This holds through a restore too, which raises the revision. */
function revisionGoingBack(writes: readonly Write[]): string | undefined {
  const answered = writes.toSorted((a, b) => b.answeredMs - a.answeredMs);
  let highest = 0;
  for (const { address, sentMs, revision } of writes.toSorted((a, b) => a.sentMs - b.sentMs)) {
    while ((answered.at(-1)?.answeredMs ?? Infinity) < sentMs) highest = Math.max(highest, answered.pop()!.revision);
    if (revision < highest) return `${address} committed revision ${revision} after ${highest} had been acknowledged`;
  }
  return undefined;
}

/** The writes that a copy of the data, given as each key's revision, lacks or holds at another revision. */
export function missingFrom(copy: ReadonlyMap<string, number>, writes: readonly Write[]): Write[] {
  return writes.filter(({ key, revision }) => copy.get(key) !== revision);
}

/** The longest time between two moments in which no write was acknowledged. */
export function longestGapMs(writes: readonly Write[], fromMs: number, toMs: number): number {
  const within = writes.map(({ answeredMs }) => answeredMs).filter((ms) => ms > fromMs && ms < toMs);
  const moments = [fromMs, ...within.sort((a, b) => a - b), toMs];
  return moments.slice(1).reduce((longest, ms, index) => Math.max(longest, ms - moments[index]!), 0);
}
