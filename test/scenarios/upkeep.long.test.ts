import { mkdirSync, readdirSync } from 'node:fs';
import { Duration, Size } from 'aws-cdk-lib';
import { EtcdClient } from '../../lib/etcd/client';
import { isBelowQuota } from '../../lib/model/upkeep/space';
import { until } from '../sandbox';
import { damage } from '../support/damage';
import { EtcdData } from '../support/etcd-data';
import { MEMBERS, Story } from '../support/story';

const story = new Story();
const QUOTA = Size.mebibytes(16);
// As for Kubernetes, which cannot compact a full database.
const upkeep = { autoCompaction: false, compareEvery: Duration.minutes(1), keepSetAside: 2 };

let written = 0;

/** Writes that many values of 100 kB. */
async function write(prefix: string, count: number): Promise<void> {
  const { pems, dnsName } = await story.etcd();
  const url = `https://${story.machineOf('a-0').interfaceAddresses[0]}:2379`;
  const data = new EtcdData({ target: { url, tls: { ...pems, serverName: dnsName } } });
  try {
    for (let left = count; left > 0; left--) await data.put(prefix + written++, 'x'.repeat(100_000));
  } finally {
    data.close();
  }
}

/** More than once, if the members win a little room back. */
async function fill(prefix: string): Promise<void> {
  await until(
    'the warning',
    async () => {
      await expect(write(prefix, 1000)).rejects.toThrow('database space exceeded');
      const { health, waitingFor } = await story.status();
      return health === 'unavailable' && waitingFor.join().includes('the database is full');
    },
    120_000,
  );
}

/** By etcd's own word, since reports lag. The files differ in size, and one that has room need not be defragmented. */
async function fullMembers(): Promise<{ name: string; isLeader: boolean }[]> {
  const { pems, dnsName } = await story.etcd();
  const statuses = MEMBERS.map(async (name) => {
    const url = `https://${story.machineOf(name).interfaceAddresses[0]}:2379`;
    const client = new EtcdClient({ url, tls: { ...pems, serverName: dnsName } });
    return { name, ...(await client.status(30_000).finally(() => client.close())) };
  });
  return (await Promise.all(statuses)).filter((status) => !isBelowQuota(status, QUOTA.toBytes()));
}

async function untilWritable(): Promise<void> {
  await until('room for 2 MB', () => write('resumed/', 20).then(() => true), 240_000);
}

story.chapter('a cluster with a small quota', () => story.deploy({ quota: QUOTA, upkeep }));

story.chapter('a full database takes writes again once keys are deleted, and nothing restarts', async () => {
  const etcd = await story.etcd();
  await etcd.put('precious', 'genuine-article');
  await story.untilHealthy();
  let full: Awaited<ReturnType<typeof fullMembers>> = [];

  const steps = await story.stepsDuring(async () => {
    await expect(write('junk/', 1000)).rejects.toThrow('database space exceeded');
    full = await fullMembers();
    await fill('junk/');
    await etcd.etcdctl(['del', 'junk/', '--prefix']);
    await untilWritable();
  });

  const turnOf = ({ name }: { name: string }) => steps.indexOf(`${name} recording the claim to defragment`);
  const leaderTurn = Math.min(...full.filter(({ isLeader }) => isLeader).map(turnOf));
  expect(full).not.toEqual([]);
  expect(full.filter((member) => turnOf(member) < 0 || turnOf(member) > leaderTurn)).toEqual([]);
  expect(steps.filter((step) => /stopping|starting|removing/.test(step))).toEqual([]);
  expect(await etcd.get('precious')).toBe('genuine-article');
});

story.chapter('a database that is full of live keys takes writes again once a deploy raises the quota', async () => {
  await fill('wanted/');

  await story.deploy({ quota: Size.mebibytes(64), upkeep });

  await untilWritable();
  await story.untilHealthy();
});

story.chapter("a leader whose data has diverged is taken out and joins anew, with the majority's", async () => {
  const [etcd, writer] = [await story.etcd(), await story.startWriting()];
  const victim = (await story.untilHealthy()).leader!;
  const readThere = () => etcd.readAt(story.machineOf(victim).interfaceAddresses[0]!, 'precious');
  const earlier = ['2020-01-01T00:00:00.000Z', '2021-01-01T00:00:00.000Z', 'kept-by-an-operator'];
  for (const name of earlier) mkdirSync(story.onVolume(victim, 'set-aside', name), { recursive: true });

  expect(damage(story.onVolume(victim, 'data'), 'genuine-article', 'counterfeit-one')).toBe(true);
  expect(await readThere()).toBe('counterfeit-one');

  const finding = `the data of ${victim} differs from the majority's`;
  await story.untilStatus('the finding', ({ waitingFor }) => waitingFor.join().includes(finding));
  await until('the true value', async () => (await readThere()) === 'genuine-article', 120_000);
  await story.untilStatus('three voters', ({ health }) => health === 'healthy');
  expect(await writer.lostKeys()).toEqual([]);

  const setAside = () => readdirSync(story.onVolume(victim, 'set-aside')).sort();
  await until('the oldest directory to go', () => !setAside().includes(earlier[0]!));
  expect(setAside()).toEqual([earlier[1], expect.stringMatching(/Z$/), earlier[2]]);
});
