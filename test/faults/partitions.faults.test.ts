import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import type { Flow } from '../sandbox/tiers/host';
import { STACK } from '../support/story';
import { allBut, FaultStory, MEMBERS, MOUNT_POINT, PATIENCE_MS } from './fault-story';
import { signsOfSplit } from './history';

const story = new FaultStory();

/** No agent may take a partition for a reason to restart etcd, or to change its members. */
async function whilePartitioned(flows: Flow[], meanwhile: (cutAtMs: number) => Promise<void>): Promise<void> {
  const untouched = async () => [await story.client.members(), await story.etcdPids()];
  const before = await untouched();
  const partition = await story.tier.partition(flows);

  await meanwhile(performance.now());

  await story.untilRounds(3);
  await story.heal(partition);
  await story.untilWritesThrough(MEMBERS);
  expect(await untouched()).toEqual(before);
}

const isDeposed = (leader: string) => async (cutAtMs: number) => {
  await story.untilWritesThrough(allBut(leader));
  await story.untilStatus('the loss', ({ health, leader: now }) => health === 'degraded' && now && now !== leader);
  expect(story.acknowledgedSince(cutAtMs, [leader])).toBe(0);
};

story.fault('the leader is cut off from its peers', async () => {
  const [leader] = await story.ranks();
  await whilePartitioned(story.flowsAround([leader]), isDeposed(leader));
});

story.fault('the leader is heard, and hears nothing', async () => {
  const [leader] = await story.ranks();
  await whilePartitioned(story.flowsAround([leader]).slice(1), isDeposed(leader));
});

story.fault('the leader can connect to its peers, and they cannot connect to it', async () => {
  const [leader, ...followers] = await story.ranks();
  const ports = [PORTS.peer, PORTS.agent];

  await whilePartitioned([{ from: story.addressesOf(followers), to: story.addressesOf([leader]), ports }], async () => {
    await story.untilStatus('a complaint', ({ health }) => health !== 'healthy');
    await story.untilWritesThrough(followers);
  });
});

story.fault('the leader and one follower lose each other, and the third member reaches both', async () => {
  const [leader, follower, third] = await story.ranks();
  const [near, far] = [story.addressesOf([leader]), story.addressesOf([follower])];
  const flows = [
    { from: near, to: far },
    { from: far, to: near },
  ];

  await whilePartitioned(flows, async () => {
    await story.untilStatus('a complaint', ({ health }) => health === 'degraded');
    await story.untilWritesThrough([third]);
  });
});

story.fault('a member with no data cannot reach its peers', async () => {
  const partition = await story.tier.partition(story.flowsAround(['a-1']));

  await story.deleteDataDirectories(['a-1']);

  await story.expectWaiting(['a-1'], 'waiting for a quorum of the cluster to join');
  await story.heal(partition);
});

story.fault('a member is cut off from AWS alone, then from its peers too, and misses a restore', async () => {
  const [leader, ...followers] = await story.ranks();
  const [{ clusterId }, pids] = [await story.viewAt(leader), await story.etcdPids()];
  const fromAws = await story.tier.partition([story.flowToAws([leader])]);

  await story.untilLogged(leader, 'cannot be read');
  await story.untilStatus('its silence', ({ waitingFor }) => waitingFor.join().includes(`${leader}: no report`));
  await story.untilWritesThrough(MEMBERS);
  expect(await story.etcdPids()).toEqual(pids);

  const { location } = await story.json('snapshot', 'save', STACK);
  const fromPeers = await story.tier.partition(story.flowsAround([leader]));
  await story.untilWritesThrough(followers);
  const { code, stdout } = await story.cli('restore', STACK, '--snapshot', location, '--yes', '--json');

  const result = JSON.parse(stdout);
  expect([code, result]).toMatchObject([1, { missing: [{ name: leader }] }]);
  expect(story.writeOff(clusterId, result.restoredRevision)).toBeGreaterThan(0);
  await story.untilWritesThrough(followers);
  // Nothing can tell it yet. It still answers what needs no quorum, and the standing check must notice that.
  const staleRead = ['get', 'any', '--consistency=s', '--write-out=fields'];
  expect(await story.client.etcdctl(staleRead, [story.addressOf(leader)])).toContain(`${BigInt(`0x${clusterId}`)}`);
  await expect(story.client.etcdctl(['get', 'any'], [story.addressOf(leader)])).rejects.toThrow();
  expect(signsOfSplit(story.witness)).toEqual([expect.stringContaining(`served cluster ${clusterId} after`)]);
  story.allowStaleAnswers(leader, clusterId);

  await story.heal(fromPeers);
  await story.untilLogged(leader, /stopping etcd: .* serves another cluster/);
  await story.heal(fromAws);
});

story.chapter('a split that is made by hand does not get past the checks', async () => {
  await story.tier.partition(story.flowsAround(['a-2']));
  const unit = '/run/systemd/system/cdk-etcd-server.service';
  await story.inside('a-2', 'systemctl stop cdk-etcd-agent');
  await story.inside('a-2', `sed -i 's|"--data-dir=${MOUNT_POINT}|--force-new-cluster &|' ${unit}`);

  await story.inside('a-2', 'systemctl daemon-reload; systemctl restart cdk-etcd-server');

  await story.untilWritesThrough(MEMBERS);
  await until('a revision to be given twice', () => signsOfSplit(story.witness).join().includes('both'), PATIENCE_MS);
  expect(signsOfSplit(story.witness)).toContainEqual(expect.stringContaining('had been acknowledged'));
  for (const member of MEMBERS) {
    const lost = await story.witness.lostAt(story.addressOf(member));
    expect(lost.map(({ address }) => address)).toContain(story.addressOf(member === 'a-2' ? 'a-0' : 'a-2'));
    expect(lost.at(-1)!.clusterId).toBe(story.witness.writes.at(-1)!.clusterId);
  }
});
