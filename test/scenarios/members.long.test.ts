import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { InstanceType } from 'aws-cdk-lib/aws-ec2';
import { until } from '../sandbox';
import type { ProcessTier } from '../sandbox/tiers/process';
import { failureReasons } from '../support/deploy';
import { STACK, Story } from '../support/story';

// The oldest etcd that is supported.
const story = new Story({ etcd: '3.4' });

const members = (count: number) => ({ nodeGroups: [{ name: 'a', members: count }] });
const names = async () => (await (await story.etcd()).members()).map(({ name }) => name);

story.chapter('a growth that is rolled back after its gate leaves the one member, with every write', async () => {
  await story.deploy(members(1));
  await (await story.etcd()).put('greeting', 'hello');
  const writer = await story.startWriting();

  await story.deployAndFailAfterGate(members(3), 'forward');

  expect(await names()).toEqual(['a-0']);
  expect(await writer.lostKeys()).toEqual([]);
});

story.chapter('one member grows to three through learners, under writes', async () => {
  const writer = await story.startWriting();

  await story.deploy(members(3));

  expect(await names()).toEqual(['a-0', 'a-1', 'a-2']);
  expect(await writer.lostKeys()).toEqual([]);
  expect(story.machines()).toHaveLength(3);
});

story.chapter('a member that has lost its data rejoins under a new id, and starts no cluster of its own', async () => {
  const etcd = await story.etcd();
  const before = await etcd.members();
  const { instanceId, interfaceAddresses, volumeIds } = story.machineOf('a-1');
  const volume = (story.tier as ProcessTier).volumeDirectory(volumeIds[0]!);

  const resume = story.sandbox.failRequests(({ action }) => action === 'AttachVolume', {
    status: 503,
    code: 'Unavailable',
  });
  await story.sandbox.kill(instanceId);
  rmSync(join(volume, 'data'), { recursive: true });
  resume();

  await until(
    'the member to have the data again',
    async () => (await etcd.readAt(interfaceAddresses[0]!, 'greeting')) === 'hello',
  );
  await story.untilStatus('health', (status) => status.health === 'healthy' && status.waitingFor.length === 0);
  const after = await etcd.members();
  expect(after.map((member, index) => member.id === before[index]!.id)).toEqual([true, false, true]);
  expect(after.map((member) => member.isLearner)).toEqual([false, false, false]);
});

story.chapter('with S3 down, every machine reboots and the cluster serves', async () => {
  const resume = story.sandbox.failRequests(({ service }) => service === 's3', { status: 503, code: 'SlowDown' });

  await Promise.all(story.machines().map(({ instanceId }) => story.sandbox.reboot(instanceId)));

  const etcd = await story.etcd();
  await until('a write', () => etcd.put('outage', 'survived'));
  expect(await etcd.get('greeting')).toBe('hello');
  resume();
});

story.chapter('a missing record freezes changes, and never leads to a new cluster', async () => {
  const s3 = new S3Client(story.sandbox.clientConfig);
  const spec = story.sandbox.stack(STACK)!.resources.find(({ type }) => type === 'Custom::EtcdSpec')!;
  const record = { Bucket: spec.physicalId, Key: 'record.json' };
  const Body = await (await s3.send(new GetObjectCommand(record))).Body!.transformToString();
  const { instanceId, interfaceAddresses } = story.machineOf('a-2');

  await s3.send(new DeleteObjectCommand(record));
  await story.sandbox.kill(instanceId);

  const status = await story.untilStatus(
    'a replacement that serves',
    ({ members }) => members.every(({ state }) => state === 'serving') && members[2]!.instanceId !== instanceId,
  );
  expect(status.health).toBe('degraded');
  expect(status.waitingFor).toContain('a-2: waiting for the record, which is missing from the state bucket');
  expect(await (await story.etcd()).readAt(interfaceAddresses[0]!, 'outage')).toBe('survived');
  await s3.send(new PutObjectCommand({ ...record, Body }));
});

story.fullRunChapter('a roll is refused while a member is down, before any machine is touched', async () => {
  const resume = story.sandbox.failRequests(({ action }) => action === 'AttachVolume', {
    status: 400,
    code: 'VolumeInUse',
  });
  await story.sandbox.kill(story.machineOf('a-2').instanceId);
  await story.untilStatus('the reason', ({ waitingFor }) =>
    waitingFor.some((reason) => /^a-2: attaching vol-/.test(reason)),
  );
  const machines = story.machines().map(({ instanceId }) => instanceId);

  const edit = { nodeGroups: [{ name: 'a', instanceType: new InstanceType('m7i.large') }] };
  const foreseen = await story.cli('preflight', STACK, '--template', story.synthesize(edit));
  expect([foreseen.code, foreseen.stdout]).toEqual([1, expect.stringContaining('a-2: attaching vol-')]);

  const { code } = await story.tryDeploy(edit);

  expect(code).toBe(1);
  expect(failureReasons(story.sandbox, STACK)).toContainEqual(
    expect.stringMatching(/not healthy.*a-2: attaching vol-/),
  );
  expect(story.stackStatus()).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(story.machines().map(({ instanceId }) => instanceId)).toEqual(machines);
  resume();
  await story.untilStatus('health', (status) => status.health === 'healthy');
});

story.chapter('with one member dead for good, a new group takes over as the old ones leave', async () => {
  await story.takeOffline('a-0');
  const writer = await story.startWriting();

  await story.deploy({ nodeGroups: [{ name: 'b', members: 1 }], allowUnhealthyChanges: true });

  // Had the old machines gone first, there would be no quorum left to remove them, or to answer this.
  expect(await writer.lostKeys()).toEqual([]);
  expect(writer.acknowledged.length).toBeGreaterThan(100);
  expect(await names()).toEqual(['b-0']);
  expect(await (await story.etcd()).get('greeting')).toBe('hello');
  expect(story.machines()).toHaveLength(1);
});
