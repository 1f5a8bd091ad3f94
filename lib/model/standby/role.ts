import type { ClusterRecord } from '../state/record';
import type { Tenure } from './handover';

export const STANDBY_HAS_LEFT =
  'standbyOf has left the template: put it back, or run cdk-etcd promote --primary-is-gone';

/** It follows another cluster's backups, and is closed to clients. */
export function isStandby({ generation }: ClusterRecord): boolean {
  return generation?.startsFrom === 'standby' && generation.phase === 'forming';
}

/** A standby, or a primary that has stepped down and is not yet one. */
export function isInReserve(record: ClusterRecord): boolean {
  return isStandby(record) || record.steppedDown !== undefined;
}

/** Whether another cluster may be taking this one's clients' writes. Only a promotion may then open it. */
export function mayHaveSuccessor(record: ClusterRecord): boolean {
  return isInReserve(record) || undecidedSuccessor(record) !== undefined;
}

function undecidedSuccessor({ fence }: ClusterRecord): Tenure | undefined {
  return fence?.isGivenUp ? undefined : fence?.successor;
}

/** Why a restore or a recovery may not replace the cluster's data and open it. */
export function whyNotPrimary(record: ClusterRecord): string | undefined {
  if (isStandby(record)) return 'the cluster is a standby, which only cdk-etcd promote may open';
  if (record.steppedDown) return 'another cluster has taken over, and only cdk-etcd promote may open this one again';
  return undecidedSuccessor(record) ? 'a switchover has yet to end' : undefined;
}

/** The volume of the member that applies the log. */
export function followerOf({ generation }: ClusterRecord): string | undefined {
  return generation?.followers?.at(-1);
}

/** What a promotion would begin. It passes the other side's too, which may have left word for a tenure that never began. */
export function nextTenure(owner: string, record: ClusterRecord): Tenure {
  return { owner, tenure: Math.max(record.tenure ?? 0, primaryOf(record)?.tenure ?? 0) + 1 };
}

/** The primary whose place this cluster would take, as far as it knows of one. */
export function primaryOf(record: ClusterRecord): Tenure | undefined {
  if (isStandby(record)) return record.generation?.origin?.primary;
  return record.steppedDown?.successor ?? undecidedSuccessor(record);
}
