import type {
  Disk,
  EtcdMember,
  EtcdStatus,
  Observation,
  Service,
  VolumeState,
} from '../../lib/model/agent/decide/observation';
import { mayBeginFence } from '../../lib/model/agent/decide/restore';
import { planOf, type Plan } from '../../lib/model/agent/decide/situation';
import { valueOf, type Known } from '../../lib/model/known';
import { peerUrl } from '../../lib/model/layout';
import { isRestoring } from '../../lib/model/state/record';
import { canJoin } from '../../lib/model/state/status';
import type { Agent } from './agent';
import type { Activity } from './clock';
import { isHealthy, peerOf, type Server } from './etcd';
import type { Machine, Member, Volume } from './member';
import { sizeOf, upkeepView } from './upkeep';

/** An observation, and when it was made. */
export interface Sight {
  readonly observation: Observation;
  readonly beganAt: number;
  readonly etcdAskedAt: number;
}

type EtcdView = Pick<Observation, 'local' | 'members' | 'answeringPeers' | 'rivals' | 'hasAlarms' | 'clusterVersion'>;

const NO_VIEW: EtcdView = { answeringPeers: [], rivals: [] };
const NO_PERMISSION = { gateOpen: false, machinesSettled: false };
const UNKNOWN = { state: 'unknown', reason: 'Service Unavailable' } as const;
/** For systemd to have counted two exits. */
const CRASHING_AFTER_SECONDS = 4;

/** Looks at things in the order of the real observer, and lets time pass in between. */
export function* observe(agent: Agent): Activity<Sight> {
  const { world, member, machine } = agent;
  const { store, clock, faults } = world;
  const beganAt = clock.now;
  const addressReady = machine.hasAddress;
  const volume = volumeState(machine, member.volume);
  const spec = lookUp(agent, store.spec);
  const record = lookUp(agent, store.readRecord());
  const request = lookUp(agent, store.request);
  const plan = planOf({ spec, record }, machine.isMounted ? member.volume.note : undefined);
  yield faults.latency();

  const permission = spec.state === 'present' ? agent.deployWatch.look(spec.value) : NO_PERMISSION;
  const departures = plan && !plan.missingState ? departuresIn(agent, plan) : [];
  const absentMembers = plan && !plan.missingState ? absentMembersIn(agent, plan) : [];
  const stackStatus = mayBeginFence(valueOf(request)) && agent.reachesAws() ? world.stack.status : undefined;
  const disk = machine.isMounted ? diskOf(member.volume) : undefined;
  yield faults.latency();

  const etcdAskedAt = clock.now;
  const view = disk && plan && member.volume.hasCertificates ? askEtcd(agent, plan) : NO_VIEW;
  const observation: Observation = {
    self: member.self,
    architecture: 'amd64',
    addressReady,
    volume,
    disk,
    service: serviceOf(member, clock.now),
    spec,
    record,
    request,
    gateOpen: permission.gateOpen,
    machinesSettled: permission.machinesSettled,
    stackStatus,
    clusterVersion: view.clusterVersion,
    steadySeconds: steadySeconds(agent, view, plan),
    local: view.local,
    members: view.members,
    answeringPeers: view.answeringPeers,
    rivals: view.rivals,
    hasAlarms: view.hasAlarms,
    absentMembers,
    departures,
    upkeep: upkeepView(agent, view.members),
    freshToken: world.freshId('token'),
  };
  // Node 20 spreads a frozen object many times faster.
  return { observation: Object.freeze(observation), beganAt, etcdAskedAt };
}

function lookUp<T>(agent: Agent, value: T | undefined): Known<T> {
  if (!agent.reachesAws()) return UNKNOWN;
  return value === undefined ? { state: 'absent' } : { state: 'present', value };
}

function volumeState({ hasVolume, isMounted }: Machine, { isFormatted }: Volume): VolumeState {
  if (isMounted) return { state: 'mounted' };
  if (!hasVolume) return { state: 'detached' };
  return { state: isFormatted ? 'formatted' : 'blank' };
}

function diskOf({ note, data, staging, installedVersions, hasCertificates }: Volume): Disk {
  return {
    note,
    hasData: data !== undefined,
    hasStaging: staging !== undefined,
    staged: staging?.data && staging.staged,
    installedVersions,
    setAside: [],
    freeBytes: Infinity,
    certificates: hasCertificates ? 'good' : 'unusable',
  };
}

function departuresIn(agent: Agent, { spec, record }: Plan): string[] {
  const { departures } = agent.world.store;
  if (departures.size === 0) return [];
  return record.members
    .map(({ volumeId }) => volumeId)
    .filter((id) => departures.has(id) && !spec.members.some(({ volumeId }) => volumeId === id) && agent.reachesAws());
}

function absentMembersIn(agent: Agent, { spec, record }: Plan): string[] {
  if (record.restore || !isRestoring(record) || !agent.reachesAws()) return [];
  const reports = agent.world.store.readReports();
  return spec.members.map(({ name }) => name).filter((name) => !canJoin(reports, name));
}

function askEtcd({ world, member }: Agent, { spec, record }: Plan): EtcdView {
  const isKnown = ({ self }: Member): boolean =>
    spec.members.some(({ address }) => address === self.address) ||
    record.members.some(({ address }) => address === self.address);
  const answering = world.etcd.servers.filter(
    (server) =>
      server.answers &&
      server.member.side === member.side &&
      (server.member === member || isKnown(server.member)) &&
      !world.faults.dropsCall(),
  );
  const own = answering.find((server) => server.member === member);
  const { generation } = record;
  const isSeed = generation?.seedVolumeId === member.self.volumeId;
  const clusterId = generation?.clusterId ?? (isSeed ? own?.data?.log.clusterId : undefined);
  const ours = answering.filter((server) => server.data?.log.clusterId === clusterId);
  const log = ours.find(isHealthy)?.data.log;
  const peers = answering.filter((server) => server !== own);
  const asksForAlarms = isSeed && generation.startsFrom && !generation.clusterId;
  return {
    local: own && statusOf(own),
    members: log?.peers.map(({ id, name, address, isLearner }): EtcdMember => {
      const server = ours.find(({ data }) => data?.memberId === id);
      const isLeader = server !== undefined && server.leader === server;
      const [healthy, size] = [isHealthy(server), server && sizeOf(server)];
      return { id, name, address, peerUrl: peerUrl(address), isLearner, isLeader, healthy, size };
    }),
    clusterVersion: log && record.roll && !world.faults.dropsCall() ? `3.${log.minor}.0` : undefined,
    answeringPeers: peers.map(addressOf),
    rivals: peers.filter((server) => clusterId && !ours.includes(server) && isHealthy(server)).map(addressOf),
    hasAlarms: asksForAlarms && !world.faults.dropsCall() ? own?.data?.log.hasAlarm : undefined,
  };
}

function addressOf({ member }: Server): string {
  return member.self.address;
}

function statusOf(server: Server): EtcdStatus {
  const { memberId, log } = server.data!;
  return {
    version: server.config.version,
    clusterId: log.clusterId,
    memberId,
    isLeader: server.leader === server,
    isLearner: peerOf(server)?.isLearner ?? false,
    revision: log.history.revision,
    ...sizeOf(server),
    alarms: [],
  };
}

function serviceOf({ server }: Member, now: number): Service {
  if (!server) return { state: 'stopped' };
  const forSeconds = server.failure ? now - server.failure.since - CRASHING_AFTER_SECONDS : -1;
  return server.failure && forSeconds >= 0
    ? { state: 'crashing', reason: `etcd exits: ${server.failure.reason}`, forSeconds }
    : { state: 'running' };
}

function steadySeconds(agent: Agent, { members }: EtcdView, plan: Plan | undefined): number {
  const { now } = agent.world.clock;
  const moved = plan?.record.roll?.moved.length;
  const isSteady = members?.every(({ healthy }) => healthy) && !plan?.record.claim;
  if (!isSteady || agent.steady?.moved !== moved) agent.steady = undefined;
  if (isSteady) agent.steady ??= { since: now, moved };
  return agent.steady ? now - agent.steady.since : 0;
}
