import { EtcdClient } from '../../lib/etcd/client';
import { compareMembers } from '../../lib/etcd/compare-members';
import { examine } from '../../lib/etcd/examine';
import { until } from '../sandbox/until';
import { damage } from '../support/damage';
import { EtcdData } from '../support/etcd-data';
import { startLocalCluster } from '../support/local-cluster';

let cluster: Awaited<ReturnType<typeof startLocalCluster>>;
let voters: Map<string, EtcdClient>;
let data: EtcdData;

beforeAll(async () => {
  cluster = await startLocalCluster();
  voters = new Map(cluster.members.map(({ target }, index) => [`m${index}`, new EtcdClient(target)]));
  data = new EtcdData(...cluster.members);
});

afterAll(async () => {
  for (const client of [data, ...voters.values()]) client.close();
  await cluster.stop();
});

/** It returns once that member has compacted. An election can lose the call. */
async function compactAtHead(member = 'm0'): Promise<void> {
  await until('a compaction', async () => {
    await voters.get(member)!.compact(await data.put('precious', 'genuine-article'));
    return true;
  });
}

/** A comparison that an election cuts short gives none. */
async function verdict() {
  const [found] = await until('a comparison', async () => [await compareMembers(voters)]);
  return found;
}

async function restartLast(): Promise<void> {
  await cluster.members[2]!.restart();
  await until('it to serve', () => voters.get('m2')!.quorumRead());
}

test('an idle cluster that is compacted to its head is the same everywhere after one member restarts', async () => {
  await compactAtHead();
  await compactAtHead();
  await restartLast();

  expect(await verdict()).toBeUndefined();
  expect((await examine(cluster.members.map(({ target }) => target))).unchecked).toEqual([]);
});

test('no member is named while a client writes and compacts at the head without a pause', async () => {
  let isBusy = true;
  const busy = (async () => {
    while (isBusy) await compactAtHead();
  })();
  const outcomes = await Promise.allSettled([1, 2, 3, 4].map(() => compareMembers(voters)));
  isBusy = false;
  await busy;

  expect(outcomes.filter((outcome) => outcome.status === 'fulfilled' && outcome.value)).toEqual([]);
});

test('a damaged member of such an idle cluster is named, though it has cached the hash of sound data', async () => {
  await compactAtHead('m2');
  await until('the value to be in the file', () =>
    damage(cluster.members[2]!.dataDirectory, 'genuine-article', 'counterfeit-one'),
  );

  expect(await verdict()).toEqual({ memberIds: ['m2'] });
});
