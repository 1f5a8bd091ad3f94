import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { S3Client } from '@aws-sdk/client-s3';
import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { InitialData, SnapshotEncryption, type InitialSnapshotOptions } from '../../lib';
import { Bucket } from '../../lib/aws/bucket';
import { chainAfter } from '../../lib/model/history/segments';
import { Catalogue } from '../../lib/snapshots/catalogue';
import { ChangeLog } from '../../lib/snapshots/change-log';
import { ACCOUNT, REGION, until, type Call } from '../sandbox';
import { deploy } from '../support/deploy';
import { FULL_RUN } from '../support/long-run';
import { STACK, Story, succeeded } from '../support/story';
import { ContinuousWriter } from '../support/writer';

const story = new Story();

/** What the last cluster left, and every write that any has acknowledged. */
const left = { location: '', keyArn: '' };
const acknowledged: string[] = [];

async function whileWriting(removal: () => Promise<unknown>): Promise<void> {
  const { outputs, resources } = story.sandbox.stack(STACK)!;
  const keyId = resources.find(({ logicalId }) => logicalId.startsWith('EtcdSnapshotsKey'))!.physicalId;
  left.location = outputs.EtcdSnapshotLocation!;
  left.keyArn = `arn:aws:kms:${REGION}:${ACCOUNT}:key/${keyId}`;
  const etcd = await story.etcd();
  // The DNS record goes first, and a client that has the addresses writes on.
  jest.spyOn(etcd, 'addresses').mockReturnValue(etcd.addresses());
  const writer = new ContinuousWriter(etcd);
  try {
    await until('a write', async () => writer.acknowledged.length > 0);
    await removal();
  } finally {
    await writer.stop();
  }
  acknowledged.push(...writer.acknowledged);
}

async function expectEveryWriteInNewCluster(options: InitialSnapshotOptions, members = 1): Promise<void> {
  await story.deploy((stack) => {
    const keys = [SnapshotEncryption.kms(Key.fromKeyArn(stack, 'OldKey', left.keyArn))];
    return {
      nodeGroups: [{ name: 'a', members }],
      snapshots: { changeLog: { enabled: false } },
      initialData: InitialData.fromSnapshot(left.location, { keys, ...options }),
    };
  });
  const etcd = await story.etcd();
  const present = new Set((await etcd.etcdctl(['get', 'writes/', '--prefix', '--keys-only'])).split('\n'));
  expect(acknowledged.filter((key) => !present.has(key))).toEqual([]);
  await etcd.put('takes', 'writes');
  expect(await etcd.etcdctl(['alarm', 'list'])).toBe('');
}

story.chapter(
  "after cdk destroy under writes, at: 'latest' has every acknowledged one, though one member cannot upload",
  async () => {
    await story.deploy();
    await story.untilStatus('a first snapshot', ({ lastSnapshot }) => lastSnapshot);
    let unlucky: string | undefined;
    const isFromFirstToTry = ({ method, path }: Call): boolean => {
      const member = method === 'GET' ? undefined : /(a-\d)\.db\.zst/.exec(path)?.[1];
      return member !== undefined && member === (unlucky ??= member);
    };
    const resume = story.sandbox.failRequests(isFromFirstToTry, { status: 403, code: 'AccessDenied' });

    await whileWriting(() => story.destroy());

    resume();
    await expectEveryWriteInNewCluster({ at: 'latest' });
    expect(story.sandbox.lambdaLogs()).toMatch(new RegExp(`"lastSnapshot":"${left.location}.*"${unlucky}: .*`));
  },
);

story.chapter('the change log runs without a break from the first snapshot to the last', async () => {
  const { host, pathname } = new URL(left.location);
  const bucket = new Bucket(new S3Client(story.sandbox.clientConfig), host);
  const manifests = (await new Catalogue(bucket, pathname.slice(1)).list()).map(({ manifest }) => manifest);
  const [first, last] = [manifests.at(-1)!, manifests[0]!];
  const segments = await new ChangeLog(bucket, pathname.slice(1)).from(last.clusterId, 0);

  expect(last.revision).toBeGreaterThan(acknowledged.length);
  expect(chainAfter(first.revision, segments).at(-1)?.last).toBe(last.revision);
});

story.chapter('with no change log, a cluster that is taken out of its stack leaves them in a snapshot', async () => {
  await whileWriting(async () => {
    const removing = deploy(story.sandbox, (app) => {
      new Vpc(new Stack(app, STACK, { env: { account: ACCOUNT, region: REGION } }), 'Vpc');
    });
    succeeded(await removing);
  });
  expect(story.machines()).toEqual([]);

  await expectEveryWriteInNewCluster({}, FULL_RUN ? 3 : 1);
});

story.chapter('no client can give itself more rights while a cluster with auth is deleted', async () => {
  const etcd = await story.etcd();
  const setUp = [
    ...['user add root:secret', 'role add root', 'user grant-role root root', 'user add client:secret'],
    ...['role add writing', 'role grant-permission writing readwrite writes/ --prefix'],
    ...['user grant-role client writing', 'auth enable'],
  ];
  for (const command of setUp) await etcd.etcdctl(command.split(' '));
  // etcdctl's user commands ignore --command-timeout, and wait for ever on a closed port.
  const promote = () =>
    promisify(execFile)(etcd.program, ['user', 'grant-role', 'client', 'root'], { env: etcd.env(), timeout: 3_000 });
  await expect(promote()).rejects.toThrow('permission denied');
  let [isDeleting, promotions] = [true, 0];
  const keepTrying = async () => {
    while (isDeleting)
      await promote().then(
        () => promotions++,
        () => sleep(100),
      );
  };

  await whileWriting(() => Promise.all([story.destroy().finally(() => (isDeleting = false)), keepTrying()]));

  expect(promotions).toBe(0);
  expect(story.sandbox.lambdaLogs()).toContain(`"lastSnapshot":"${left.location}`);
});
