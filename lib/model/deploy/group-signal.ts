import type { SpecMember } from '../state/spec';
import type { MemberStatus } from '../state/status';
import { machineIsReady } from './progress';
import { isRollingBack } from './stack-status';

/** Both are well inside the shortest time that a group waits for a signal. */
export const PATIENCE_SECONDS = { rollback: 180, cure: 60 } as const;

/** A group that is waiting for a signal. */
export interface WaitingGroup {
  readonly wanted: SpecMember;
  readonly stackStatus: string;
  readonly waitedSeconds: number;
  /** The cluster has no quorum, and the user has said that this deploy is the cure. */
  readonly curesOutage: boolean;
}

/**
 * What a machine tells its Auto Scaling group. It depends on this member alone: if it needed every member to be
 * healthy, a rollback that begins with a healthy one could never end.
 */
export function groupSignal(status: MemberStatus, group: WaitingGroup): 'success' | 'failure' | undefined {
  // The machine that is about to be terminated must not answer for the one that replaces it.
  const isReplacement = status.launchVersion === group.wanted.launchVersion;
  if (isReplacement && machineIsReady(status.phase) && !status.fault) return 'success';
  // A missed or failed signal would leave the stack in UPDATE_ROLLBACK_FAILED, where no fix can be deployed.
  if (isRollingBack(group.stackStatus)) return group.waitedSeconds >= PATIENCE_SECONDS.rollback ? 'success' : undefined;
  if (!isReplacement) return undefined;
  if (status.fault) return 'failure';
  // Quorum may need the next machine, which is replaced only after this one has signalled.
  const needsNext = group.curesOutage && status.phase === 'recovering';
  return needsNext && group.waitedSeconds >= PATIENCE_SECONDS.cure ? 'success' : undefined;
}
