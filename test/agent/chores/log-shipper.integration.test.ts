import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { LogShipper } from '../../../lib/agent/chores/log-shipper';
import { SnapshotTaker } from '../../../lib/agent/chores/snapshot-taker';
import type { Node } from '../../../lib/agent/node';
import { clientConfig } from '../../../lib/aws/client-config';
import { EtcdClient } from '../../../lib/etcd/client';
import { currentRevision } from '../../../lib/etcd/kv';
import type { Observation } from '../../../lib/model/decide/observation';
import { situationOf } from '../../../lib/model/decide/situation';
import type { Moment } from '../../../lib/model/history/moment';
import { PointInTime } from '../../../lib/history/log-reader';
import { Catalogue } from '../../../lib/snapshots/catalogue';
import { ChangeLog } from '../../../lib/snapshots/change-log';
import { Directory } from '../../../lib/snapshots/directory';
import { createKeyring } from '../../../lib/snapshots/keyring';
import { prune } from '../../../lib/snapshots/prune';
import { member } from '../../model/examples';
import { until } from '../../sandbox';
import { EtcdData } from '../../support/etcd-data';
import { startLocalCluster } from '../../support/local-cluster';
import { withBuckets } from '../../support/s3-bucket';
import { changesOf, history, randomWorkload } from '../../support/workload';
import { withClockAhead } from '../../support/wrong-clock';

const world = withBuckets();
let cluster: Awaited<ReturnType<typeof startLocalCluster>>;
let etcd: EtcdData;
let [identity, recipient, clusterId] = ['', '', ''];
const running = new Set<() => void>();

beforeAll(async () => {
  cluster = await startLocalCluster();
  etcd = new EtcdData(...cluster.members.slice(1));
  clusterId = await etcd.id();
  recipient = await identityToRecipient((identity = await generateX25519Identity()));
});
afterEach(() => running.forEach((stop) => stop()));
afterAll(() => (etcd.close(), cluster.stop()));

/** The rounds of one member's agent, as far as snapshots and the log go. a-0 is the first to ship. */
function agent(index: number, { healthy = [0, 1, 2] } = {}) {
  const { target } = cluster.members[1 + (index % 2)]!;
  const self = { name: `a-${index}`, address: member(index).address, stateBucket: 'state' };
  const node = {
    self,
    s3: world.s3,
    keyring: createKeyring({ ...clientConfig(), ...world.sandbox.clientConfig }),
    log: { write() {}, ongoing() {} },
    etcd: { connect: () => new EtcdClient(target), cluster: () => new EtcdData({ target }) },
  } as unknown as Node;
  const encryption = [{ type: 'age', recipient }];
  const snapshots = { bucket: world.bucket.name, prefix: 'etcd/', changeLogSeconds: 0.2, encryption };
  const observe = (revision: number, members = healthy.map((each) => member(each))) =>
    ({
      self,
      members,
      local: { revision },
      spec: { state: 'present', value: { members: [], snapshots } },
      record: { state: 'present', value: { members: [], generation: { number: 1, clusterId } } },
      request: { state: 'absent' },
      disk: { note: { started: { acceptsClients: true } } },
    }) as unknown as Observation;
  const taker = new SnapshotTaker(node);
  const shipper = new LogShipper(node, taker);
  let rounds: NodeJS.Timeout | undefined;
  const stop = () => {
    clearInterval(rounds);
    running.delete(stop);
    shipper.consider(observe(0, []));
  };
  const round = async () => {
    const revision = await currentRevision(etcd);
    if (running.has(stop)) shipper.consider(observe(revision));
  };
  const start = () => ((rounds = setInterval(() => void round().catch(() => undefined), 50)), running.add(stop));
  return { shipper, start, stop, snapshot: () => taker.take(situationOf(observe(0))!) };
}

const segments = () => new ChangeLog(world.bucket, 'etcd/').all();
const untilLogged = (revision: number) => until('the log', async () => (await segments()).at(-1)?.last === revision);

async function replayed(moment: Moment, place = { store: world.bucket as any, prefix: 'etcd/' }, key = identity) {
  const point = await PointInTime.find(place, moment);
  return (await Array.fromAsync(point.changes([key]))).flat();
}

test("the log has each revision once, through its shipper's death, an S3 outage and a change of leader", async () => {
  const [first, standIn, successor] = [agent(0), agent(1), agent(2, { healthy: [2] })];
  const { revision: from } = (await first.snapshot()).manifest;
  first.start();
  standIn.start();

  await randomWorkload(etcd, 7, async (step) => {
    if (step % 100 === 0 && step > 0) await untilLogged(await currentRevision(etcd));
    if (step === 120) first.stop();
    if (step === 220) await cluster.members[0]!.group.kill();
    if (step === 320) {
      const mend = world.sandbox.failRequests(({ method }) => method === 'PUT', { status: 503, code: 'SlowDown' });
      await etcd.put('during', 'the outage');
      const hasWaited = () => standIn.shipper.error && standIn.shipper.unshippedSeconds! > 0.2;
      await until('the failure', hasWaited).finally(mend);
      successor.start();
    }
  });

  await until('the leases to end', async () => (await etcd.all('/expiring/')).length === 0);
  const last = await currentRevision(etcd);
  await untilLogged(last);
  const logged = await replayed({ at: 'latest' });
  expect(changesOf(logged)).toEqual(changesOf(await history(etcd, from, last)));
  expect(logged.flatMap(({ leases }) => leases)).toContainEqual({ id: '100', time: { grantedSeconds: 8 } });
  await until('the failure to be forgotten', () => standIn.shipper.error === undefined);
});

test('a moment takes what was written by then, and a damaged segment is refused by name', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  await etcd.put('a', '');
  await untilLogged(await etcd.put('b', ''));
  const at = new Date().toISOString();
  await until('the clock to move', () => Date.now() > Date.parse(at));
  const [c, d] = [await etcd.put('c', ''), await etcd.put('d', '')];
  await untilLogged(d);
  const keysAt = async (moment: Moment) => (await replayed(moment)).map(({ changes }) => changes[0]!.kv.key).join('');

  expect([await keysAt({ at }), await keysAt({ revision: c })]).toEqual(['ab', 'abc']);

  const { key } = (await segments()).at(-1)!;
  const bytes = Buffer.concat(await (await world.bucket.download(key)).toArray());
  await world.bucket.upload(key, Readable.from([bytes.subarray(0, -1)]));
  await expect(keysAt({ revision: d })).rejects.toThrow(`${key}: it is cut short`);
});

test('a time at which no agent was looking is refused, and not rounded down', async () => {
  const only = agent(0);
  await only.snapshot();
  const unseen = await etcd.put('while', 'it was down');
  const at = new Date().toISOString();
  only.start();
  await untilLogged(unseen);

  await expect(replayed({ at })).rejects.toThrow(`no agent saw when revision ${unseen} was written`);
  expect(await replayed({ revision: unseen })).toHaveLength(1);
});

test('when compaction overtakes it, it takes a snapshot and records the gap; idle, it writes nothing', async () => {
  const only = agent(0);
  const { revision: before } = (await only.snapshot()).manifest;
  await etcd.put('lost', 'to the log');
  await etcd.compact();
  only.start();
  await untilLogged(before + 2);

  expect(await segments()).toMatchObject([{ first: before + 1, last: before + 2, isGap: true }]);
  await expect(replayed({ revision: before + 1 })).rejects.toThrow(/does not go on from/);
  await untilLogged(await etcd.put('logged', 'again'));
  expect(await replayed({ at: 'latest' })).toMatchObject([{ revision: before + 3 }]);

  // The shipper's successor finds the log whole, and has nothing to add until the next write.
  only.stop();
  agent(1, { healthy: [1] }).start();
  await untilLogged(await etcd.put('and', 'again'));
  expect((await segments()).map(({ first }) => first - before)).toEqual([1, 3, 4]);

  await only.snapshot();
  await untilLogged(await etcd.put('kept', ''));
  await prune(new Catalogue(world.bucket, 'etcd/', 'state'), { last: 1, hourly: 0, daily: 1, monthly: 0 });
  expect((await segments()).map(({ first }) => first - before)).toEqual([5]);
});

test('a log of format 1 opens whole', async () => {
  const directory = join(__dirname, '../../fixtures/change-log-v1');
  const key = readFileSync(join(directory, 'identity.txt'), 'utf8').trim();
  const revisions = await replayed({ at: 'latest' }, { store: new Directory(directory), prefix: '' }, key);

  const rows = revisions.flatMap(({ revision, changes }) =>
    changes.map(({ isDelete, kv }) => [revision, kv.key.toString('hex'), isDelete ? null : `${kv.value}`, kv.lease]),
  );
  expect(rows).toEqual([
    [4, '61', 'leased', '255'],
    [5, '00ff', '', '0'],
    [6, '00ff', null, '0'],
    [6, '61', null, '0'],
  ]);
  expect(revisions[0]!.leases).toEqual([{ id: '255', time: { grantedSeconds: 600 } }]);
  expect((await new ChangeLog(new Directory(directory), '').all())[0]).toMatchObject({
    isGap: true,
    first: 2,
    last: 3,
  });
});

test('the log goes on when the clock is set back, with revisions still to ship', async () => {
  const { shipper, snapshot, start } = agent(0);
  await snapshot();
  const mend = world.sandbox.failRequests(({ method }) => method === 'PUT', { status: 403, code: 'AccessDenied' });
  await withClockAhead(async () => {
    await etcd.put('written', 'ten minutes from now');
    start();
    await until('the failure', () => shipper.error);
  });

  await until('the delay to show', () => shipper.unshippedSeconds! > 0.1).finally(mend);

  await untilLogged(await currentRevision(etcd));
});
