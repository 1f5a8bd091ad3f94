import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { Size } from 'aws-cdk-lib';
import { Connection } from '../../lib/etcd/grpc/connection';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import { ApiServer } from '../support/api-server';
import { ClusterRig, type Props } from '../support/cluster-rig';
import type { EtcdAccess } from '../support/etcd-access';
import { slowDisk } from '../support/slow-disk';
import { PUT } from './baseline-data';
import type { Benchmark, Figure } from './benchmark';

const MEGABYTES = { live: 450, dead: 600 };
/** Shipping and drilling it would take up the cores that all members share here. */
const FOR_A_GIGABYTE = {
  quota: Size.gibibytes(4),
  restoreDrill: { enabled: false },
  snapshots: { changeLog: { enabled: false } },
};
const SLOW_FLUSH_MS = 200;

/** Runs work beside an API server that knows only the DNS name, and so is connected to the member that it is given first. */
type Beside = <T>(firstAddress: string, work: (apiServer: ApiServer) => Promise<T>) => Promise<T>;

/** What an API server meets under each fault that leaves a member neither up nor down. It needs root. */
export const grayFailures: Benchmark = async () => [
  ...(await measure({}, freeze, slowLeader)),
  ...(await measure(FOR_A_GIGABYTE, defragment)),
];
export const hungMachine: Benchmark = () => measure({}, hang);

async function measure(
  props: Props,
  ...faults: ((rig: ClusterRig, etcd: EtcdAccess, beside: Beside) => Promise<Figure[]>)[]
): Promise<Figure[]> {
  const rig = new ClusterRig();
  const { TMPDIR = '/tmp' } = process.env;
  // On AWS members share no disk, on which one's rewrite would hold up the others' flushes.
  process.env.TMPDIR = '/dev/shm';
  try {
    await rig.start();
    await rig.deploy(props);
    const etcd = await rig.etcd();
    const beside: Beside = async (first, work) => {
      const env = { ...etcd.env(), ETCDCTL_ENDPOINTS: `https://${etcd.dnsName}:${PORTS.client}` };
      const names = { [etcd.dnsName]: [...new Set([first, ...etcd.addresses()])] };
      const apiServer = await ApiServer.start(rig.sandbox.directory, env, [], names);
      try {
        await until('the default namespace', () =>
          apiServer.create('namespaces/default/configmaps', randomUUID()).then(() => true),
        );
        return await work(apiServer);
      } finally {
        await apiServer.stop();
      }
    };
    const figures: Figure[] = [];
    for (const fault of faults) figures.push(...(await fault(rig, etcd, beside)));
    return figures;
  } finally {
    await rig.stop();
    process.env.TMPDIR = TMPDIR;
  }
}

const memberAs = async (rig: ClusterRig, role: string) =>
  (await rig.untilHealthy()).members.find((member) => member.role === role)!;

function untilServing(etcd: EtcdAccess, address: string): Promise<unknown> {
  return until(
    'it to serve again',
    () => etcd.etcdctl(['endpoint', 'health'], [address]).then(() => true),
    600_000,
    500,
  );
}

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const beganMs = performance.now();
  await work();
  return (performance.now() - beganMs) / 1000;
}

async function freeze(rig: ClusterRig, etcd: EtcdAccess, beside: Beside): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const role of ['follower', 'leader']) {
    const { name, address } = await memberAs(rig, role);
    let value = 0;
    const writes = await beside(address, async (apiServer) => {
      const socket = connect({ host: address, port: PORTS.client, ...etcd.pems })
        .resume()
        .on('error', () => undefined);
      await once(socket, 'secureConnect');
      return apiServer.writingDuring(async () => {
        process.kill(rig.etcdPid(name), 'SIGSTOP');
        value = await secondsOf(() => new Promise((closed) => socket.on('close', closed)));
        await untilServing(etcd, address);
      });
    });
    figures.push(
      { what: `A frozen ${role}: connections closed after`, value, unit: 's', limit: 10 },
      ...figuresOf(`A frozen ${role}`, writes),
    );
  }
  return figures;
}

async function slowLeader(rig: ClusterRig, etcd: EtcdAccess, beside: Beside): Promise<Figure[]> {
  const { name, address } = await memberAs(rig, 'leader');
  const hasHandedOver = async () => {
    const [{ Status }] = JSON.parse(
      (await etcd.etcdctl(['endpoint', 'status', '-w', 'json'], [address])).replace(/(\d{15,})/g, '"$1"'),
    );
    return Status.leader !== Status.header.member_id;
  };
  let value = 0;
  const writes = await beside(address, (apiServer) =>
    apiServer.writingDuring(async () => {
      const cure = await slowDisk(rig.etcdPid(name), SLOW_FLUSH_MS);
      value = await secondsOf(() => until('another leader', hasHandedOver, 120_000, 500)).finally(cure);
    }),
  );
  return [
    { what: 'A slow leader: leadership moved after', value, unit: 's', limit: 30 },
    ...figuresOf('A slow leader', writes),
  ];
}

async function hang(rig: ClusterRig, etcd: EtcdAccess, beside: Beside): Promise<Figure[]> {
  const [{ name, address }, leader] = [await memberAs(rig, 'follower'), await memberAs(rig, 'leader')];
  let value = 0;
  // A stopped process still takes connections, which a machine that hangs does not. So the API server is elsewhere.
  const writes = await beside(leader.address, (apiServer) =>
    apiServer.writingDuring(async () => {
      for (const pid of [rig.agentPid(name), rig.etcdPid(name)]) process.kill(pid, 'SIGSTOP');
      value = await secondsOf(() => untilServing(etcd, address));
    }),
  );
  return [
    { what: 'A hung machine: its member serves after', value, unit: 's', limit: 600 },
    ...figuresOf('A hung machine', writes),
  ];
}

async function defragment(rig: ClusterRig, etcd: EtcdAccess, beside: Beside): Promise<Figure[]> {
  const connection = new Connection({ url: `https://${etcd.addresses()[0]}:${PORTS.client}`, tls: etcd.pems });
  for (const [kind, count] of Object.entries(MEGABYTES)) {
    for (let index = 0; index < count; index++) {
      await connection.call(PUT, { key: Buffer.from(`/${kind}/${index}`), value: Buffer.alloc(1e6, index) }, 60_000);
    }
  }
  connection.close();
  await etcd.etcdctl(['del', '/dead/', '--prefix']);
  const revision = await etcd.put('/compacted', '');
  const compactAndWait = async () => {
    await etcd.etcdctl(['compact', String(revision)]);
    const hasAllReopened = async () =>
      (await rig.steps()).filter((step) => step.includes('takes clients again')).length >= 3;
    await until('each member to defragment', hasAllReopened, 600_000, 2_000);
    await rig.untilStatus('small files', ({ members }) => members.every(({ databaseBytes }) => databaseBytes! < 600e6));
    await until('every port', () => etcd.etcdctl(['endpoint', 'health']).then(() => true), 60_000, 500);
  };
  const writes = await beside(etcd.addresses()[0]!, (apiServer) => apiServer.writingDuring(compactAndWait));
  return figuresOf('Three defragmentations', writes, { failures: 1, seconds: 1 });
}

function figuresOf(
  fault: string,
  writes: { tookMs: number; failure?: string }[],
  limits?: { failures: number; seconds: number },
): Figure[] {
  const failures = writes.flatMap(({ failure }) => failure ?? []);
  for (const failure of new Set(failures)) console.error(`${fault}: ${failure.slice(0, 300)}`);
  const longest = Math.max(...writes.map(({ tookMs }) => tookMs)) / 1000;
  return [
    { what: `${fault}: failed`, value: failures.length, unit: `of ${writes.length} writes`, limit: limits?.failures },
    { what: `${fault}: longest write`, value: longest, unit: 's', limit: limits?.seconds },
  ];
}
