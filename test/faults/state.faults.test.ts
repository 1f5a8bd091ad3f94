import { S3 } from '@aws-sdk/client-s3';
import { Duration } from 'aws-cdk-lib';
import { RESOURCE_TYPES, STATE_KEYS } from '../../lib/model/layout';
import { STACK } from '../support/story';
import { FaultStory, MEMBERS } from './fault-story';

const story = new FaultStory({ snapshots: { every: Duration.seconds(20) } });

const MISSING = 'which is missing from the state bucket';

const s3 = () => new S3(story.sandbox.clientConfig);
const stateBucket = () => ({
  Bucket: story.sandbox.stack(STACK)!.resources.find(({ type }) => type === RESOURCE_TYPES.spec)!.physicalId,
});
const keys = async () => (await s3().listObjectsV2(stateBucket())).Contents?.map(({ Key }) => Key!) ?? [];

/** As `aws s3 rm --recursive` does. The function that it returns puts the last versions back. */
async function deleteState(): Promise<() => Promise<void>> {
  const Objects = (await keys()).map((Key) => ({ Key }));
  expect(Objects).toEqual(expect.arrayContaining([{ Key: STATE_KEYS.spec }, { Key: STATE_KEYS.record }]));
  const { Deleted = [] } = await s3().deleteObjects({ ...stateBucket(), Delete: { Objects } });
  return async () => {
    for (const { Key, DeleteMarkerVersionId: VersionId } of Deleted) {
      await s3().deleteObject({ ...stateBucket(), Key, VersionId });
    }
  };
}

async function untilSnapshotLogged(): Promise<string> {
  const soFar = story.witness.writes.at(-1)!.revision;
  return story.eventually('a new snapshot', async () => {
    const lines = (await Promise.all(MEMBERS.map((member) => story.logOf(member)))).join('\n').split('\n');
    const saved = lines.filter((line) => line.includes('saved a snapshot')).map((line) => JSON.parse(line));
    return saved.find(({ revision }) => revision > soFar)?.location as string;
  });
}

story.fault('the state objects are deleted, all agents restart, and all machines reboot', async () => {
  const [pids, members] = [await story.etcdPids(), await story.client.members()];
  const putBack = await deleteState();

  await Promise.all(MEMBERS.map((member) => story.inside(member, 'systemctl restart cdk-etcd-agent')));

  for (const member of MEMBERS) await story.untilLogged(member, new RegExp(`agent started[^]*${MISSING}`));
  await untilSnapshotLogged();
  expect(await story.etcdPids()).toEqual(pids);
  await story.reboot(MEMBERS);
  await story.untilWritesThrough(MEMBERS);
  expect(await story.client.members()).toEqual(members);
  expect((await story.cli('status', STACK)).stderr).toContain('Restore the last version of spec.json');
  expect(await keys()).not.toContain(STATE_KEYS.record);
  await putBack();
});

story.fault('the record alone is deleted, and status says so', async () => {
  const record = { ...stateBucket(), Key: STATE_KEYS.record };

  const { VersionId } = await s3().deleteObject(record);

  await story.untilReported(MEMBERS, MISSING);
  await story.untilWritesThrough(MEMBERS);
  await s3().deleteObject({ ...record, VersionId });
});

story.fault('the state objects are deleted, and every disk is blank', async () => {
  const { clusterId } = await story.viewAt('a-0');
  const putBack = await deleteState();
  const location = await untilSnapshotLogged();
  await story.untilWritesThrough(MEMBERS);

  await story.cutPowerAndWipe(MEMBERS);

  await story.expectWaiting(MEMBERS, MISSING);
  for (const [status, code] of [
    [403, 'AccessDenied'],
    [503, 'SlowDown'],
  ] as const) {
    const resume = story.failMembers(({ service }) => service === 's3', { status, code });
    await story.untilRounds(6);
    await story.expectWaiting(MEMBERS, 'cannot be read');
    resume();
  }
  // A deploy writes the spec again, and must not write a first record.
  await story.deploy({ snapshots: { every: Duration.seconds(30) } });
  await story.expectWaiting(MEMBERS, `the record, ${MISSING}`);
  for (const member of MEMBERS) expect(await story.logOf(member)).not.toContain('formatting');

  await putBack();
  await story.untilReported(MEMBERS, 'reads as blank but has held data');
  await story.cli('member', 'replace', STACK, 'a-0', '--yes');
  const { restoredRevision } = await story.json('restore', STACK, '--snapshot', location, '--yes');
  expect(story.writeOff(clusterId, restoredRevision)).toBeGreaterThan(0);
});
