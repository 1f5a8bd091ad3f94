import { Duration, type Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { EtcdVersion, InitialData, SnapshotEncryption } from '../../lib';
import { newCluster, withoutBucketKeys } from '../support/synth';

const AGE = SnapshotEncryption.age({ recipients: ['age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'] });

describe('a standby', () => {
  const vaultIn = (stack: Stack) =>
    Bucket.fromBucketAttributes(stack, 'Vault', { bucketName: 'vault', region: 'us-west-2' });
  const { stack, cluster } = newCluster((stack) => ({
    initialData: InitialData.standbyOf(vaultIn(stack), { path: '/etcd/\r\n', delay: Duration.minutes(10) }),
  }));
  const template = withoutBucketKeys(Template.fromStack(stack));

  test('is told where the backups are', () => {
    const standby = { bucket: 'vault', prefix: 'etcd/', region: 'us-west-2', delaySeconds: 600 };
    template.hasResourceProperties('Custom::EtcdSpec', { request: { standby } });
  });

  test('may read them, and add nothing there but its word to the primary', () => {
    const statements = Object.values<any>(template.findResources('AWS::IAM::Policy')).flatMap(
      (policy) => policy.Properties.PolicyDocument.Statement,
    );
    const rights = statements.flatMap(({ Action, Resource, Condition }) =>
      (JSON.stringify(Resource).match(/:::vault[^"]*/g) ?? []).map((path) => [Action, path, Condition]),
    );
    expect(rights.sort()).toEqual([
      ['s3:GetObject', ':::vault/etcd/*', undefined],
      ['s3:ListBucket', ':::vault', undefined],
      ['s3:PutObject', ':::vault/etcd/handovers/*', { Null: { 's3:if-none-match': 'false' } }],
    ]);
  });

  test('has an alarm on its lag, which allows for the delay', () => {
    template.hasResourceProperties('AWS::CloudWatch::Alarm', { MetricName: 'StandbyLag', Threshold: 900 });
    expect(cluster.alarms.map(({ node }) => node.id)).toContain('StandbyBehind');
  });
});

test.each([
  ['one snapshot', () => InitialData.standbyOf('s3://vault/etcd/0001-x.db.zst.age'), /Give the folder/],
  [
    'a delay beyond the log',
    () => InitialData.standbyOf('s3://vault', { delay: Duration.days(2) }),
    /delay is '2 days'/,
  ],
  [
    'age keys alone',
    () => newCluster({ initialData: InitialData.standbyOf('s3://vault', { keys: [AGE] }) }),
    /members can use/,
  ],
  [
    'etcd 3.4',
    () => newCluster({ version: EtcdVersion.V3_4_24, initialData: InitialData.standbyOf('s3://vault') }),
    /3.5 or later/,
  ],
  [
    'a revocation list of its own',
    () =>
      newCluster({
        initialData: InitialData.standbyOf('s3://vault/etcd'),
        extraFlags: { 'client-crl-file': '/etc/mine.crl' },
      }),
    /primary's revocations/,
  ],
])('%s is refused', (_, make, message) => {
  expect(make).toThrow(message);
});
