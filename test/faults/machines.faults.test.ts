import { EC2 } from '@aws-sdk/client-ec2';
import { allBut, FaultStory, MEMBERS } from './fault-story';

const story = new FaultStory();

const fileSystemOf = (member: string) => story.inside(member, 'blkid -p -o value -s UUID /dev/disk/by-id/nvme-Amazon*');

/** Cuts their power, and requires that new machines carry on with the same file systems and member ids. */
async function replaceMachines(victims: string[], meanwhile: (cutAtMs: number) => Promise<void>): Promise<void> {
  const machinesOf = () => victims.map((member) => story.machineOf(member).instanceId);
  const identities = async () => [await story.client.members(), ...(await Promise.all(victims.map(fileSystemOf)))];
  const [machines, before] = [machinesOf(), await identities()];
  const releases = victims.map((member) => story.sandbox.delayDetachment(story.volumeOf(member)));

  await story.cutPower(victims);

  await meanwhile(performance.now());
  for (const release of releases) release();
  await story.untilWritesThrough(MEMBERS);
  expect(machinesOf().filter((instanceId) => machines.includes(instanceId))).toEqual([]);
  expect(await identities()).toEqual(before);
}

const othersServeWithout = (victim: string) => async (cutAtMs: number) => {
  await story.untilWritesThrough(allBut(victim));
  expect(story.acknowledgedSince(cutAtMs, [victim])).toBe(0);
};

const nobodyServesWithout = (victims: string[]) => async (cutAtMs: number) => {
  for (const victim of victims) await story.untilLogged(victim, 'held by');
  expect(story.acknowledgedSince(cutAtMs)).toBe(0);
};

story.fault('the leader loses power', async () => {
  const [leader] = await story.ranks();
  await replaceMachines([leader], othersServeWithout(leader));
});

story.fault('a follower loses power', async () => {
  const [, follower] = await story.ranks();
  await replaceMachines([follower], othersServeWithout(follower));
});

story.fault('a majority loses power', async () => {
  const majority = (await story.ranks()).slice(0, 2);
  await replaceMachines(majority, nobodyServesWithout(majority));
});

story.fault('all lose power', () => replaceMachines(MEMBERS, nobodyServesWithout(MEMBERS)));

for (const [what, heldOf] of [
  ['volume', (member: string) => story.volumeOf(member)],
  ['interface', (member: string) => story.addressOf(member)],
] as const) {
  story.fault(`the old machine still holds the ${what}`, async () => {
    const { instanceId } = story.machineOf('a-1');
    const release = story.sandbox.delayDetachment(heldOf('a-1'));

    await story.cutPower(['a-1']);

    const named = what === 'volume' ? story.volumeOf('a-1') : 'eni-[0-9a-f]+';
    await story.untilStatus('the holder to be named', ({ waitingFor }) =>
      waitingFor.join('\n').match(`a-1: attaching ${named}: held by ${instanceId}`),
    );
    await story.untilRounds(3);
    await story.untilWritesThrough(allBut('a-1'));
    expect(await story.etcdPids(['a-1'])).toEqual(['0']);
    expect(await story.inside('a-1', 'find /var/lib -path "/var/lib/cdk-etcd/*"')).toBe('');
    release();
  });
}

story.fault('the old machine hangs as it shuts down, with its etcd still serving', async () => {
  const old = story.machineOf('a-2');
  const host = story.hostOf('a-2');
  // Units stop in the reverse of their order, so this one holds up etcd and the agent.
  const stop = "ExecStop=/bin/sh -c 'until [ -e /run/let-go ]; do sleep 0.2; done'";
  const order = 'After=cdk-etcd-server.service cdk-etcd-agent.service';
  const unit = [order, 'TimeoutStopSec=infinity', stop].map((property) => `--property=${property}`);
  expect(await host.exec(['systemd-run', '--remain-after-exit', ...unit, 'true'])).toMatchObject({ code: 0 });

  await new EC2(story.sandbox.clientConfig).terminateInstances({ InstanceIds: [old.instanceId] });

  await story.untilLogged('a-2', `held by ${old.instanceId}`);
  await story.untilWritesThrough(MEMBERS);
  expect(await story.etcdPids(['a-2'])).toEqual(['0']);
  await host.exec(['touch', '/run/let-go']);
  await story.untilLogged('a-2', '"serving"');
});
