import { hostOf } from '../endpoints';
import type { BootConfig } from '../machine/boot-config';
import type { ClusterRecord } from '../state/record';
import type { EtcdMember, EtcdStatus, Observation } from './decide/observation';
import type { Plan } from './decide/situation';

export interface EtcdAnswer {
  readonly address: string;
  readonly status: EtcdStatus;
  /** A quorum read through it worked. */
  readonly hasQuorum: boolean;
}

export interface ListedMember {
  readonly id: string;
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
  readonly isLearner: boolean;
}

export interface EtcdReadings {
  /** An address that does not answer is left out. */
  readonly answers: readonly EtcdAnswer[];
  /** Each of these two is from one of the witnesses. */
  readonly listed?: readonly ListedMember[];
  readonly clusterVersion?: string;
  readonly hasAlarms?: boolean;
  /** Its own etcd gave no status, and then no sign of life. The answers are from after that. */
  readonly isSilent?: boolean;
}

export type EtcdView = Pick<
  Observation,
  'local' | 'members' | 'answeringPeers' | 'rivals' | 'hasAlarms' | 'clusterVersion' | 'isFrozen'
>;

export function addressesToAsk(self: BootConfig, { spec, record }: Plan): string[] {
  return [...new Set([self, ...spec.members, ...record.members].map(({ address }) => address))];
}

export function localAmong(answers: readonly EtcdAnswer[], self: BootConfig): EtcdStatus | undefined {
  return answers.find(({ address }) => address === self.address)?.status;
}

/** Founders need no seed for a quorum, so they must not wait for one whose disk is lost as they start. */
function startsIt({ generation }: ClusterRecord, { volumeId }: BootConfig): boolean {
  return generation?.seedVolumeId === volumeId || generation?.origin?.founders?.includes(volumeId) === true;
}

/** Until the record has the id, only those that start the generation know it. */
function clusterIdOf(record: ClusterRecord, self: BootConfig, answers: readonly EtcdAnswer[]): string | undefined {
  return record.generation?.clusterId ?? (startsIt(record, self) ? localAmong(answers, self)?.clusterId : undefined);
}

/** The addresses that may speak for the recorded cluster: they are of it, and have just shown that they are up to date. */
export function witnessesAmong(answers: readonly EtcdAnswer[], self: BootConfig, record: ClusterRecord): string[] {
  const clusterId = clusterIdOf(record, self, answers);
  return answers
    .filter(({ hasQuorum, status }) => hasQuorum && status.clusterId === clusterId)
    .map(({ address }) => address);
}

/** Alarms travel in a snapshot, and the seed clears them before anyone joins. */
export function needsAlarms(answers: readonly EtcdAnswer[], self: BootConfig, record: ClusterRecord): boolean {
  const isSeeding = startsIt(record, self) && record.generation?.startsFrom && !record.generation.clusterId;
  return Boolean(isSeeding && localAmong(answers, self));
}

/** For a change of members. The leader if possible: with auth on, some versions cannot pass a promotion on from a follower. */
export function voterToAsk(members: readonly EtcdMember[], exceptId?: string): EtcdMember | undefined {
  const healthy = members.filter((member) => member.healthy && member.id !== exceptId);
  return healthy.find((member) => member.isLeader) ?? healthy[0];
}

export function etcdViewOf(readings: EtcdReadings, self: BootConfig, record?: ClusterRecord): EtcdView {
  const { answers, listed, clusterVersion, hasAlarms, isSilent } = readings;
  const clusterId = record && clusterIdOf(record, self, answers);
  const ours = answers.filter(({ status }) => status.clusterId === clusterId);
  const peers = answers.filter(({ address }) => address !== self.address);
  const rivals = peers.filter((peer) => peer.hasQuorum && clusterId && !ours.includes(peer));
  return {
    local: localAmong(answers, self),
    members: listed?.map((member) => withHealth(member, ours, record?.members ?? [])),
    clusterVersion,
    answeringPeers: peers.map(({ address }) => address),
    rivals: rivals.map(({ address }) => address),
    hasAlarms,
    isFrozen: isSilent,
  };
}

function withHealth(
  { id, name, isLearner, peerUrls: [peerUrl = ''] }: ListedMember,
  answers: readonly EtcdAnswer[],
  known: ClusterRecord['members'],
): EtcdMember {
  const answer = answers.find(({ status }) => status.memberId === id);
  return {
    id,
    name,
    isLearner,
    peerUrl,
    // The stored peer URL comes last, since it is what may be wrong.
    address:
      answer?.address ??
      known.find((each) => each.name === name)?.address ??
      (URL.canParse(peerUrl) ? hostOf(peerUrl) : peerUrl),
    isLeader: answer?.status.isLeader ?? false,
    healthy: !isLearner && (answer?.hasQuorum ?? false),
    size: answer?.status,
  };
}
