import type { Plan, Situation } from '../agent/decide/situation';
import { isInReserve, isStandby, STANDBY_HAS_LEFT } from '../standby/role';
import type { MemberStatus } from '../state/status';
import { driftOf } from '../upgrades/roll';
import type { Figures } from './metrics';

/** By member name: since when this agent has seen it down. */
export type DownSince = ReadonlyMap<string, number>;

/**
 * Each member is timed by itself. In a rolling deploy some member is down nearly all the time, and none for long. One
 * that has never been a voter is the deploy's to wait for.
 */
export function downSince(before: DownSince, { spec, record, members = [] }: Situation, nowMs: number): DownSince {
  const wanted = record.members.filter(
    ({ joined, volumeId }) => joined && spec.members.some((member) => member.volumeId === volumeId),
  );
  const down = [...wanted, ...members.filter((member) => !member.isLearner)].filter(
    ({ address }) => !members.some((member) => member.address === address && member.healthy),
  );
  return new Map(down.map(({ name }) => [name, before.get(name) ?? nowMs]));
}

/** Until it first opens to clients a cluster has nothing of its own to back up, and a copy or a standby stays closed. */
export function needsBackups({ record: { generation, steppedDown } }: Plan): boolean {
  return !steppedDown && (generation?.phase === 'live' || generation?.startsFrom === 'restore');
}

/** What a member cannot mend by itself, in sentences. */
export function problemsOf(
  { fault, upkeepProblem, changeLogLoss, copy }: MemberStatus,
  plan: Plan | undefined,
): string[] {
  const copyTrouble = copy?.trouble?.kind === 'passing' ? undefined : copy?.trouble?.reason;
  const missingState = plan?.missingState && `changes wait for ${plan.missingState}`;
  const isOusted = plan?.record.steppedDown && !plan.record.steppedDown.isPlanned;
  const ousting = isOusted && 'a standby was promoted without this cluster, which is closed';
  // StandbyBehind has left the template with it.
  const stranding = plan && isStandby(plan.record) && !plan.spec.standby && STANDBY_HAS_LEFT;
  return [fault, upkeepProblem, changeLogLoss, copyTrouble, missingState, ousting, stranding].filter(
    (problem) => typeof problem === 'string',
  );
}

/** The figures that take no more than what the round has seen. */
export function observedFigures(situation: Situation, status: MemberStatus, down: DownSince, nowMs: number): Figures {
  const { spec, record, members, local, disk } = situation;
  // The spec names a new version long before the members are asked to run it.
  const isDeploying = situation.gateOpen || !situation.machinesSettled;
  const unshipped = needsBackups(situation) ? status.unshippedSeconds : 0;
  return {
    HasQuorum: Number(members?.some((member) => member.healthy) ?? false),
    MemberDownTime: (nowMs - Math.min(nowMs, ...down.values())) / 1000,
    VersionDrift: Number(!isDeploying && driftOf(spec, record) !== undefined),
    ChangeLogAge: spec.snapshots.changeLogSeconds === undefined ? undefined : unshipped,
    // While the cluster is in reserve only its follower reports this, so that no follower is an alarm too.
    StandbyLag: spec.standby && (isInReserve(record) ? lagOf(status) : 0),
    ...(local && {
      QuotaUsed: (100 * local.databaseBytes) / (disk.note.started ?? record).settings.quotaBytes,
      NoSpace: Number(local.alarms.includes('NOSPACE')),
      Corrupt: Number(local.alarms.includes('CORRUPT') && !record.steppedDown),
    }),
  };
}

function lagOf({ standby }: MemberStatus): number | undefined {
  return standby?.trouble ? undefined : standby?.lagSeconds;
}

/** This member's part of 100. A sum of shares stays right while a deploy changes the number of members. */
export function reportingShare({ members }: Plan['spec'], name: string): number {
  return members.some((member) => member.name === name) ? 100 / members.length : 0;
}
