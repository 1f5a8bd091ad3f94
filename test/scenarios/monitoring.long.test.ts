import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { Size, type Stack } from 'aws-cdk-lib';
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { VpcEndpoints } from '../../lib';
import { until } from '../sandbox';
import { alarmsOf, breaches, extractPoints, sentTo } from '../support/cloudwatch';
import { launchWith, startRecordingProxy, type RecordingProxy } from '../support/recording-proxy';
import { STACK, Story } from '../support/story';

const MINUTE = 60_000;
/** The first two are this computer's own, and the others are Lambda's metrics. */
const NOT_PLAYED = ['DiskHigh', 'FsyncSlow', 'PrunerFailing', 'RenewalFailing'];

const story = new Story();
let proxy: RecordingProxy;
let alarms: [string, any][];

const isolated = (stack: Stack) => ({
  vpc: new Vpc(stack, 'Isolated', { subnetConfiguration: [{ name: 'Etcd', subnetType: SubnetType.PRIVATE_ISOLATED }] }),
  vpcEndpoints: VpcEndpoints.add(),
  quota: Size.mebibytes(16),
});

const points = () => sentTo(story.sandbox, '/metrics').flatMap(extractPoints);

/** Waits for a minute from now on in which this many agents report, and exactly these alarms count it against them. */
async function untilBreaching(names: string[], agents = 3) {
  const since = Math.floor(Date.now() / MINUTE);
  return until(
    `a minute that breaches ${names.join(', ') || 'nothing'}`,
    () => {
      const minute = Math.max(...points().map(({ timestamp }) => Math.floor(timestamp / MINUTE)));
      const latest = points().filter(({ timestamp }) => Math.floor(timestamp / MINUTE) === minute);
      if (minute <= since || latest.filter(({ name }) => name === 'AgentsReporting').length < agents) return undefined;
      expect(alarms.filter(([, alarm]) => breaches(alarm, latest)).map(([name]) => name)).toEqual(names);
      return latest;
    },
    4 * MINUTE,
  );
}

story.chapter('a cluster forms in isolated subnets, after its endpoints, on machines that name a proxy', async () => {
  proxy = await startRecordingProxy();
  launchWith(story.tier, proxy.env);

  await story.deploy(isolated);

  const { events } = story.sandbox.stack(STACK)!;
  const created = (type: string) => events.flatMap((event, index) => (event.type === type ? index : []));
  const [endpoints, groups] = [created('AWS::EC2::VPCEndpoint'), created('AWS::AutoScaling::AutoScalingGroup')];
  expect(endpoints.length).toBeGreaterThanOrEqual(8);
  expect(Math.max(...endpoints)).toBeLessThan(Math.min(...groups));
  const { TemplateBody } = await new CloudFormation(story.sandbox.clientConfig).getTemplate({ StackName: STACK });
  alarms = Object.entries(alarmsOf(JSON.parse(TemplateBody!))).filter(([name]) => !NOT_PLAYED.includes(name));
});

story.chapter('an idle cluster is within every limit, and has no unshipped write', async () => {
  await (await story.etcd()).put('greeting', 'hello');
  await story.untilStatus(
    'the write to be shipped',
    (status) => status.lastSnapshot!.revision > 1 || status.lastLogged,
  );

  const latest = await untilBreaching([]);

  const values = (metric: string) => latest.filter(({ name }) => name === metric).map(({ value }) => value);
  expect(values('ChangeLogAge')).toEqual([0, 0, 0]);
  expect(values('CertificateDaysLeft').map(Math.round)).toEqual([365, 365, 365]);
  expect(values('FsyncLatency')).toHaveLength(3);
});

story.chapter('with CloudWatch down a new machine serves, and its logs arrive afterwards', async () => {
  const { sandbox } = story;
  const resume = sandbox.failRequests(({ service }) => service === 'logs', { status: 503, code: 'ServiceUnavailable' });
  const { instanceId } = story.machineOf('a-1');

  await sandbox.kill(instanceId);
  await story.untilStatus(
    'its replacement to serve',
    ({ health, members }) => health === 'healthy' && members.every((member) => member.instanceId !== instanceId),
  );
  const [firstLine] = (await story.machineOf('a-1').machine.log()).split('\n').filter((line) => line.startsWith('{'));
  await until('a try to send it', () => sentTo(sandbox, 'a-1/agent').includes(firstLine!));
  resume();

  await until('its complaint', () => sentTo(sandbox, 'a-1/agent').join().includes('cannot send logs'), 2 * MINUTE);
});

story.chapter('a lost majority breaches the quorum alarm, and is timed', async () => {
  const returns = [await story.takeOffline('a-1'), await story.takeOffline('a-2')];

  // Their new machines report, and so are not silent. Without quorum nobody ships the change log.
  await untilBreaching(['NoQuorum', 'ChangeLogBehind']);
  await until(
    'the time down',
    () => points().some(({ name, value }) => name === 'MemberDownTime' && value > 30),
    2 * MINUTE,
  );

  for (const bringBack of returns) bringBack();
  await story.untilHealthy();
});

story.chapter('a full database breaches the alarms on space', async () => {
  const etcd = await story.etcd();
  let keys = 0;
  const fill = () => etcd.etcdctl(['put', `filler/${keys++}`, 'x'.repeat(120_000)]).then(() => false, String);
  await until('etcd to refuse', async () => String(await fill()).includes('space exceeded'), 5 * MINUTE);

  const hasBreached = async () => {
    // The members may win a little room back before the minute's figures go.
    await fill();
    return ['QuotaHigh', 'NoSpace'].every((name) => breaches(Object.fromEntries(alarms)[name], points()));
  };
  await until('the figures', hasBreached, 3 * MINUTE, 1_000);
});

story.chapter('the proxy heard nothing, and the alarms went before the members', async () => {
  await story.destroy();

  expect(proxy.received).toEqual([]);
  const deleted = story.sandbox.stack(STACK)!.events.filter(({ status }) => status === 'DELETE_COMPLETE');
  const types = deleted.map(({ type }) => type);
  expect(types.lastIndexOf('AWS::CloudWatch::Alarm')).toBeLessThan(types.indexOf('AWS::AutoScaling::AutoScalingGroup'));
  expect(types.lastIndexOf('AWS::AutoScaling::AutoScalingGroup')).toBeLessThan(types.indexOf('AWS::EC2::VPCEndpoint'));
});
