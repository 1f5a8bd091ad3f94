import { isMovingForward, isRollingBack } from '../model/deploy/stack-status';
import type { WaitState } from '../model/heartbeat/formats';

/** Where a worker stands with its wait. */
export type Standing =
  /** The wait may yet begin. Unless `deploying`, nothing shows that it will. */
  | { readonly is: 'early'; readonly deploying: boolean; readonly why: string }
  | { readonly is: 'awaited'; readonly why: string }
  /** The work may go on, but nobody is listening. This is final. */
  | { readonly is: 'unneeded'; readonly why: string }
  /** The work must stop. This is final. */
  | { readonly is: 'cancelled'; readonly why: string };

export interface Approach {
  readonly stackStatus: string;
  /** Of the latest attempt. */
  readonly state: WaitState['state'];
  /** How that attempt's inputs compare with those that the worker was started for. */
  readonly inputs: 'same' | 'other' | 'unknown';
  /** The worker has seen this deploy going forward. */
  readonly sawDeploy: boolean;
}

export const NO_ATTEMPT: Standing = { is: 'early', deploying: false, why: 'CloudFormation has not opened the wait' };
export const AWAITED: Standing = { is: 'awaited', why: 'CloudFormation is waiting for this work' };

/** Whether a deploy that was going forward has since been given up. */
export function isGivenUp(stackStatus: string): boolean {
  return /ROLLBACK|DELETE|FAILED/.test(stackStatus);
}

/**
 * For a worker that has joined no attempt yet. It joins only one that is in progress, because until then the latest
 * attempt may be an earlier deploy's.
 */
export function standingBeforeJoining({ stackStatus, state, inputs, sawDeploy }: Approach): Standing {
  const why = `the stack is ${stackStatus}`;
  if (isMovingForward(stackStatus)) {
    if (state === 'open') return inputs === 'other' ? { is: 'unneeded', why: 'the wait is for other inputs' } : AWAITED;
    if (state === 'passed' && inputs === 'same') return { is: 'unneeded', why: 'the wait has passed' };
    return { is: 'early', deploying: true, why: 'the deploy has not reached the wait' };
  }
  if (sawDeploy && isGivenUp(stackStatus)) return { is: 'cancelled', why };
  // A machine that a rollback brings back has the earlier inputs, and must be left to do its work.
  if (isRollingBack(stackStatus) && state !== 'passed' && inputs !== 'other') return { is: 'cancelled', why };
  // A bucket that outlives its stack still holds that stack's attempt when the next one is being created.
  if (stackStatus === 'DELETE_COMPLETE' || stackStatus === 'ROLLBACK_COMPLETE') return NO_ATTEMPT;
  return { is: 'unneeded', why: `${why}, and is not waiting` };
}
