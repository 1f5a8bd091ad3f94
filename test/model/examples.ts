import type { EtcdMember, Observation } from '../../lib/model/agent/decide/observation';
import type { ClusterRecord } from '../../lib/model/state/record';
import type { Spec } from '../../lib/model/state/spec';
import type { MemberStatus, Reports } from '../../lib/model/state/status';

export const present = <T>(value: T) => ({ state: 'present', value }) as const;

export const identity = (index: number) => ({
  name: `a-${index}`,
  address: `10.0.0.${index + 10}`,
  volumeId: `vol-${index}`,
});

export function spec(indexes = [0, 1, 2]): Spec {
  return {
    format: 1,
    stackId: 'stack',
    attempt: 'attempt',
    clusterName: 'Etcd',
    dnsName: 'etcd.example.internal',
    version: '3.5.30',
    releases: [{ version: '3.5.30', architecture: 'amd64', sha256: 'f'.repeat(64), url: 'https://example.com' }],
    settings: { quotaBytes: 2 ** 31 },
    members: indexes.map((index) => ({ ...identity(index), zone: 'z', group: `Group${index}`, launchVersion: '1' })),
    authorities: { peerSecretArn: 'peer', clientSecretArn: 'client' },
    snapshots: { bucket: 'backups', prefix: 'p/', everySeconds: 1800, encryption: [{ type: 'kms', keyArn: 'key' }] },
  };
}

export function record(change: Partial<ClusterRecord> = {}): ClusterRecord {
  return {
    format: 1,
    revision: 10,
    version: '3.5.30',
    settings: { quotaBytes: 2 ** 31 },
    members: [0, 1, 2].map((index) => ({ ...identity(index), joined: true })),
    generation: { number: 1, token: 'token', phase: 'live', seedVolumeId: 'vol-0', clusterId: 'c1' },
    ...change,
  };
}

export function member(index: number, change: Partial<EtcdMember> = {}): EtcdMember {
  const { name, address } = identity(index);
  const peerUrl = `https://${address}:2380`;
  return {
    id: `id${index}`,
    name,
    address,
    peerUrl,
    isLearner: false,
    isLeader: index === 1,
    healthy: true,
    ...change,
  };
}

type Changes = Partial<Omit<Observation, 'disk'>> & { disk?: Partial<Observation['disk']>; note?: object };

/** What a-0 sees in a healthy cluster of three, with these changes. Its volume has seen the same spec and record. */
export function observation({ disk, note, ...change }: Changes = {}): Observation {
  const sources = { spec: change.spec ?? present(spec()), record: change.record ?? present(record()) };
  return {
    self: { ...identity(0), region: 'r', stateBucket: 'state', interfaceId: 'eni-0' },
    architecture: 'amd64',
    addressReady: true,
    volume: { state: 'mounted' },
    disk: {
      hasData: true,
      hasStaging: false,
      setAside: [],
      freeBytes: 2 ** 34,
      installedVersions: ['3.5.30'],
      certificates: 'good',
      note: {
        format: 1,
        spec: sources.spec.state === 'present' ? sources.spec.value : spec(),
        record: sources.record.state === 'present' ? sources.record.value : record(),
        dataToken: 'token',
        started: { version: '3.5.30', settings: { quotaBytes: 2 ** 31 }, acceptsClients: true },
        ...note,
      },
      ...disk,
    },
    service: { state: 'running' },
    ...sources,
    request: { state: 'absent' },
    gateOpen: false,
    machinesSettled: change.gateOpen ?? false,
    stackStatus: 'UPDATE_COMPLETE',
    steadySeconds: 0,
    rivals: [],
    absentMembers: [],
    local: etcdStatus(),
    members: [0, 1, 2].map((index) => member(index)),
    answeringPeers: [identity(1).address, identity(2).address],
    departures: [],
    freshToken: 'fresh',
    ...change,
  };
}

export function etcdStatus(change: Partial<Observation['local']> = {}) {
  const ids = { clusterId: 'c1', memberId: 'id0' };
  const database = { revision: 5, databaseBytes: 20480, databaseBytesInUse: 20480, alarms: [] };
  return { version: '3.5.30', ...ids, isLeader: false, isLearner: false, ...database, ...change };
}

export function status(index: number, change: Partial<MemberStatus> = {}): MemberStatus {
  const { name } = identity(index);
  const etcd = etcdStatus({ isLeader: index === 1 });
  return {
    format: 1,
    name,
    launchVersion: '1',
    phase: 'serving',
    acceptsClients: true,
    votersDown: [],
    etcd,
    ...change,
  };
}

export function reports(...statuses: (MemberStatus | [MemberStatus, ageSeconds: number])[]): Reports {
  const entries = statuses.map((each) => (Array.isArray(each) ? each : ([each, 1] as const)));
  return new Map(entries.map(([status, ageSeconds]) => [status.name, { status, ageSeconds }]));
}
