import type { Situation } from './situation';

/** How many healthy members come before this one. Work that lasts ignores leadership, so that an election changes nothing. */
export function rankOf(
  { members = [], listed }: Pick<Situation, 'members' | 'listed'>,
  { sparesLeader = false } = {},
): number {
  if (!listed?.healthy) return Infinity;
  const comesFirst = ({ id, isLeader }: typeof listed): boolean =>
    sparesLeader && isLeader !== listed.isLeader ? listed.isLeader : id < listed.id;
  return members.filter((other) => other.healthy && comesFirst(other)).length;
}
