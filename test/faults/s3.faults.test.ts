import { Duration } from 'aws-cdk-lib';
import type { Call } from '../sandbox';
import { allBut, FaultStory, MEMBERS } from './fault-story';

const story = new FaultStory({ snapshots: { every: Duration.seconds(20) } });

const isS3 = ({ service }: Call) => service === 's3';
const DOWN = { status: 503, code: 'ServiceUnavailable' };
const THROTTLED = { status: 503, code: 'SlowDown' };
const DENIED = { status: 403, code: 'AccessDenied' };

const bootIds = () => Promise.all(MEMBERS.map((member) => story.inside(member, 'cat /proc/sys/kernel/random/boot_id')));

async function rebootAllAndServe(): Promise<void> {
  const before = await bootIds();
  await story.reboot(MEMBERS);
  await story.untilWritesThrough(MEMBERS);
  expect((await bootIds()).filter((id) => before.includes(id))).toEqual([]);
}

for (const fault of [DOWN, THROTTLED, DENIED]) {
  story.fault(`S3 answers every request with ${fault.status} ${fault.code}`, async () => {
    const pids = await story.etcdPids();
    const resume = story.failMembers(isS3, fault);

    for (const member of MEMBERS) await story.untilLogged(member, 'cannot be read');
    await story.eventually('a snapshot to fail', async () =>
      (await Promise.all(MEMBERS.map((member) => story.logOf(member)))).join().includes('cannot list the snapshots'),
    );
    await story.untilWritesThrough(MEMBERS);
    const missed = story.witness.writes.at(-1)!.revision;
    resume();

    await story.untilStatus('the bucket to catch up', ({ lastLogged }) => lastLogged && lastLogged.revision > missed);
    await story.untilNewSnapshot();
    expect(await story.etcdPids()).toEqual(pids);
  });
}

story.fault('S3 throttles every other request, while a member joins again', async () => {
  const before = await story.client.members();
  const resume = story.failMembers((call) => isS3(call) && Math.random() < 0.5, THROTTLED);

  await story.deleteDataDirectories(['a-0']);

  await story.untilWritesThrough(MEMBERS);
  resume();
  expect((await story.client.members())[0]!.id).not.toBe(before[0]!.id);
});

story.fault('a machine loses power while S3 is down', async () => {
  const resume = story.failMembers(isS3, DOWN);

  await story.cutPower(['a-1']);

  await story.eventually('its user data to fail', async () => (await story.hostOf('a-1').log()).includes('503'));
  await story.untilWritesThrough(allBut('a-1'));
  resume();
});

story.fault('all machines reboot while S3 is down', async () => {
  const resume = story.failMembers(isS3, DOWN);

  await rebootAllAndServe();

  resume();
});

story.fault('all machines reboot while no AWS service answers at all', async () => {
  const partition = await story.tier.partition([story.flowToAws(MEMBERS)]);

  await rebootAllAndServe();

  await story.heal(partition);
});
