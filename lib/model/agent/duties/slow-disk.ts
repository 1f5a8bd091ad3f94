import type { Flushes } from '../../upkeep/slow-disk';
import { wanted } from '../supervision';
import type { Occasion, Tended } from './turns';

/** Rounds can come much faster, and each look has etcd print all of its metrics. */
const LOOK_AFTER_MS = 4_000;

export interface DiskMemory {
  readonly flushes?: Flushes;
  readonly looked?: { readonly atMs: number; readonly revision: number };
}

/** While there are writes, the leader times its disk. It leaves leadership alone while members take turns at something. */
export function tendLeadersDisk(before: DiskMemory, { situation, jobs, now }: Occasion): Tended<DiskMemory> {
  const { local, listed, members = [], record } = situation;
  const isBusy = record.claim ?? record.roll ?? record.restore ?? record.fence;
  if (!local || !listed?.isLeader || members.length < 3 || isBusy || record.generation?.phase !== 'live')
    return { memory: {}, duties: {} };
  const end = jobs.ended.timeDisks;
  const { flushes, looked } = end ? { ...before, flushes: end.result } : before;
  const isDue = !looked || (looked.revision !== local.revision && now.steadyMs - looked.atMs >= LOOK_AFTER_MS);
  if (jobs.running.timeDisks || !isDue)
    return { memory: { flushes, looked }, duties: { timeDisks: wanted(jobs.running.timeDisks) } };
  return {
    memory: { flushes, looked: { atMs: now.steadyMs, revision: local.revision } },
    duties: { timeDisks: { key: '', terms: { situation, earlier: flushes } } },
  };
}
