import type { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { SnapshotEncryption, type SnapshotCopy, type SnapshotOptions } from '../../lib';
import { embeddedMetrics } from '../../lib/model/monitoring/metrics';
import { ENV, newCluster } from '../support/synth';

const AGE = SnapshotEncryption.age({ recipients: ['age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'] });
const OTHER_ACCOUNT = '210987654321';

let ids = 0;
const bucketIn = (stack: Stack, region: string, bucketName = 'vault') =>
  Bucket.fromBucketAttributes(stack, `Bucket${ids++}`, { bucketName, region });
const keyIn = (stack: Stack, region: string, account = ENV.account) =>
  SnapshotEncryption.kms(Key.fromKeyArn(stack, `Key${ids++}`, `arn:aws:kms:${region}:${account}:key/1`));
const west = (stack: Stack, more: Partial<SnapshotCopy> = {}): SnapshotCopy => ({
  name: 'west',
  bucket: bucketIn(stack, 'us-west-2'),
  encryption: [keyIn(stack, 'us-west-2')],
  ...more,
});
const clusterWith = (snapshots: (stack: Stack) => SnapshotOptions) =>
  newCluster((stack) => ({ snapshots: snapshots(stack) }));

describe('with one copy that is pruned and one that is not', () => {
  const { stack, cluster } = clusterWith((stack) => ({
    copies: [
      west(stack, { retention: { daily: 7 } }),
      { name: 'safe', bucket: bucketIn(stack, 'eu-west-1', 'safe'), prefix: '/etcd/', encryption: [AGE], prune: false },
    ],
  }));
  const template = Template.fromStack(stack);
  const all = (type: string) => Object.entries<any>(template.findResources(type));

  test('members are told where each is, with its keys and retention', () => {
    expect(all('Custom::EtcdSpec')[0]![1].Properties.request.snapshots.copies).toEqual([
      {
        ...{ name: 'west', bucket: 'vault', region: 'us-west-2', prefix: 'us-east-1/Main/Etcd/' },
        encryption: [{ type: 'kms', keyArn: `arn:aws:kms:us-west-2:${ENV.account}:key/1` }],
        retention: { last: 24, hourly: 48, daily: 7, monthly: 12 },
      },
      { name: 'safe', bucket: 'safe', region: 'eu-west-1', prefix: 'etcd/', encryption: [expect.anything()] },
    ]);
  });

  test("the pruner is told the bucket's Region", () => {
    expect(JSON.stringify(template.findResources('AWS::Events::Rule'))).toContain('\\"region\\":\\"us-west-2\\"');
  });

  test('only its own pruner can delete from the first, and no role from the second', () => {
    const deleters = (bucket: string) =>
      [...all('AWS::IAM::Policy'), ...all('AWS::IAM::ManagedPolicy')].flatMap(([id, { Properties }]) =>
        Properties.PolicyDocument.Statement.some(
          ({ Action, Resource }: any) => /Delete/.test(Action) && JSON.stringify(Resource).includes(`:::${bucket}/`),
        )
          ? id
          : [],
      );
    expect([deleters('vault'), deleters('safe')]).toEqual([[expect.stringContaining('CopywestPruner')], []]);
  });

  test('each has an alarm on the metric that members send for it', () => {
    expect(cluster.alarms.slice(-3).map(({ node }) => node.id)).toEqual([
      'CopyBehind-west',
      'PrunerFailing-west',
      'CopyBehind-safe',
    ]);
    const copies = [{ name: 'safe', behindSeconds: 7 }];
    const sent = JSON.parse(embeddedMetrics('Main/Etcd', { timestamp: 0, figures: {}, copies, details: {} }));
    const [{ Name }] = sent._aws.CloudWatchMetrics[0].Metrics;
    expect(sent[Name]).toBe(7);
    template.hasResourceProperties('AWS::CloudWatch::Alarm', { MetricName: Name, Threshold: 900 });
  });
});

test.each<[string, (stack: Stack) => SnapshotOptions]>([
  [
    'the age key of the snapshots',
    (stack) => ({ encryption: [AGE], copies: [west(stack, { encryption: undefined })] }),
  ],
  [
    "another account's key, in the same Region",
    (stack) => ({
      copies: [
        west(stack, { bucket: bucketIn(stack, ENV.region), encryption: [keyIn(stack, ENV.region, OTHER_ACCOUNT)] }),
      ],
    }),
  ],
])('a copy may rest on %s', (_, snapshots) => {
  expect(clusterWith(snapshots).cluster.alarms.at(-2)!.node.id).toBe('CopyBehind-west');
});

test('a stack that could be deployed to any Region cannot tell that a key is elsewhere', () => {
  expect(() => newCluster((stack) => ({ snapshots: { copies: [west(stack)] } }), {})).toThrow('in a stack with an env');
});

test.each<[RegExp, (stack: Stack) => SnapshotOptions]>([
  [/kept elsewhere/, (stack) => ({ copies: [west(stack, { encryption: undefined })] })],
  [/kept elsewhere/, (stack) => ({ copies: [west(stack, { encryption: [SnapshotEncryption.secret()] })] })],
  [/kept elsewhere/, (stack) => ({ copies: [west(stack, { encryption: [keyIn(stack, ENV.region, OTHER_ACCOUNT)] })] })],
  [/only age keys/, (stack) => ({ encryption: [AGE], copies: [west(stack)] })],
  [/copies\[1\]\.name/, (stack) => ({ copies: [west(stack), west(stack, { prefix: 'other' })] })],
  [/copies\[0\]\.name/, (stack) => ({ copies: [west(stack, { name: 'US West' })] })],
  [/already in use/, (stack) => ({ copies: [west(stack), west(stack, { name: 'again' })] })],
  [/copies\[0\]\.prefix/, (stack) => ({ copies: [west(stack, { prefix: '*' })] })],
  [/copies\[0\]\.retention\.last/, (stack) => ({ copies: [west(stack, { retention: { last: 0 } })] })],
])('refused: %s', (reason, snapshots) => {
  expect(() => clusterWith(snapshots)).toThrow(reason);
});
