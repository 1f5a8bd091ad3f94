import type { EtcdStatus } from '../agent/decide/observation';

export interface Candidate {
  readonly url: string;
  readonly status: EtcdStatus;
  /** A quorum read through it has just worked, so it has every acknowledged write. */
  readonly caughtUp: boolean;
}

/** The order to try members in: caught-up followers, then the leader, then without quorum whoever got furthest. */
export function bestSourceFirst<T extends Candidate>(candidates: readonly T[]): T[] {
  const [first] = candidates;
  const stranger = candidates.find(({ status }) => status.clusterId !== first?.status.clusterId);
  if (first && stranger) {
    const both = [first, stranger].map(({ url, status }) => `${url} is in ${status.clusterId}`).join(' and ');
    throw new Error(`The endpoints belong to different clusters: ${both}.`);
  }
  // A member that is behind must not stand in for one that is not, even if that one's stream fails.
  const current = candidates.filter(({ caughtUp }) => caughtUp);
  if (current.length > 0) return current.sort((a, b) => Number(a.status.isLeader) - Number(b.status.isLeader));
  return candidates.filter(({ status }) => !status.isLearner).sort((a, b) => b.status.revision - a.status.revision);
}
