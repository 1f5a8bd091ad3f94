import type { Situation } from '../agent/decide/situation';
import { isCopying } from '../replication/copy';
import { isInReserve } from '../standby/role';
import { hasVoterOn, isRestoring, isVoter, quorumOf, seedAmong } from '../state/record';
import type { SpecMember } from '../state/spec';
import { conditionOf, freshStatus, type MemberStatus, type Reports, type Work } from '../state/status';
import { describeRoll, nextRoll } from '../upgrades/roll';

export type Phase = 'preparing' | 'joining' | 'recovering' | 'restoring' | 'serving' | 'leaving';

export function phaseOf(situation: Situation | undefined): Phase {
  if (!situation) return 'preparing';
  const { disk, record, listed } = situation;
  if (isRestoring(record)) return 'restoring';
  if (listed?.healthy) return 'serving';
  if (!situation.wanted) return 'leaving';
  if (!disk.installedVersions.includes(record.version) || disk.certificates === 'unusable') return 'preparing';
  return situation.enrolled?.joined ? 'recovering' : 'joining';
}

/** Whether this voter's etcd runs, and too few others answer it to make a quorum. */
export function isCutOff({ record, local, members, answeringPeers }: Situation): boolean {
  return local !== undefined && !members && answeringPeers.length + 1 < quorumOf(record.members.filter(isVoter).length);
}

/** Whether a machine has done all that it can do before the gate opens. */
export function machineIsReady(phase: string): boolean {
  return phase === 'serving' || phase === 'joining';
}

/** The member's fault, if it is reason to fail a deploy at once. */
export function fatalFault({ launchVersion, fault }: MemberStatus, wanted: SpecMember): string | undefined {
  // This deploy is about to replace the broken machine.
  if (launchVersion !== wanted.launchVersion) return undefined;
  // It may be growing the volume, and etcd needs a moment after that. If it is not, the wait stalls with this reason.
  return /no space left/i.test(fault ?? '') ? undefined : fault;
}

/** How far a deploy has come. `done` only counts milestones, so a stall shows. */
export interface DeployProgress {
  readonly done: number;
  readonly total: number;
  /** The member that is furthest behind, and why. */
  readonly detail?: string;
  /** Set during a roll. The milestones are then that roll's. */
  readonly phase?: string;
  /** Set while the seed, or in a roll any member, is at long work. Its count is then what shows progress. */
  readonly work?: Work;
}

interface MemberProgress {
  readonly name: string;
  readonly milestones: readonly boolean[];
  readonly condition: string;
}

function sum(members: readonly MemberProgress[], blamed?: MemberProgress): DeployProgress {
  const milestones = members.flatMap((member) => member.milestones);
  return {
    done: milestones.filter(Boolean).length,
    total: milestones.length,
    detail: blamed && `${blamed.name}: ${blamed.condition}`,
  };
}

function isBehind(member: MemberProgress): boolean {
  return member.milestones.includes(false);
}

/** Complete when every member runs on the machine that the template asks for. */
export function machinesProgress(members: readonly SpecMember[], reports: Reports): DeployProgress {
  const progress = members.map(({ name, launchVersion }): MemberProgress => {
    const status = freshStatus(reports, name);
    const launched = status?.launchVersion === launchVersion;
    return {
      name,
      milestones: [launched, launched && machineIsReady(status.phase)],
      condition: status?.launchVersion && !launched ? 'no report from its new machine' : conditionOf(reports, name),
    };
  });
  // Machines are replaced in this order, so the first one behind holds up the rest.
  return sum(progress, progress.find(isBehind));
}

/**
 * Complete when every member is a healthy voter, as this member sees for itself, and is open to clients. A copy stays
 * closed, and must have caught up instead. A standby has read its primary's backups by then, and may outlast them.
 */
export function gateProgress({ spec, record, members }: Situation, reports: Reports): DeployProgress {
  const roll = record.roll ?? nextRoll(spec, record);
  const seed = seedAmong(spec.members, record);
  const { copy } = (seed && freshStatus(reports, seed.name)) ?? {};
  const worker = roll ? spec.members.find(({ name }) => freshStatus(reports, name)?.work) : seed;
  const { work } = (worker && freshStatus(reports, worker.name)) ?? {};
  const isLevel = copy?.token === record.generation?.token && copy?.hasCaughtUp === true && !copy.trouble;
  const progress = spec.members.map(({ name, address, volumeId }): MemberProgress => {
    const listed = members?.find((member) => member.address === address);
    const isReady = isCopying(record)
      ? isLevel || name !== seed?.name
      : isInReserve(record)
        ? hasVoterOn(record, volumeId)
        : freshStatus(reports, name)?.acceptsClients === true;
    const open = isReady && record.claim?.volumeId !== volumeId;
    // The last is never reached: a roll is over only when the record no longer has it.
    const rolled = roll ? [roll.prepared.includes(volumeId), roll.moved.includes(volumeId), false] : [];
    return {
      name,
      milestones: [listed !== undefined, listed?.healthy === true, open, ...rolled],
      condition: conditionOf(reports, name),
    };
  });
  const behind = progress.filter(isBehind);
  const blamed =
    behind.find(({ name }) => name === (work ? worker?.name : record.claim?.member)) ??
    behind.find(({ milestones }) => !milestones[1]) ??
    behind.find(({ condition }) => !condition.startsWith('waiting for')) ??
    behind[0];
  return { ...sum(progress, blamed), ...(roll && { phase: describeRoll(roll) }), ...(work && { work }) };
}
