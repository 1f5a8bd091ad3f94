import { EtcdClient } from '../../../lib/etcd/client';
import { Catalogue } from '../../../lib/snapshots/catalogue';
import { until } from '../../sandbox';
import { BackupAgent } from '../../support/backup-agent';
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

/** One member, with one real etcd standing in for all three. By their turns the members go a-0, a-2, a-1. */
function agent(index: number, options = {}) {
  const member = new BackupAgent(world, { etcd, clusterId, index, everySeconds: 1, ...options });
  member.chores.kinds = ['findSnapshot', 'snapshot'];
  return { consider: () => member.chores.take(member.observe(0)), take: (pin?: string) => member.snapshot(pin) };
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

test('snapshots go on when the clock is set back', async () => {
  const { consider } = agent(0);
  const untilMoreThan = (count: number) => until('a snapshot', async () => (consider(), (await list()).length > count));
  await withClockAhead(() => untilMoreThan(0));

  await untilMoreThan((await list()).length + 1);
});

test('snapshots of one revision each get a name, and their pins', async () => {
  const { take } = agent(0);
  const taken = [await take('before an upgrade'), await take()] as const;
  expect(await list()).toMatchObject([
    { key: taken[1].key, pinned: false },
    { key: taken[0].key, pinned: true },
  ]);
});

test("a new stack follows an old one's later generation, and neither hides the other's snapshots", async () => {
  const old = await agent(0, { owner: 'old', generation: 3 }).take();
  const next = await agent(0).take();
  expect((await list()).map(({ key }) => key)).toEqual([next.key, old.key]);
  expect((await new Catalogue(world.bucket, 'etcd/', 'old').newest())!.key).toBe(old.key);
});

test("a stranger's etcd, or a replaced generation, is never published", async () => {
  await agent(0, { generation: 2 }).take();
  await expect(agent(0, { generation: 2, clusterId: 'c0' }).take()).rejects.toThrow('belongs to cluster');
  await expect(agent(1).take()).rejects.toThrow('which 2 has replaced');
  expect(await world.bucket.keys('')).toHaveLength(2);
});
