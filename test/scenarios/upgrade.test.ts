import { Duration } from 'aws-cdk-lib';
import { MachineImage } from 'aws-cdk-lib/aws-ec2';
import type { EtcdVersion } from '../../lib';
import { REGION } from '../sandbox';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { crashingAfter, neverStarting } from '../support/bad-releases';
import { failureReasons } from '../support/deploy';
import type { EtcdAccess } from '../support/etcd-access';
import { LONG_RUN } from '../support/long-run';
import { STACK, Story } from '../support/story';
import { dataDirectories, on, runningVersions, three } from '../support/upgrades';

const story = new Story({ etcd: '3.4' });

let etcd: EtcdAccess;
let builds: { earlier: EtcdBuild; later: EtcdBuild };
let versions: { earlier: EtcdVersion; later: EtcdVersion };

const lastFailure = () => failureReasons(story.sandbox, STACK).at(-1);
const machineIds = () => story.machines().map(({ instanceId }) => instanceId);
const running = () => runningVersions(etcd);

story.chapter('a cluster starts on 3.4', async () => {
  builds = { earlier: await ensureEarlierPatch(), later: (await ensureTools()).etcd['3.5'] };
  versions = { earlier: await story.publish(builds.earlier), later: await story.publish(builds.later) };
  await story.deploy(on(story.version));
  etcd = await story.etcd();

  expect(await running()).toEqual(three(story.build.version));
});

story.longChapter('with auth on, an upgrade from 3.4 is refused before any member stops', async () => {
  for (const command of ['user add root:secret', 'user grant-role root root', 'auth enable']) {
    await etcd.etcdctl(command.split(' '));
  }

  const stops = await story.stepsDuring(() => story.tryDeploy(on(versions.earlier)), /stopping etcd/);

  expect(stops).toEqual([]);
  expect(lastFailure()).toMatch(/etcdctl auth disable/);
  expect((await story.status()).lastFailure).toMatch(/with auth on; the upgrade .* was undone/);
  await etcd.etcdctl(['--user=root:secret', 'auth', 'disable']);
});

story.longChapter('a binary that cannot open the data fails the rehearsal, and no member stops', async () => {
  const version = await story.publish(neverStarting(story.sandbox.directory, 'unknown bucket'));

  const stops = await story.stepsDuring(() => story.tryDeploy(on(version)), /stopping etcd/);

  expect([stops, story.stackStatus()]).toEqual([[], 'UPDATE_ROLLBACK_COMPLETE']);
  expect((await story.status()).lastFailure).toMatch(/rehearsal on 3.5.99.*unknown bucket/);
});

for (const [survivors, position] of [...['first', 'second', 'last'].entries()].slice(LONG_RUN ? 0 : -1)) {
  story.chapter(`a binary that crashes on the ${position} member is taken back, on the same data`, async () => {
    const crashing = crashingAfter(story.sandbox.directory, builds.earlier, survivors);
    const [before, writer] = [dataDirectories(story), await story.startWriting()];

    const { code } = await story.tryDeploy(on(await story.publish(crashing.build)));

    expect([code, story.stackStatus()]).toEqual([1, 'UPDATE_ROLLBACK_COMPLETE']);
    expect(lastFailure()).toMatch(/illegal instruction/);
    expect(crashing.startedOn()).toHaveLength(survivors);
    expect(await running()).toEqual(three(story.build.version));
    expect(await writer.lostKeys()).toEqual([]);
    expect(dataDirectories(story)).toEqual(before);
  });
}

const despiteKills = LONG_RUN ? ', though each agent is killed at each step' : '';

story.chapter(`3.4 becomes 3.5 in place, leader last${despiteKills}`, async () => {
  versions.earlier = await story.publish(builds.earlier);
  const before = [machineIds(), story.sandbox.exports(), await etcd.members()];
  const [{ leader }, writer] = [await story.untilHealthy(), await story.startWriting()];
  const deploy = () => story.deploy(on(versions.earlier));

  const steps = await (LONG_RUN ? story.killingAgentsAtEachStep(deploy) : story.stepsDuring(deploy));

  for (const step of [
    'its flags',
    'rehearsing',
    'taking a snapshot',
    'its turn',
    'stopping',
    'starting',
    'comparing',
    'is complete',
  ]) {
    expect(steps).toContainEqual(expect.stringContaining(step));
  }
  expect(steps.findLast((step) => step.includes('stopping etcd'))).toContain(leader);
  expect(await running()).toEqual(three(builds.earlier.version));
  expect(await writer.lostKeys()).toEqual([]);
  expect([machineIds(), story.sandbox.exports(), await etcd.members()]).toEqual(before);
});

story.longChapter('a patch and new settings are rolled back with the stack', async () => {
  const writer = await story.startWriting();
  const change = on(versions.later, { electionTimeout: Duration.seconds(2) });

  const starts = await story.stepsDuring(() => story.deployAndFailAfterGate(change, 'reverse'), /starting etcd/);

  expect(starts.map((step) => step.split(' ').at(-1))).toEqual(
    [builds.later.version, builds.earlier.version].flatMap(three),
  );
  expect(await writer.lostKeys()).toEqual([]);
  expect(await story.status()).toMatchObject({ version: builds.earlier.version, drift: null, change: null });
});

story.longChapter('a patch, an image and a flag change in one deploy', async () => {
  const imageId = 'ami-0123456789abcdef0';
  const nodeGroups = [{ name: 'a', machineImage: MachineImage.genericLinux({ [REGION]: imageId }) }];
  const props = on(versions.later, { nodeGroups, extraFlags: { 'max-request-bytes': '4096' } });
  const [foreseen] = (await story.json('preflight', STACK, '--template', story.synthesize(props))).clusters;
  expect(foreseen.steps.map(({ action }: any) => action)).toEqual(
    expect.arrayContaining(['replace-machine', 'restart']),
  );
  expect(foreseen).toMatchObject({ upgrade: { from: builds.earlier.version, pointOfNoReturn: null }, losses: [] });
  const writer = await story.startWriting();

  await story.deploy(props);

  expect(await running()).toEqual(three(builds.later.version));
  expect(story.machines()).toMatchObject(three({ imageId }));
  expect(await writer.lostKeys()).toEqual([]);
  await expect(etcd.put('big', 'x'.repeat(5000))).rejects.toThrow(/request is too large/);
});
