import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { RemovalPolicy, Stack, Tags, type App } from 'aws-cdk-lib';
import { InstanceType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, type EtcdClusterProps } from '../../lib';
import { ACCOUNT, REGION, until } from '../sandbox';
import { neverStarting } from '../support/bad-releases';
import { deploy, destroy } from '../support/deploy';
import { STACK, Story, succeeded } from '../support/story';

const story = new Story();
const nodeGroups = [{ name: 'a', members: 1 }];

const newStack = (app: App) => new Stack(app, STACK, { env: { account: ACCOUNT, region: REGION } });
const machineIds = () => story.machines().map(({ instanceId }) => instanceId);

function clusterNamed(id: string, props: Partial<EtcdClusterProps> = {}) {
  return (app: App) => {
    const stack = newStack(app);
    new EtcdCluster(stack, id, { vpc: new Vpc(stack, 'Vpc'), version: story.version, nodeGroups, ...props });
  };
}

async function clusterLogs(): Promise<string[]> {
  const { logGroups = [] } = await new CloudWatchLogs(story.sandbox.clientConfig).describeLogGroups({});
  return logGroups.map(({ logGroupName }) => logGroupName!).sort();
}

story.chapter('with DESTROY, a first deploy that fails keeps the logs that say why', async () => {
  const version = await story.publish(neverStarting(story.sandbox.directory, 'cannot allocate memory'));

  await story.tryDeploy({ nodeGroups, version, removalPolicy: RemovalPolicy.DESTROY });

  expect(story.stackStatus()).toBe('ROLLBACK_COMPLETE');
  expect(await clusterLogs()).toEqual(['EtcdHandlerLog', 'EtcdMonitoringLog'].map((id) => expect.stringContaining(id)));
});

story.chapter(
  'a cluster forms in an account with its own default EBS key, where CloudFormation throttles',
  async () => {
    story.sandbox.readings.defaultEbsKey = `arn:aws:kms:${REGION}:${ACCOUNT}:key/11111111-2222-3333-4444-555555555555`;
    story.sandbox.readings.cloudFormationCallsPerSecond = 2;

    await story.deploy({ nodeGroups });

    story.sandbox.readings.cloudFormationCallsPerSecond = Infinity;
    await (await story.etcd()).put('kept', 'here');
  },
);

story.chapter('renaming the construct is refused before anything is made', async () => {
  const before = story.sandbox.stack(STACK)!.events.length;

  const { code, output } = await deploy(story.sandbox, clusterNamed('Renamed'));

  expect([code, story.stackStatus()]).toEqual([1, 'UPDATE_ROLLBACK_COMPLETE']);
  expect(output).toContain('would delete the cluster Etcd and make Renamed');
  const events = story.sandbox.stack(STACK)!.events.slice(before);
  expect(events.filter(({ status }) => /^(CREATE|DELETE)/.test(status))).toEqual([]);
  expect(await (await story.etcd()).get('kept')).toBe('here');
});

story.chapter(
  'after a rollback, an unrelated deploy replaces no machine, though it reads versions afresh',
  async () => {
    story.sandbox.readings.launchTemplateRollback = 'read-afresh';
    const larger = [{ ...nodeGroups[0]!, instanceType: new InstanceType('m7i.large') }];
    await story.deployAndFailAfterGate({ nodeGroups: larger }, 'forward');
    const before = machineIds();

    succeeded(await story.tryDeploy({ nodeGroups }, (cluster) => Tags.of(cluster).add('team', 'storage')));

    expect(machineIds()).toEqual(before);
    expect(story.machines()).toMatchObject([{ instanceType: 'm6i.large' }]);
  },
);

story.chapter('with deletionProtection, cdk destroy fails and deletes nothing', async () => {
  await story.deploy({ nodeGroups, deletionProtection: true });

  const { code } = await destroy(story.sandbox, clusterNamed('Etcd', { deletionProtection: true }));

  expect([code, story.stackStatus()]).toEqual([1, 'UPDATE_COMPLETE']);
  await (await story.etcd()).put('still', 'serving');
});

story.chapter('and taking the construct out keeps its volume', async () => {
  succeeded(await deploy(story.sandbox, (app) => void new Vpc(newStack(app), 'Vpc')));

  expect(story.machines()).toEqual([]);
  expect(story.sandbox.volumes().filter(({ deleted }) => !deleted)).toHaveLength(1);
});

story.fullRunChapter('with DESTROY, cdk destroy leaves no log of its own', async () => {
  const before = await clusterLogs();
  await story.deploy({ nodeGroups, removalPolicy: RemovalPolicy.DESTROY });
  await until('more logs', async () => (await clusterLogs()).length > before.length);

  await story.destroy();

  expect(await clusterLogs()).toEqual(before);
});
