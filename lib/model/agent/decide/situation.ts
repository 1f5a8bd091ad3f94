import { valueOf } from '../../known';
import type { EtcdConfig, VolumeNote } from '../../machine/volume-note';
import { isCopying } from '../../replication/copy';
import { isInReserve, isStandby } from '../../standby/role';
import type { Answer, OperatorRequest } from '../../state/operator-request';
import {
  isRestoring,
  isVoter,
  type ClusterRecord,
  type EnrolledMember,
  type Roll,
  type SteppedDown,
} from '../../state/record';
import { hasOwnId, whyBeyondGrant } from '../../state/request-limits';
import type { Spec } from '../../state/spec';
import { runningConfigOf } from '../../upgrades/roll';
import { minorOf } from '../../upgrades/version';
import type { Disk, EtcdMember, Observation } from './observation';
import type { Step } from './step';

export interface Plan {
  readonly spec: Spec;
  readonly record: ClusterRecord;
  /** Set when the plan comes from the volume: what S3 fails to give. The member may serve, but may change nothing. */
  readonly missingState?: string;
}

/** An observation of a machine that has its volume and a plan, with this member looked up in each list. */
export interface Situation extends Plan, Omit<Observation, 'spec' | 'record' | 'disk' | 'request'> {
  readonly disk: Disk;
  /** Set only if it still calls for action. */
  readonly request?: OperatorRequest;
  /** Set in its place if it asks this member for what no operator may have. */
  readonly refusal?: Answer;
  readonly requestKnown: boolean;
  /** Also of a request that the record has taken up. */
  readonly liveRequestId?: string;
  readonly wanted: boolean;
  readonly enrolled?: EnrolledMember;
  readonly listed?: EtcdMember;
  readonly holdsClaim: boolean;
}

type Sources = Pick<Observation, 'spec' | 'record'>;

/** Which of S3's spec and record cannot be acted on, and why. */
export function missingStateOf(sources: Sources, note?: VolumeNote): string | undefined {
  for (const name of ['spec', 'record'] as const) {
    const known = sources[name];
    if (known.state === 'absent') return `the ${name}, which is missing from the state bucket`;
    if (known.state === 'unknown') return `the ${name}, which cannot be read: ${known.reason}`;
  }
  return wasRewound(valueOf(sources.record), note?.record)
    ? 'the record, which is older than one this member has seen'
    : undefined;
}

function wasRewound(current?: ClusterRecord, seen?: ClusterRecord): boolean {
  if (!current || !seen || current.revision >= seen.revision) return false;
  const ours = [seen.generation?.token, ...(seen.retiredTokens ?? [])];
  return !current.generation || ours.includes(current.generation.token);
}

/** S3's spec and record, or failing that the last ones that the volume saw. */
export function planOf(sources: Sources, note?: VolumeNote): Plan | undefined {
  const current = valueOf(sources.record);
  const spec = valueOf(sources.spec) ?? note?.spec;
  const record = wasRewound(current, note?.record) ? note?.record : (current ?? note?.record);
  return spec && record && { spec, record, missingState: missingStateOf(sources, note) };
}

/** A request is for one generation, and the record remembers those that it has taken up. */
export function openRequest(observation: Observation, plan: Plan): Pick<Situation, 'request' | 'refusal'> {
  const { spec, record, missingState } = plan;
  const { volumeId, stateBucket } = observation.self;
  const request = valueOf(observation.request);
  if (missingState || !request || request.generation !== record.generation?.number) return {};
  if ([record.restore?.id, record.abandoned?.id].includes(request.id) || !hasOwnId(request, spec, record)) return {};
  const failure = whyBeyondGrant(request, spec, stateBucket);
  if (!failure) return { request };
  const isAsked = request.kind === 'recover' ? request.disks.includes(volumeId) : request.volumeId === volumeId;
  return isAsked ? { refusal: { id: request.id, failure } } : {};
}

export function situationOf(observation: Observation): Situation | undefined {
  const { disk, self } = observation;
  const plan = planOf(observation, disk?.note);
  if (!disk || !plan) return undefined;
  const { request, refusal } = openRequest(observation, plan);
  return {
    ...observation,
    ...plan,
    disk,
    request,
    refusal,
    liveRequestId: valueOf(observation.request)?.id,
    requestKnown: observation.request.state !== 'unknown',
    wanted: plan.spec.members.some((member) => member.volumeId === self.volumeId),
    enrolled: plan.record.members.find((member) => member.volumeId === self.volumeId),
    listed: observation.members?.find((member) => member.address === self.address),
    holdsClaim: plan.record.claim?.volumeId === self.volumeId,
  };
}

/** Whether members are taking turns at something, so that a slow round holds the others up. */
export function isInFlux({ record, request, disk, succession }: Situation): boolean {
  const isOpening = isInReserve(record) ? !record.members.every(isVoter) : disk.note.started?.acceptsClients === false;
  return (
    Boolean(request ?? record.claim ?? record.roll ?? record.fence ?? record.promotion) ||
    isRestoring(record) ||
    isOpening ||
    succession?.holdsOpening === true
  );
}

/** Whether a command has clients cut off, or is about to, for a few rounds. A request ends with its command, and so does the haste. */
export function clientsAreWaiting({ request, record, liveRequestId }: Situation): boolean {
  if (request?.kind === 'restore' && request.founders) return request.confirmed;
  const { restore, generation, promotion } = record;
  const isFounding = generation?.origin?.founders && generation.phase === 'forming';
  return (
    liveRequestId !== undefined &&
    [restore?.sharesAccessWith && restore.id, isFounding && generation.token, promotion?.id].includes(liveRequestId)
  );
}

type Standing = Pick<Situation, 'record' | 'self' | 'hasAuth' | 'disk'>;

/** By the record, or by word that the record has yet to take. */
export function steppedDownOf({ record, disk }: Pick<Standing, 'record' | 'disk'>): SteppedDown | undefined {
  const { superseded } = disk.note;
  const stands = superseded?.tenure === (record.tenure ?? 0) && !isStandby(record);
  return record.steppedDown ?? (stands ? { id: superseded.id, successor: superseded.successor } : undefined);
}

/**
 * Before 3.6, an etcd that has been fenced lets any client change users and roles, and turn auth off. And any fenced etcd
 * lets a lock's holder go on renewing it.
 */
export function shutsClientsOut(standing: Standing): boolean {
  return (standing.hasAuth === true && minorOf(standing.record.version) < 6) || steppedDownOf(standing) !== undefined;
}

/** The purpose of a claim under which a member keeps its client port closed. */
export const DEFRAGMENT_APART = 'defragment with its clients elsewhere';

export function isApart({ record: { claim }, self }: Pick<Situation, 'record' | 'self'>): boolean {
  return claim?.volumeId === self.volumeId && claim.purpose === DEFRAGMENT_APART;
}

/** Whether a certificate has been revoked since this member's etcd started. */
export function mayHoldRevokedConnections(situation: Situation): boolean {
  return revokedSerials(situation).some((serial) => !situation.disk.note.revokedAtStart?.includes(serial));
}

/** Those of its own clients, and those of a primary that it has followed, whose CA it may share. */
export function revokedSerials({ spec, record }: Plan): string[] {
  return [...new Set([...(spec.revoked ?? []).map(({ serial }) => serial), ...(record.revoked ?? [])])];
}

/** The record, never the template, says what runs. */
export function configOf(standing: Standing): EtcdConfig {
  const { record, self } = standing;
  const { generation } = record;
  return {
    ...runningConfigOf(record, self.volumeId),
    acceptsClients: generation?.phase === 'live' && !shutsClientsOut(standing) && !isApart(standing),
    ...(isCopying(record) && { isCopy: true, takesReplay: generation?.seedVolumeId === self.volumeId }),
    ...(isStandby(record) && { takesReplay: true }),
  };
}

/** etcd opens a port only by restarting. */
export function hasPortToOpen(situation: Situation): boolean {
  return situation.disk.note.started?.acceptsClients === false && configOf(situation).acceptsClients;
}

/** How this member's task, or its part in a request, ended. */
export function answerTo({ disk }: Situation, id: string): Answer | undefined {
  return disk.note.answer?.id === id ? disk.note.answer : undefined;
}

export function wait(reason: string): Step {
  return { kind: 'wait', reason };
}

export function blocked(reason: string): Step {
  return { kind: 'blocked', reason };
}

export function amendRecord({ record, missingState }: Plan, change: Partial<ClusterRecord>, reason: string): Step {
  if (missingState) return wait(missingState);
  return { kind: 'writeRecord', reason, record: { ...record, ...change, revision: record.revision + 1 } };
}

export function amendRoll(plan: Plan, roll: Roll, reason: string): Step {
  return amendRecord(plan, { roll }, reason);
}
