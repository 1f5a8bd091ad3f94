import { freshStatus, type Reports } from '../state/status';

/** The machine that has a member's volume. */
export interface Holder {
  readonly member: string;
  readonly instanceId: string;
}

/**
 * Those from which no agent reports: the machine hangs, or it is going and its successor reports in its place. Without a
 * fresh report of the witness's own, the silence may be S3's.
 */
export function silentAmong(holders: readonly Holder[], reports: Reports, witness: string): Holder[] {
  if (!freshStatus(reports, witness)) return [];
  return holders.filter(({ member, instanceId }) => {
    const status = freshStatus(reports, member);
    return !status || (status.instanceId ?? instanceId) !== instanceId;
  });
}
