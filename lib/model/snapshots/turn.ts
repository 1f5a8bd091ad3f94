import type { EtcdMember } from '../agent/decide/observation';

const LONGEST_HEAD_START_MS = 5 * 60_000;
const FIRST_SNAPSHOT_HEAD_START_MS = 15_000;

export interface SnapshotSchedule {
  readonly everyMs: number;
  /** When the newest snapshot of this cluster began, if there is one. */
  readonly lastMs?: number;
  /** Since when this member has been able to take one. */
  readonly ableSinceMs: number;
}

/**
 * When this member should take the next snapshot, unless another has by then. Healthy followers go first and the leader
 * last, each with a head start on the next, so the job needs no lock and outlives any member.
 */
export function snapshotTurn(members: readonly EtcdMember[], address: string, schedule: SnapshotSchedule): number {
  const rank = members
    .filter((member) => member.healthy)
    .sort((a, b) => Number(a.isLeader) - Number(b.isLeader) || a.id.localeCompare(b.id))
    .findIndex((member) => member.address === address);
  if (rank < 0) return Infinity;
  const { everyMs, lastMs, ableSinceMs } = schedule;
  if (lastMs === undefined) return ableSinceMs + rank * FIRST_SNAPSHOT_HEAD_START_MS;
  return Math.max(lastMs + everyMs, ableSinceMs) + rank * Math.min(everyMs / 2, LONGEST_HEAD_START_MS);
}
