import { COPY_IS_BEHIND_AFTER_SECONDS, logIsBehindAfterSeconds } from '../monitoring/metrics';
import { isCopying } from '../replication/copy';
import { followerIn, whyBehind } from '../standby/follower';
import { isStandby } from '../standby/role';
import { isRestoring, type ClusterRecord } from './record';
import type { Spec } from './spec';
import { freshStatus, unhealthyMembers, type MemberStatus, type Reports } from './status';

export type Health =
  'healthy' | 'degraded' | 'unavailable' | 'forming' | 'following' | 'restoring' | 'standby' | 'stepped-down';

export function isWell(health: Health): boolean {
  return health === 'healthy' || health === 'standby';
}

export interface HealthSources {
  readonly spec: Spec;
  readonly record?: ClusterRecord;
  readonly reports: Reports;
  /** What the log lacks after the last snapshot. Members look further back, and less often. */
  readonly logLoss?: string;
}

/** `healthy` means that clients can write, and that what they write is being backed up. `standby` means ready to be promoted. */
export function healthOf({ spec, record, reports, logLoss }: HealthSources): Health {
  if (record && isRestoring(record)) return 'restoring';
  if (record && isCopying(record)) return 'following';
  if (record?.steppedDown) return 'stepped-down';
  const standsBy = record && isStandby(record) && record.generation?.clusterId !== undefined;
  if (record && !standsBy && record.generation?.phase !== 'live') return 'forming';
  const names = spec.members.map(({ name }) => name);
  const unhealthy = unhealthyMembers(names, reports).length;
  // A member serves only while its quorum reads work, so one is proof of a quorum.
  if (unhealthy === names.length) return 'unavailable';
  if (standsBy) return unhealthy === 0 && keepsUp(spec, record, reports) ? 'standby' : 'degraded';
  const statuses = names.flatMap((name) => freshStatus(reports, name) ?? []);
  // Any alarm stops writes.
  if (statuses.some(({ etcd }) => etcd?.alarms?.length)) return 'unavailable';
  if (!statuses.some(({ acceptsClients }) => acceptsClients)) return 'unavailable';
  const isAtRisk = logLoss !== undefined || statuses.some((status) => risksToWrites(status, spec).length > 0);
  // Without the record nothing is repaired.
  return unhealthy > 0 || isAtRisk || !record ? 'degraded' : 'healthy';
}

function keepsUp({ members, standby }: Spec, record: ClusterRecord, reports: Reports): boolean {
  const report = followerIn({ members, record, reports })?.report;
  return report?.applied !== undefined && !whyBehind(report, standby?.delaySeconds);
}

/** Why, by one member's word, an acknowledged write may be missing from a place that should have it. */
export function risksToWrites(status: MemberStatus, spec: Spec): string[] {
  const { snapshotError, lateWrite } = status;
  return [
    snapshotError && `its last snapshot failed: ${snapshotError}`,
    status.changeLogError && `it cannot ship the change log: ${status.changeLogError}`,
    isLogBehind(status, spec) && `the change log is ${Math.round(status.unshippedSeconds ?? 0)} s behind`,
    ...(status.backupCopies ?? []).map(({ name, behindSeconds, error }) =>
      error
        ? `it cannot copy backups to ${name}: ${error}`
        : behindSeconds > COPY_IS_BEHIND_AFTER_SECONDS && `the copy ${name} is ${Math.round(behindSeconds)} s behind`,
    ),
    lateWrite,
  ].flatMap((risk) => risk || []);
}

export function isLogBehind(
  { unshippedSeconds = 0 }: MemberStatus,
  { snapshots: { changeLogSeconds } }: Spec,
): boolean {
  return changeLogSeconds !== undefined && unshippedSeconds > logIsBehindAfterSeconds(changeLogSeconds);
}
