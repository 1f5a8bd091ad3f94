import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CfnOutput, Duration, Fn, Stack, Tags, type App } from 'aws-cdk-lib';
import { InstanceType } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { SnapshotEncryption } from '../../lib';
import { ENDPOINT_SERVICES } from '../../lib/constructs/network/endpoint-services';
import { until } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { extractPoints, sentTo, seriesNamedIn } from '../support/cloudwatch';
import { deploy, destroy, synthesize } from '../support/deploy';
import { cdkEtcd, run } from '../support/run';
import { STACK, Story, succeeded } from '../support/story';
import { httpsAnswer } from '../support/tls-probe';

const LATEST_IMAGE = '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64';
const EXPORTS = ['Endpoint', 'SecurityGroupId', 'ClientSecretArn'];

const story = new Story();
let recipient: string;

function app({ instanceType = 'm6i.large', team = 'platform' } = {}) {
  return (root: App) => {
    // With no explicit environment, which is the harder case for pinning an image.
    const main = new Stack(root, STACK);
    story.addClusterTo(main, {
      nodeGroups: [{ name: 'a', instanceType: new InstanceType(instanceType) }],
      snapshots: {
        every: Duration.seconds(10),
        encryption: [SnapshotEncryption.kms(new Key(main, 'Key')), SnapshotEncryption.age({ recipients: [recipient] })],
      },
    });
    const consumer = new Stack(root, 'ControlPlane');
    new Topic(consumer, 'Topic');
    for (const name of EXPORTS) new CfnOutput(consumer, name, { value: Fn.importValue(`Main-Etcd-${name}`) });
    consumer.addDependency(main);
    Tags.of(root).add('team', team);
  };
}

story.chapter('cdk deploy forms a cluster of three, and a second stack imports its exports', async () => {
  const { ageKeygen } = await ensureTools();
  await run(ageKeygen, ['-o', story.file('identity.txt')]);
  recipient = (await run(ageKeygen, ['-y', story.file('identity.txt')])).stdout;

  succeeded(await deploy(story.sandbox, app()));

  const etcd = await story.etcd();
  expect(await etcd.members()).toMatchObject(['a-0', 'a-1', 'a-2'].map((name) => ({ name, isLearner: false })));
  await etcd.put('greeting', 'hello');
  expect(await etcd.get('greeting')).toBe('hello');
  const exports = story.sandbox.exports();
  expect(story.sandbox.stack('ControlPlane')!.outputs).toEqual(
    Object.fromEntries(EXPORTS.map((name) => [name, exports[`Main-Etcd-${name}`]])),
  );
});

story.chapter('status shows the members, the leader and the last snapshot', async () => {
  const status = await story.untilStatus('a snapshot', (now) => now.lastSnapshot && now.health === 'healthy');

  const { version } = story.build;
  expect(status).toMatchObject({ stack: STACK, cluster: 'Etcd', version, waitingFor: [] });
  expect(status.members.map((member) => [member.name, member.version])).toEqual(
    ['a-0', 'a-1', 'a-2'].map((name) => [name, version]),
  );
  const leader = status.members.find((member) => member.name === status.leader)!;
  const answer = await (await story.etcd()).etcdctl(['endpoint', 'status', '-w', 'fields'], [leader.address]);
  expect(/"Leader" : (\d+)/.exec(answer)![1]).toBe(/"MemberID" : (\d+)/.exec(answer)![1]);

  expect(await cdkEtcd(story.sandbox.env, 'status', 'Main/Etcd')).toMatchObject({ code: 0 });
  expect((await cdkEtcd(story.sandbox.env, 'status', 'Main/Events')).stderr).toContain('in Main: Main/Etcd.');
  const missing = await cdkEtcd(story.sandbox.env, 'status', 'Mian');
  expect(missing).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^cdk-etcd: There is no stack named 'Mian'.*\n$/),
  });
});

story.chapter('the client port wants a certificate, and the peer port will not take a client one', async () => {
  const etcd = await story.etcd();
  const [address] = etcd.addresses();

  expect(await httpsAnswer(address!, 2379, '/version', { ...etcd.pems, servername: etcd.dnsName })).toBe('HTTP 200');
  expect(await httpsAnswer(address!, 2379, '/version', { ca: etcd.pems.ca })).toMatch(
    /certificate required|bad certificate/,
  );
  // The client does not check the server here, so the refusal can only be the server's.
  expect(await httpsAnswer(address!, 2380, '/members', { ...etcd.pems, rejectUnauthorized: false })).toMatch(
    /unknown ca|bad certificate/,
  );
});

story.chapter('a deploy with no edit changes nothing, even after a newer image is out', async () => {
  const events = story.sandbox.stack(STACK)!.events.length;
  story.sandbox.publishImage(LATEST_IMAGE, 'ami-0123456789abcdef0');

  expect(succeeded(await deploy(story.sandbox, app(), STACK))).toContain('no changes');

  expect(story.sandbox.stack(STACK)!.events).toHaveLength(events);
  const foreseen = await story.cli('preflight', STACK, '--template', synthesize(story.sandbox, app()));
  expect(foreseen).toMatchObject({ code: 0, stdout: expect.stringContaining('the one that is deployed') });
});

story.chapter('a new tag replaces no machine', async () => {
  succeeded(await deploy(story.sandbox, app({ team: 'storage' }), STACK));

  expect(story.stackStatus()).toBe('UPDATE_COMPLETE');
  expect(story.sandbox.instances().map(({ state }) => state)).toEqual(['running', 'running', 'running']);
});

story.chapter('a new instance type rolls one member at a time, and loses no write', async () => {
  const [exports, members] = [story.sandbox.exports(), await (await story.etcd()).members()];
  const { imageId } = story.machines()[0]!;
  const writer = await story.startWriting();

  const [callsBefore, beganMs] = [story.sandbox.calls.length, performance.now()];
  const deploying = deploy(story.sandbox, app({ instanceType: 'm7i.large', team: 'storage' }), STACK);
  await until('the deploy to begin', () => story.stackStatus() === 'UPDATE_IN_PROGRESS');
  await story.untilStatus('the resource that the deploy is at', (now) => now.deploy?.inProgress.length);
  const watched = await cdkEtcd(story.sandbox.env, 'watch', `${STACK}/Etcd`, '--every', '1s');
  succeeded(await deploying);

  const asked = story.sandbox.calls
    .slice(callsBefore)
    .filter((call) => call.service === 'cloudformation' && call.principal.includes('MemberRole'));
  // A dozen a member for the deploy's steps, which the sandbox packs into half a minute, and then under one a second.
  expect(asked.length).toBeLessThan(36 + (performance.now() - beganMs) / 1000);
  expect(watched).toMatchObject({ code: 0, stdout: expect.stringMatching(/machines \d+% \(\d\/6\).*Main succeeded/s) });
  expect(await writer.lostKeys()).toEqual([]);
  expect(writer.acknowledged.length).toBeGreaterThan(100);
  expect(story.machines()).toMatchObject(Array(3).fill({ instanceType: 'm7i.large', imageId }));
  expect(story.sandbox.exports()).toEqual(exports);
  expect(await (await story.etcd()).members()).toEqual(members);

  // Each machine was in etcd again before the next one was touched.
  const times = async (member: string) => {
    const lines = (await story.machineOf(member).machine.log()).trim().split('\n');
    const entries = lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
    return ['agent started', 'serving'].map((message) => entries.find((entry) => entry.message === message).time);
  };
  const order = [...(await times('a-0')), ...(await times('a-1')), ...(await times('a-2'))];
  expect(order).toEqual([...order].sort());
});

story.chapter('logs and metrics reach CloudWatch, by services that have an endpoint', async () => {
  const { sandbox } = story;
  const logs = new CloudWatchLogs(sandbox.clientConfig);
  const group = sandbox.stack(STACK)!.resources.find(({ logicalId }) => logicalId.startsWith('EtcdMonitoringLog'))!;
  const read = async (stream: string) => {
    const input = { logGroupName: group.physicalId, logStreamName: `Main/Etcd/${stream}`, startFromHead: true };
    return (await logs.getLogEvents(input)).events!.map(({ message }) => message!);
  };
  await until("the agent's log", async () => (await read('a-0/agent')).some((line) => line.includes('agent started')));
  await until("etcd's log", async () => (await read('a-0/etcd')).some((line) => line.includes('"caller":')));

  const { TemplateBody } = await new CloudFormation(sandbox.clientConfig).getTemplate({ StackName: STACK });
  const { alarms, graphs } = seriesNamedIn(JSON.parse(TemplateBody!));
  const emitted = await until('every metric that an alarm watches', async () => {
    const series = new Set((await read('a-0/metrics')).flatMap(extractPoints).map((point) => point.series));
    expect([...series].sort()).toEqual(alarms);
    return [...series].sort();
  });
  expect(graphs).toEqual(emitted);
  expect(sentTo(sandbox, '').join()).not.toContain('PRIVATE KEY');

  const called = sandbox.calls.filter(({ principal }) => principal.includes('MemberRole')).map((call) => call.service);
  // Session Manager's own agent calls the other two.
  expect(new Set([...called, 'ssm', 'ssmmessages'])).toEqual(new Set(ENDPOINT_SERVICES));
});

story.chapter('cdk destroy finishes, and leaves snapshots that KMS opens, and that stock tools open', async () => {
  const { sandbox } = story;
  const written = await (await story.etcd()).put('farewell', 'last-words');
  await story.untilStatus('a snapshot', (now) => now.lastSnapshot!.revision >= written);
  const location = sandbox.stack(STACK)!.outputs.EtcdSnapshotLocation!;

  succeeded(await destroy(sandbox, app({ instanceType: 'm7i.large', team: 'storage' })));

  expect(story.stackStatus()).toBe('DELETE_COMPLETE');
  expect(story.machines()).toEqual([]);
  expect(sandbox.volumes()).toMatchObject(Array(3).fill({ deleted: true, snapshotted: true }));

  const fetched = await cdkEtcd(sandbox.env, 'snapshot', 'fetch', location, '--out', story.file('by-kms.db'), '--json');
  expect(fetched).toMatchObject({ code: 0, stderr: '' });
  const { host, pathname } = new URL(JSON.parse(fetched.stdout).location);
  const object = await new S3Client(sandbox.clientConfig).send(
    new GetObjectCommand({ Bucket: host, Key: pathname.slice(1) }),
  );
  writeFileSync(story.file('sealed'), await object.Body!.transformToByteArray());
  const { age, zstd } = await ensureTools();
  await run(age, ['-d', '-i', story.file('identity.txt'), '-o', story.file('by-age.db.zst'), story.file('sealed')]);
  await run(zstd, ['-d', story.file('by-age.db.zst')]);
  expect(readFileSync(story.file('by-age.db')).equals(readFileSync(story.file('by-kms.db')))).toBe(true);

  const etcdutl = join(
    story.build.directory,
    existsSync(join(story.build.directory, 'etcdutl')) ? 'etcdutl' : 'etcdctl',
  );
  const restored = await run(etcdutl, [
    'snapshot',
    'restore',
    story.file('by-age.db'),
    '--data-dir',
    story.file('restored'),
  ]);
  expect(restored.code).toBe(0);
  expect(readFileSync(story.file('restored/member/snap/db')).includes('last-words')).toBe(true);
  expect(readFileSync(story.file('sealed')).includes('last-words')).toBe(false);
});
