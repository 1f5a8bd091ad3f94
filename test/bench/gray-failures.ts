import { once } from 'node:events';
import { connect } from 'node:tls';
import { Size } from 'aws-cdk-lib';
import { Connection } from '../../lib/etcd/grpc/connection';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import { ApiServer } from '../support/api-server';
import { ClusterRig } from '../support/cluster-rig';
import type { EtcdAccess } from '../support/etcd-access';
import { PUT } from './baseline-data';
import type { Benchmark, Figure } from './benchmark';

const MEGABYTES = { live: 450, dead: 600 };

/** What an API server meets while a member is frozen, and while each defragments a file of 1 GB. */
export const grayFailures: Benchmark = async () => {
  const rig = new ClusterRig();
  const { TMPDIR = '/tmp' } = process.env;
  // On AWS members share no disk, on which one's rewrite would hold up the others' flushes.
  process.env.TMPDIR = '/dev/shm';
  let apiServer: ApiServer | undefined;
  try {
    await rig.start();
    await rig.deploy({
      quota: Size.gibibytes(4),
      restoreDrill: { enabled: false },
      snapshots: { changeLog: { enabled: false } },
    });
    const etcd = await rig.etcd();
    apiServer = await ApiServer.start(rig.sandbox.directory, etcd.env());
    await until('the default namespace', () =>
      apiServer!.create('namespaces/default/configmaps', 'first').then(() => true),
    );
    return [...(await freeze(rig, etcd, apiServer)), ...(await defragment(rig, etcd, apiServer))];
  } finally {
    await apiServer?.stop();
    await rig.stop();
    process.env.TMPDIR = TMPDIR;
  }
};

async function freeze(rig: ClusterRig, etcd: EtcdAccess, apiServer: ApiServer): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const role of ['follower', 'leader']) {
    const { name, address } = (await rig.untilHealthy()).members.find((member) => member.role === role)!;
    const socket = connect({ host: address, port: PORTS.client, ...etcd.pems })
      .resume()
      .on('error', () => undefined);
    await once(socket, 'secureConnect');
    let closedAfterMs = 0;
    const writes = await apiServer.writingDuring(async () => {
      const frozenAtMs = performance.now();
      process.kill(rig.etcdPid(name), 'SIGSTOP');
      await new Promise((closed) => socket.on('close', closed));
      closedAfterMs = performance.now() - frozenAtMs;
      await until(
        'it to serve again',
        () => etcd.etcdctl(['endpoint', 'health'], [address]).then(() => true),
        60_000,
        500,
      );
    });
    figures.push(
      { what: `A frozen ${role}: connections closed after`, value: closedAfterMs / 1000, unit: 's', limit: 10 },
      ...figuresOf(`A frozen ${role}`, writes),
    );
  }
  return figures;
}

async function defragment(rig: ClusterRig, etcd: EtcdAccess, apiServer: ApiServer): Promise<Figure[]> {
  const connection = new Connection({ url: `https://${etcd.addresses()[0]}:${PORTS.client}`, tls: etcd.pems });
  for (const [kind, count] of Object.entries(MEGABYTES)) {
    for (let index = 0; index < count; index++) {
      await connection.call(PUT, { key: Buffer.from(`/${kind}/${index}`), value: Buffer.alloc(1e6, index) }, 60_000);
    }
  }
  connection.close();
  await etcd.etcdctl(['del', '/dead/', '--prefix']);
  const revision = await etcd.put('/compacted', '');
  const writes = await apiServer.writingDuring(async () => {
    await etcd.etcdctl(['compact', String(revision)]);
    const hasAllReopened = async () =>
      (await rig.steps()).filter((step) => step.includes('takes clients again')).length >= 3;
    await until('each member to defragment', hasAllReopened, 600_000, 2_000);
    await rig.untilStatus('small files', ({ members }) => members.every(({ databaseBytes }) => databaseBytes! < 600e6));
    await until('every port', () => etcd.etcdctl(['endpoint', 'health']).then(() => true), 60_000, 500);
  });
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
