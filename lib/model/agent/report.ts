// What a member says after a round: in its status, to a deploy's waits, and to its group.
import { groupSignal } from '../deploy/group-signal';
import { fatalFault, gateProgress, isCutOff, machinesProgress, phaseOf } from '../deploy/progress';
import type { Progress, Verdict } from '../heartbeat/formats';
import { valueOf } from '../known';
import type { Spec, SpecMember } from '../state/spec';
import { STATUS_FORMAT, type MemberStatus, type Reports } from '../state/status';
import { hasPortToOpen, type Situation } from './decide/situation';
import type { OpenWait } from './deploy-watch';
import type { Now } from './readings';
import type { Conclusion, Memory } from './round';
import type { StepResult } from './step-result';

/** `lastRevision` is what an earlier agent reported. */
export type Particulars = Pick<MemberStatus, 'name' | 'instanceId' | 'launchVersion' | 'transferKey' | 'lastRevision'>;

/** Reporting needs AWS and serving does not, so a step that got somewhere is followed up first. */
export function isWorthReporting({ result, spec }: Conclusion): boolean {
  return result.state !== 'done' || spec !== undefined;
}

export function statusOf(
  { memory, result, observation, situation }: Conclusion,
  particulars: Particulars,
): MemberStatus {
  const { isDoorOpen, ...news } = memory.news;
  const { disk, local, members = [] } = observation ?? {};
  const phase = phaseOf(situation);
  return {
    format: STATUS_FORMAT,
    ...particulars,
    phase,
    acceptsClients: phase === 'serving' && (disk?.note.started?.acceptsClients === true || isDoorOpen === true),
    waitingFor: waitOf(result, situation),
    fault: result.state === 'fault' ? result.message : undefined,
    votersDown: members.filter(({ isLearner, healthy }) => !isLearner && !healthy).map(({ name }) => name),
    isCutOff: (situation && isCutOff(situation)) || undefined,
    etcd: local && { ...local },
    ...news,
    volume: observation?.volume.state,
    lastRevision: memory.lastRevision ?? particulars.lastRevision,
    hasData: disk?.hasData,
    canRevert: true,
    canHandOver: true,
    canFound: true,
    staged: disk?.staged,
    answer: disk?.note.answer,
  };
}

function waitOf({ state, message }: StepResult, situation?: Situation): string | undefined {
  if (state === 'waiting') return message;
  if (!situation || !hasPortToOpen(situation)) return undefined;
  // Nothing else lets a member rest before that restart.
  const first = state === 'idle' ? 'CloudFormation to finish with the machines, and then ' : '';
  return `waiting for ${first}its own restart, to open the client port`;
}

/** What is sent as soon as it changes: all but the figures that change with every write to etcd or byte copied. */
export function gistOf(status: MemberStatus): object {
  return {
    ...status,
    lastRevision: 0,
    unshippedSeconds: 0,
    backupCopies: status.backupCopies?.map(({ error }) => error),
    work: status.work?.phase,
    copy: { ...status.copy, revision: 0, sourceRevision: 0, isCaughtUp: true },
    standby: { ...status.standby, applied: 0, logged: 0, lagSeconds: status.standby?.lagSeconds === undefined },
    etcd: { ...status.etcd, revision: 0, databaseBytes: 0, databaseBytesInUse: 0 },
  };
}

export interface DeployWord {
  readonly spec: Spec;
  /** It gets the failure if there is one, and otherwise word of the progress. */
  readonly wait?: OpenWait;
  readonly failure?: string;
  readonly signal?: { readonly group: string; readonly instanceId: string; readonly succeeded: boolean };
}

/** What CloudFormation is to hear, if a deploy is under way. */
export function wordToDeploy(
  conclusion: Conclusion,
  status: MemberStatus,
  volumeId: string,
  now: Now,
): DeployWord | undefined {
  const { memory, spec, observation } = conclusion;
  const deploy = memory.deploy.current;
  const wanted = deploy && spec?.members.find((member) => member.volumeId === volumeId);
  if (!deploy || !spec || !wanted) return undefined;
  const fault = fatalFault(status, wanted);
  // Only a wait can put the reason in the stack's events, so it hears of a fault before the group does.
  if (deploy.wait === 'pending' && fault) return undefined;
  const { abandoned } = (observation && valueOf(observation.record)) ?? {};
  return {
    spec,
    wait: deploy.wait === 'pending' ? undefined : deploy.wait,
    failure: fault ? `${status.name}: ${fault}` : abandoned?.id === spec.attempt ? abandoned.reason : undefined,
    signal: signalTo(wanted, conclusion, status, now),
  };
}

function signalTo(
  wanted: SpecMember,
  { memory, spec, observation }: Conclusion,
  status: MemberStatus,
  now: Now,
): DeployWord['signal'] {
  const { current, groupWaiting } = memory.deploy;
  const { instanceId } = status;
  if (!current?.groupWaits || !groupWaiting || !instanceId) return undefined;
  const signal = groupSignal(status, {
    wanted,
    stackStatus: current.stackStatus,
    waitedSeconds: (now.steadyMs - groupWaiting.sinceMs) / 1000,
    curesOutage: spec?.allowUnhealthyChanges === true && !observation?.members,
  });
  return signal && { group: wanted.group, instanceId, succeeded: signal === 'success' };
}

/** Given all members' reports: that the wait has passed, or a heartbeat for it. */
export function progressOf(
  { situation }: Conclusion,
  { spec, wait }: DeployWord,
  reports: Reports,
): { verdict?: Verdict; beat?: Progress } {
  const progress =
    wait?.name === 'machines' ? machinesProgress(spec.members, reports) : situation && gateProgress(situation, reports);
  if (!wait || !progress) return {};
  if (progress.done === progress.total) return { verdict: { succeeded: true } };
  const { work, ...milestones } = progress;
  return { beat: work ? { ...work, detail: progress.detail } : { phase: wait.name, ...milestones } };
}

export function afterSignal(memory: Memory, { attempt }: Spec): Memory {
  return { ...memory, deploy: { ...memory.deploy, signalledAttempt: attempt } };
}
