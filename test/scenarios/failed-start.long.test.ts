import { MachineImage } from 'aws-cdk-lib/aws-ec2';
import { REGION, until } from '../sandbox';
import { neverStarting } from '../support/bad-releases';
import { failureReasons } from '../support/deploy';
import { BROKEN_IMAGES } from '../support/member-tier';
import { STACK, Story } from '../support/story';

const story = new Story();

const onImage = (imageId: string) => ({
  nodeGroups: [{ name: 'a', machineImage: MachineImage.genericLinux({ [REGION]: imageId }) }],
});

story.chapter('an etcd that cannot start fails the first deploy, in its own words', async () => {
  const version = await story.publish(neverStarting(story.sandbox.directory, 'cannot allocate memory'));

  const { code, output } = await story.tryDeploy({ version });

  expect(code).toBe(1);
  const reason = /a-\d: etcd exits: cannot allocate memory/;
  expect(failureReasons(story.sandbox, STACK)).toContainEqual(expect.stringMatching(reason));
  expect(output).toMatch(reason);
  expect(story.stackStatus()).toBe('ROLLBACK_COMPLETE');
  expect(story.machines()).toEqual([]);
  expect((await story.cli('status', STACK)).stderr).toMatch(reason);
});

story.chapter('a retry with a good release succeeds', async () => {
  await story.deploy();

  expect(await (await story.etcd()).members()).toHaveLength(3);
});

story.chapter('a roll onto an image that cannot mount the volume stops at the first member, and says why', async () => {
  const writer = await story.startWriting();

  expect((await story.tryDeploy(onImage(BROKEN_IMAGES.cannotMount))).code).toBe(1);

  expect(failureReasons(story.sandbox, STACK)).toContainEqual(expect.stringMatching(/a-0: mount.*unknown filesystem/));
  expect(story.stackStatus()).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect((await story.status()).deploy?.failure).toMatch(/a-0: mount/);
  expect(story.sandbox.instances().filter(({ imageId }) => imageId === BROKEN_IMAGES.cannotMount)).toHaveLength(1);
  expect(await writer.lostKeys()).toEqual([]);
});

story.chapter('a machine that never boots is named by the watchdog, before its group times out', async () => {
  const deploying = story.tryDeploy(onImage(BROKEN_IMAGES.neverBoots));
  await until('the dead machine', () => story.machines().some(({ imageId }) => imageId === BROKEN_IMAGES.neverBoots));

  const beats = () =>
    story.sandbox.calls.filter(({ method, path }) => method === 'PUT' && path.includes('/heartbeat.json'));
  await story.untilStatus('the others to miss it', (status) => status.members[0]!.state === 'unreachable');
  let minutes = 0;
  for (; story.stackStatus() === 'UPDATE_IN_PROGRESS'; minutes++) {
    // The members beat in real time, and the last of these minutes must not look silent.
    const seen = beats().length;
    if (minutes === 0 || minutes >= 8)
      await until('a heartbeat', () => beats().length > seen + 1 || story.stackStatus() !== 'UPDATE_IN_PROGRESS');
    await story.sandbox.clock.advance(60_000);
  }

  expect((await deploying).code).toBe(1);
  expect(minutes).toBeLessThanOrEqual(12);
  expect(failureReasons(story.sandbox, STACK)).toContainEqual(
    expect.stringMatching(/stalled: a-0: no report from its new machine/),
  );
  expect(story.stackStatus()).toBe('UPDATE_ROLLBACK_COMPLETE');
});

story.chapter('a retry with a good image succeeds', async () => {
  await story.deploy(onImage('ami-0123456789abcdef0'));

  expect(story.machines()).toMatchObject(Array(3).fill({ imageId: 'ami-0123456789abcdef0' }));
  expect((await story.status()).health).toBe('healthy');
});
