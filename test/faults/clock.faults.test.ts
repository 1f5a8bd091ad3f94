import { Duration } from 'aws-cdk-lib';
import { LARGEST_SKEW_SECONDS } from '../sandbox/front/signing-time';
import { STACK } from '../support/story';
import { FaultStory, isMember, MEMBERS, MOUNT_POINT } from './fault-story';

const story = new FaultStory({ snapshots: { every: Duration.seconds(20) } });

const AGENT = 'cdk-etcd-agent.service';
const OFF_SECONDS = 20 * 60;

/** Sets the agents' clocks while they run, and waits until AWS has refused one of their signatures. */
async function setClocks(members: string[], seconds: number): Promise<void> {
  const from = story.sandbox.calls.length;
  for (const member of members) await story.hostOf(member).skewClock(AGENT, seconds);
  await story.eventually('a refused signature', async () =>
    story.sandbox.calls
      .slice(from)
      .some((call) => isMember(call) && Math.abs(call.skewSeconds!) > LARGEST_SKEW_SECONDS),
  );
}

async function untilBackupsGoOn(): Promise<void> {
  await story.untilNewSnapshot();
  const soFar = story.witness.writes.at(-1)!.revision;
  await story.untilStatus('the change log', ({ lastLogged }) => lastLogged && lastLogged.revision > soFar);
}

story.fault('the agents restart with clocks that can be set', async () => {
  for (const member of MEMBERS) {
    await story.hostOf(member).skewClock(AGENT, 0);
    await story.inside(member, `systemctl restart ${AGENT}`);
    await story.untilLogged(member, /agent started[^]*"serving"/);
  }
});

for (const [direction, seconds] of [
  ['ahead', OFF_SECONDS],
  ['behind', -OFF_SECONDS],
] as const) {
  story.fault(`one clock is 20 minutes ${direction}, and that member boots, renews and joins again by it`, async () => {
    const [before] = await story.client.members();
    await setClocks(['a-0'], seconds);
    await story.inside('a-0', `systemctl stop ${AGENT} cdk-etcd-server; rm -r ${MOUNT_POINT}/{tls,data}`);

    await story.reboot(['a-0']);

    await story.untilHealed();
    const issued = (await story.logOf('a-0')).split('\n').findLast((line) => line.includes('issuing certificates'))!;
    expect(Math.abs(Date.parse(JSON.parse(issued).time) - Date.now() - seconds * 1000)).toBeLessThan(5 * 60_000);
    expect((await story.client.members())[0]!.id).not.toBe(before!.id);
    await setClocks(['a-0'], 0);
  });

  story.fault(`every clock jumps 20 minutes ${direction} and back, and backups go on`, async () => {
    const pids = await story.etcdPids();

    await setClocks(MEMBERS, seconds);

    await untilBackupsGoOn();
    await story.json('snapshot', 'save', STACK);
    await setClocks(MEMBERS, 0);
    await untilBackupsGoOn();
    expect(await story.etcdPids()).toEqual(pids);
  });
}
