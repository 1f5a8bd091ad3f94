import { isDeepStrictEqual } from 'node:util';
import type { EtcdMember } from '../agent/decide/observation';
import { quorumOf } from '../state/record';

/** Of a member's keys and values. Two say nothing of each other unless both their revisions are equal. */
export interface KeyspaceHash {
  readonly hash: number;
  readonly revision: number;
  readonly compactRevision: number;
}

/** One member's part in a comparison. */
export interface Reading {
  readonly memberId: string;
  /** From two rounds of quorum reads, the second begun after the first had ended on every member. */
  readonly revisions: readonly [number, number];
  /** Absent if the member had compacted the revision that was asked for. */
  readonly keyspace?: KeyspaceHash;
}

export interface Divergence {
  /** The members that differ from a majority. Empty if there is no majority, and so nobody to trust. */
  readonly memberIds: readonly string[];
}

export type Finding = Divergence | 'none' | 'unknown';

const LOOKS = { toBelieve: 3, atMost: 8 };

type Likeness = 'same' | 'different' | 'unknown';

function likenessOf(a: Reading, b: Reading): Likeness {
  // A later quorum read never shows an earlier revision. That finds a member that lacks only the last few writes.
  if (a.revisions[0] > b.revisions[1] || b.revisions[0] > a.revisions[1]) return 'different';
  const [ours, theirs] = [a.keyspace, b.keyspace];
  if (!ours || ours.revision !== theirs?.revision || ours.compactRevision !== theirs.compactRevision) return 'unknown';
  return ours.hash === theirs.hash ? 'same' : 'different';
}

/** Given a reading from every voter. Doubt about a member is no finding. */
export function divergenceIn(readings: readonly Reading[]): Finding {
  const quorum = quorumOf(readings.length);
  const isToMost = (reading: Reading, likeness: Likeness, others: readonly Reading[]): boolean =>
    others.filter((other) => likenessOf(reading, other) === likeness).length >= quorum;
  const trusted = readings.filter((reading) => isToMost(reading, 'same', readings));
  const outvoted = readings.filter((reading) => isToMost(reading, 'different', trusted));
  if (outvoted.length > 0) return { memberIds: outvoted.map(({ memberId }) => memberId) };
  const all = readings.flatMap((a) => readings.map((b) => likenessOf(a, b)));
  if (all.includes('unknown')) return 'unknown';
  return all.includes('different') ? { memberIds: [] } : 'none';
}

/** What these looks, oldest first, add up to. Undefined if it takes another. */
export function verdictAfter(looks: readonly Finding[]): Finding | undefined {
  const last = looks.at(-1);
  const isBelieved =
    typeof last === 'object' && looks.filter((each) => isDeepStrictEqual(each, last)).length >= LOOKS.toBelieve;
  if (last === 'none' || isBelieved) return last;
  return looks.length >= LOOKS.atMost ? 'unknown' : undefined;
}

export function describeDivergence(
  { memberIds }: Pick<Divergence, 'memberIds'>,
  members: readonly EtcdMember[],
): string {
  const names = members.filter(({ id }) => memberIds.includes(id)).map(({ name }) => name);
  return names.length > 0
    ? `the data of ${names.join(' and ')} differs from the majority's`
    : "the members' data differs, and no majority agrees";
}
