import { Size } from 'aws-cdk-lib';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { failureReasons } from '../support/deploy';
import type { EtcdAccess } from '../support/etcd-access';
import { STACK, Story } from '../support/story';
import { dataDirectories, on, runningVersions, three } from '../support/upgrades';

const story = new Story({ etcd: '3.4' });

let etcd: EtcdAccess;

story.chapter('a rollback past the point of no return ends with etcd serving on the new minor', async () => {
  const next = await ensureEarlierPatch();
  await story.deploy(on(story.version));
  etcd = await story.etcd();
  await etcd.put('era', 'before');
  const [before, writer] = [dataDirectories(story), await story.startWriting()];

  await story.deployAndFailAfterGate(on(await story.publish(next)), 'forward');

  expect(await runningVersions(etcd)).toEqual(three(next.version));
  expect(await writer.lostKeys()).toEqual([]);
  expect(dataDirectories(story)).toEqual(before);
  expect((await story.status()).drift).toContain(`Set version to ${next.version}`);
});

story.chapter('the old minor is refused, and the command that is offered goes back to it', async () => {
  await etcd.put('era', 'after');

  await story.tryDeploy(on(story.version, { quota: Size.gibibytes(3) }));

  const command = /cannot be downgraded.*cdk-etcd (restore Main --snapshot \S+ --etcd-version [\d.]+)/.exec(
    failureReasons(story.sandbox, STACK).at(-1)!,
  );
  const { snapshots: listed } = await story.json('snapshot', 'list', STACK);
  expect(listed.filter(({ pinned, location }: any) => pinned && command![1]!.includes(location))).toHaveLength(1);
  await story.json(...command![1]!.split(' '), '--yes');
  await story.untilHealthy();
  expect(await runningVersions(etcd)).toEqual(three(story.build.version));
  expect(await etcd.get('era')).toBe('before');
  expect((await story.status()).drift).toBeNull();
});
