import { STANDBY_IS_BEHIND_AFTER_SECONDS } from '../monitoring/metrics';
import type { ClusterView } from '../restore/rebuild';
import type { SpecMember } from '../state/spec';
import { freshStatus } from '../state/status';
import type { StandbyReport } from './report';
import { followerOf } from './role';

export function followerIn({
  members,
  record,
  reports,
}: ClusterView): { member: SpecMember; report: StandbyReport } | undefined {
  const member = members.find(({ volumeId }) => volumeId === followerOf(record));
  const report = member && freshStatus(reports, member.name)?.standby;
  return member && report && report.token === record.generation?.token ? { member, report } : undefined;
}

/** Why a standby is not where it should be, if so. */
export function whyBehind(report: StandbyReport | undefined, delaySeconds = 0): string | undefined {
  if (!report) return 'no member is applying the change log';
  const { trouble, lagSeconds = 0 } = report;
  if (trouble) return `${trouble.kind === 'lost' ? 'it must start again' : 'it cannot follow'}: ${trouble.reason}`;
  return lagSeconds > delaySeconds + STANDBY_IS_BEHIND_AFTER_SECONDS
    ? `it is ${Math.round(lagSeconds)} s behind`
    : undefined;
}
