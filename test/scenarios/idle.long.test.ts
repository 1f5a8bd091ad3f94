import { readFileSync } from 'node:fs';
import { Duration } from 'aws-cdk-lib';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { STACK, Story } from '../support/story';
import { on, runningVersions, three } from '../support/upgrades';

// Nothing writes to this cluster after its first key.
const story = new Story();
const upkeep = { compareEvery: Duration.minutes(1) };

function processesOf(member: string): number[] {
  const supervisor = readFileSync(
    story.onVolume(member, '../..', story.machineOf(member).instanceId, 'etcd.pid'),
    'utf8',
  );
  const etcd = readFileSync(`/proc/${supervisor}/task/${supervisor}/children`, 'utf8');
  return [story.agentPid(member), Number.parseInt(etcd)];
}

story.chapter(
  'an idle cluster that is compacted to its head takes a reboot and an upgrade, and keeps its members',
  async () => {
    await story.deploy(on(await story.publish(await ensureEarlierPatch()), { upkeep }));
    const etcd = await story.etcd();
    await etcd.etcdctl(['compact', String(await etcd.put('only', 'key')), '--physical']);
    const members = await etcd.members();

    await story.sandbox.reboot(story.machineOf('a-1').instanceId);
    await story.untilHealthy();
    await story.deploy(on(story.version, { upkeep }));

    expect(await runningVersions(etcd)).toEqual(three(story.build.version));
    expect(await story.untilHealthy()).toMatchObject({ revision: 2, lastFailure: null });
    expect(await etcd.members()).toEqual(members);
  },
);

story.chapter('a snapshot that a frozen agent was asked for is taken by another member', async () => {
  const { members } = await story.untilHealthy();
  const agent = story.agentPid(members.find(({ role }) => role === 'follower')!.name);
  process.kill(agent, 'SIGSTOP');

  const { code, stderr } = await story.cli('snapshot', 'save', STACK).finally(() => process.kill(agent, 'SIGCONT'));

  expect([code, stderr]).toEqual([0, expect.stringContaining('so another member is asked')]);
  await story.untilHealthy();
});

story.chapter('a frozen majority is unavailable while its last reports are still fresh', async () => {
  const frozen = ['a-1', 'a-2'].flatMap(processesOf);

  for (const pid of frozen) process.kill(pid, 'SIGSTOP');
  const { members } = await story
    .untilStatus('the outage', ({ health }) => health === 'unavailable')
    .finally(() => frozen.forEach((pid) => process.kill(pid, 'SIGCONT')));

  expect(members.map(({ instanceId }) => instanceId)).toEqual(three(expect.any(String)));
  await story.untilHealthy();
});
