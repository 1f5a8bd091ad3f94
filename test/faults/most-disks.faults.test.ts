import { STACK } from '../support/story';
import { FaultStory, MEMBERS } from './fault-story';

const story = new FaultStory();

const BLANK = 'reads as blank but has held data';

/** Returns how many acknowledged writes the recovery lost, having required that they are those that the survivor lacked. */
async function recoverFrom(survivor: string, lost: string[], afterCut = async () => {}): Promise<number> {
  await story.cutPowerAndWipe(lost);
  await afterCut();
  const cutAtMs = performance.now();
  await story.expectWaiting(lost, BLANK);
  await story.untilStatus('the outage', ({ health }) => health === 'unavailable');
  const { clusterId, revision } = await story.viewAt(survivor);
  expect(story.acknowledgedSince(cutAtMs)).toBe(0);

  const result = await story.json('recover', STACK, '--yes');

  expect(result).toMatchObject({ source: `the disk of ${survivor}`, restoredRevision: revision, complete: true });
  return story.writeOff(clusterId, revision);
}

story.fault('both followers lose power and their disks: recover loses nothing', async () => {
  const [leader, ...followers] = await story.ranks();

  expect(await recoverFrom(leader, followers)).toBe(0);
});

story.fault('a majority loses power and its disks: recover loses what the survivor had not heard of', async () => {
  const [leader, follower, survivor] = await story.ranks();
  const partition = await story.tier.partition(story.flowsAround([survivor]));
  await story.untilWritesThrough([leader, follower], 20);

  const lost = await recoverFrom(survivor, [leader, follower], () => story.heal(partition));

  expect(lost).toBeGreaterThanOrEqual(40);
});

story.fault('every data directory is deleted: restore loses what came after the snapshot', async () => {
  const { clusterId } = await story.viewAt('a-0');
  const { location, revision } = await story.json('snapshot', 'save', STACK);
  await story.untilWritesThrough(MEMBERS);

  await story.deleteDataDirectories(MEMBERS);

  await story.expectWaiting(MEMBERS, 'waiting for a quorum of the cluster to join');
  await story.untilStatus('the outage', ({ health }) => health === 'unavailable');
  expect((await story.cli('recover', STACK, '--yes')).stderr).toContain('Use cdk-etcd restore');
  const result = await story.json('restore', STACK, '--snapshot', location, '--yes');
  expect(result.restoredRevision).toBeGreaterThanOrEqual(revision);
  expect(story.writeOff(clusterId, result.restoredRevision)).toBeGreaterThan(0);
});

story.fault('all lose power and their disks: restore loses what the change log had not shipped', async () => {
  const { clusterId, revision: soFar } = await story.viewAt('a-0');
  await story.untilStatus('the change log', ({ lastLogged }) => lastLogged && lastLogged.revision > soFar);

  await story.cutPowerAndWipe(MEMBERS);

  await story.untilReported(MEMBERS, BLANK);
  await story.expectWaiting(MEMBERS, BLANK);
  const { revision } = (await story.status()).lastLogged!;
  const restore = ['restore', STACK, '--revision', `${revision}`, '--yes'];
  expect((await story.cli(...restore)).stderr).toContain('cdk-etcd member replace');
  const replaced = await story.cli('member', 'replace', STACK, 'a-0', '--yes');
  expect(replaced.stdout).toContain('a-0 has no data, and no quorum to join');
  await story.expectWaiting(['a-0'], 'waiting for a quorum of the cluster to join');
  const unshipped = story.witness.writes.filter((write) => write.revision > revision).map((write) => write.answeredMs);

  expect(await story.json(...restore)).toMatchObject({ restoredRevision: revision, complete: true });

  story.writeOff(clusterId, revision);
  // The default of `changeLog.maxDelay`.
  expect(Math.max(...unshipped) - Math.min(...unshipped)).toBeLessThan(10_000);
});
