import { delimiter, resolve } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import type { EtcdVersion } from '../../lib';
import { minorOf } from '../../lib/model/upgrades/version';
import { ensureTools } from '../sandbox/tools';
import { inspectBuild } from '../sandbox/tools/etcd-build';
import { Story } from '../support/story';
import { httpsAnswer } from '../support/tls-probe';

// CDK_ETCD_UPGRADE_BINARIES lists directories of etcd binaries, oldest first, as PATH does. Each minor needs one.
const story = new Story();
let releases: EtcdVersion[];

async function goTo(version: EtcdVersion): Promise<void> {
  await story.deploy({
    version,
    extraReleases: releases,
    upgrades: { soak: Duration.seconds(2), allowDowngrade: true },
  });
}

async function expectRunning({ version }: EtcdVersion): Promise<void> {
  const status = await story.untilHealthy();
  expect(status.members.map((member) => member.version)).toEqual([version, version, version]);
}

story.chapter('a cluster goes from the oldest supplied etcd to the newest in one deploy', async () => {
  const { etcd } = await ensureTools();
  const supplied = process.env.CDK_ETCD_UPGRADE_BINARIES?.split(delimiter).map((path) => inspectBuild(resolve(path)));
  const builds = supplied ? await Promise.all(supplied) : [etcd['3.4'], etcd['3.5']];
  releases = await Promise.all(builds.map((build) => story.publish(build)));
  await goTo(releases[0]!);
  // 3.4 logs this as a v2 read, which the check before 3.6 must not take for a v2 key.
  const access = await story.etcd();
  const tls = { ...access.pems, servername: access.dnsName };
  expect(await httpsAnswer(access.addresses()[0]!, 2379, '/health', tls)).toBe('HTTP 200');
  const writer = await story.startWriting();

  await goTo(releases.at(-1)!);

  await expectRunning(releases.at(-1)!);
  expect(await writer.lostKeys()).toEqual([]);
});

story.chapter("it goes back down as far as etcd's downgrade API reaches", async () => {
  const lowest = releases.find(({ version }) => minorOf(version) >= 5)!;
  const writer = await story.startWriting();

  await goTo(lowest);

  await expectRunning(lowest);
  expect(await writer.lostKeys()).toEqual([]);
});
