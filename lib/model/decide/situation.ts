import { valueOf } from '../known';
import type { Disk, EtcdMember, Observation } from '../observation';
import type { ClusterRecord, EnrolledMember } from '../record';
import type { Spec } from '../spec';
import type { Step } from '../step';
import type { EtcdConfig, VolumeNote } from '../volume-note';

export interface Plan {
  readonly spec: Spec;
  readonly record: ClusterRecord;
  /** Set when the plan comes from the volume and not from S3: why. The member may serve, but may change nothing. */
  readonly frozen?: string;
}

/** An observation of a machine that has its volume and a plan, with this member looked up in each list. */
export interface Situation extends Plan, Omit<Observation, 'spec' | 'record' | 'disk'> {
  readonly disk: Disk;
  readonly wanted: boolean;
  readonly enrolled?: EnrolledMember;
  readonly listed?: EtcdMember;
  readonly holdsClaim: boolean;
}

type Sources = Pick<Observation, 'spec' | 'record'>;

/** Why S3's spec and record cannot be acted on, if so. */
export function whyFrozen(sources: Sources, note?: VolumeNote): string | undefined {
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
  return !current.generation || current.generation.token === seen.generation?.token;
}

/** S3's spec and record, or failing that the last ones that the volume saw. */
export function planOf(sources: Sources, note?: VolumeNote): Plan | undefined {
  const current = valueOf(sources.record);
  const spec = valueOf(sources.spec) ?? note?.spec;
  const record = wasRewound(current, note?.record) ? note?.record : (current ?? note?.record);
  return spec && record && { spec, record, frozen: whyFrozen(sources, note) };
}

export function situationOf(observation: Observation): Situation | undefined {
  const { disk, self } = observation;
  const plan = planOf(observation, disk?.note);
  if (!disk || !plan) return undefined;
  return {
    ...observation,
    ...plan,
    disk,
    wanted: plan.spec.members.some((member) => member.volumeId === self.volumeId),
    enrolled: plan.record.members.find((member) => member.volumeId === self.volumeId),
    listed: observation.members?.find((member) => member.address === self.address),
    holdsClaim: plan.record.claim?.volumeId === self.volumeId,
  };
}

/** The record, never the template, says what runs. */
export function configOf(record: ClusterRecord): EtcdConfig {
  return { version: record.version, settings: record.settings, acceptsClients: record.generation?.phase === 'live' };
}

export function wait(reason: string): Step {
  return { kind: 'wait', reason };
}

export function blocked(reason: string): Step {
  return { kind: 'blocked', reason };
}

export function amendRecord({ record, frozen }: Plan, change: Partial<ClusterRecord>, reason: string): Step {
  if (frozen) return wait(frozen);
  return { kind: 'writeRecord', reason, record: { ...record, ...change, revision: record.revision + 1 } };
}
