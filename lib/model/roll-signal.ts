import { machineIsReady } from './progress';
import type { SpecMember } from './spec';
import { isRollingBack } from './stack-status';
import type { MemberStatus } from './status';

/** Well inside the shortest time that a group waits for a signal. */
export const ROLLBACK_PATIENCE_SECONDS = 180;

/**
 * What a machine tells its Auto Scaling group, which is rolling and has been for `waitedSeconds`. It depends on this
 * member alone: if it needed every member to be healthy, a rollback that begins with a healthy one could never end.
 */
export function rollSignal(
  status: MemberStatus,
  wanted: SpecMember,
  stackStatus: string,
  waitedSeconds: number,
): 'success' | 'failure' | undefined {
  // The machine that is about to be terminated must not answer for the one that replaces it.
  const isReplacement = status.launchVersion === wanted.launchVersion;
  if (isReplacement && machineIsReady(status.phase) && !status.fault) return 'success';
  // A missed or failed signal would leave the stack in UPDATE_ROLLBACK_FAILED, where no fix can be deployed.
  if (isRollingBack(stackStatus)) return waitedSeconds >= ROLLBACK_PATIENCE_SECONDS ? 'success' : undefined;
  return isReplacement && status.fault ? 'failure' : undefined;
}
