import { SnapshotTaker } from '../../../lib/agent/chores/snapshot-taker';
import type { Node } from '../../../lib/agent/node';
import { clientConfig } from '../../../lib/aws/client-config';
import { EtcdClient } from '../../../lib/etcd/client';
import type { Observation } from '../../../lib/model/agent/decide/observation';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { Catalogue } from '../../../lib/snapshots/catalogue';
import { createKeyring } from '../../../lib/snapshots/keyring';
import { member } from '../../model/examples';
import { until } from '../../sandbox';
import { LocalEtcd } from '../../support/local-etcd';
import { withBuckets } from '../../support/s3-bucket';
import { withClockAhead } from '../../support/wrong-clock';

const world = withBuckets();
let etcd: LocalEtcd;
let clusterId: string;

beforeAll(async () => {
  etcd = await LocalEtcd.start();
  const client = new EtcdClient(etcd.target);
  ({ clusterId } = await client.status().finally(() => client.close()));
});
afterAll(() => etcd.stop());

/** One member's taker, with one real etcd standing in for all three. By their turns the members go a-0, a-2, a-1. */
function agent(index: number, { owner = 'state', generation = {}, everySeconds = 1 } = {}) {
  const members = [0, 1, 2].map((each) => member(each));
  const self = { name: `a-${index}`, address: members[index]!.address, stateBucket: owner };
  const keyring = createKeyring({ ...clientConfig(), ...world.sandbox.clientConfig });
  const node = {
    self,
    keyring,
    s3: world.s3,
    log: { write() {} },
    volume: { dataDirectory: etcd.dataDirectory },
    etcd: { connect: () => new EtcdClient(etcd.target) },
  };
  const snapshots = { bucket: world.bucket.name, prefix: 'etcd/', everySeconds, encryption: [{ type: 'none' }] };
  const record = { members: [], generation: { number: 1, clusterId, ...generation } };
  const observation = {
    self,
    members,
    spec: { state: 'present', value: { members: [], snapshots } },
    record: { state: 'present', value: record },
    request: { state: 'absent' },
    disk: { note: { started: { acceptsClients: true } } },
  } as unknown as Observation;
  const taker = new SnapshotTaker(node as unknown as Node);
  return {
    error: () => taker.error,
    consider: () => taker.consider(observation),
    take: (pin?: string) => taker.take(situationOf(observation)!, { pin }),
  };
}

const list = (owner?: string) => new Catalogue(world.bucket, 'etcd/', owner).list();

test('when the member whose turn it is dies, the next follower steps in', async () => {
  const [first, ...rest] = [0, 1, 2].map((index) => agent(index, { everySeconds: 4 }));
  const newestIsBy = (name: string, agents: typeof rest) =>
    until(`a snapshot by ${name}`, async () => {
      for (const each of agents) each.consider();
      return (await list())[0]?.manifest.member === name;
    });
  await newestIsBy('a-0', [first!, ...rest]);
  // Its etcd still looks healthy to the others, which is the harder case.
  await newestIsBy('a-2', rest);
  expect((await list()).at(-1)!.manifest.member).toBe('a-0');
});

test('a failed turn is no longer reported once a snapshot has been taken', async () => {
  const { consider, take, error } = agent(0, { everySeconds: 1800 });
  const resume = world.sandbox.failRequests(() => true, { status: 403, code: 'AccessDenied' });
  await until('the turn to fail', () => (consider(), error()));
  resume();

  await take('before an upgrade');

  expect(error()).toBeUndefined();
});

test('snapshots go on when the clock is set back', async () => {
  const { consider } = agent(0);
  const untilMoreThan = (count: number) => until('a snapshot', async () => (consider(), (await list()).length > count));
  await withClockAhead(() => untilMoreThan(0));

  await untilMoreThan((await list()).length + 1);
});

test('snapshots asked for at once each get a name, and their pins', async () => {
  const { take } = agent(0);
  const taken = await Promise.all([take('before an upgrade'), take()]);
  expect(await list()).toMatchObject([
    { key: taken[1].key, pinned: false },
    { key: taken[0].key, pinned: true },
  ]);
});

test("a new stack follows an old one's later generation, and neither hides the other's snapshots", async () => {
  const old = await agent(0, { owner: 'old', generation: { number: 3 } }).take();
  const next = await agent(0).take();
  expect((await list()).map(({ key }) => key)).toEqual([next.key, old.key]);
  expect((await new Catalogue(world.bucket, 'etcd/', 'old').newest())!.key).toBe(old.key);
});

test("a stranger's etcd, or a replaced generation, is never published", async () => {
  await agent(0, { generation: { number: 2 } }).take();
  await expect(agent(0, { generation: { number: 2, clusterId: 'c0' } }).take()).rejects.toThrow('belongs to cluster');
  await expect(agent(1).take()).rejects.toThrow('which 2 has replaced');
  expect(await world.bucket.keys('')).toHaveLength(2);
});
