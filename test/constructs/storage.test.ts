import { App, Size, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { EtcdCluster, EtcdVersion, InitialData, SnapshotEncryption } from '../../lib';
import { RESOURCE_TYPES } from '../../lib/model/layout';
import { KNOWN_CHECKSUMS } from '../../lib/model/upgrades/releases';
import { ENV, newCluster, templateOf } from '../support/synth';
import { TemplateAccount } from '../support/template-account';

const group = (options: object = {}) => ({ nodeGroups: [{ name: 'a', members: 1, ...options }] });
const roleIn = (stack: Stack, id: string) => new Role(stack, id, { assumedBy: new AccountRootPrincipal() });

test("a volume's speed changes the volume and nothing else", () => {
  const [before, after] = [{}, { volumeIops: 6000, volumeThroughput: 250 }].map(
    (options) => templateOf(group(options)).toJSON().Resources,
  );
  const [volume] = Object.keys(before).filter((id) => before[id].Type === 'AWS::EC2::Volume');

  Object.assign(before[volume!].Properties, { Iops: 6000, Throughput: 250 });

  expect(after).toEqual(before);
});

test.each([
  [{ volumeIops: 2999 }, 'from 3000 to 10000'],
  [{ volumeIops: 10_001 }, 'Each GiB of volumeSize allows 500'],
  [{ volumeIops: 90_000, volumeSize: Size.gibibytes(1000) }, 'to 80000'],
  [{ volumeThroughput: 751 }, 'from 125 to 750'],
  [{ volumeThroughput: 125.5 }, 'a whole number'],
])('EBS would refuse %j', (options, message) => {
  expect(() => newCluster(group(options))).toThrow(message);
});

describe('one key', () => {
  const KEY_PROPERTIES: Record<string, (properties: any) => unknown> = {
    'AWS::EC2::Volume': (volume) => volume.KmsKeyId,
    'AWS::EC2::LaunchTemplate': (template) => template.LaunchTemplateData.BlockDeviceMappings[0].Ebs.KmsKeyId,
    'AWS::SecretsManager::Secret': (secret) => secret.KmsKeyId,
    'AWS::Logs::LogGroup': (logs) => logs.KmsKeyId,
    'AWS::S3::Bucket': (bucket) =>
      bucket.BucketEncryption.ServerSideEncryptionConfiguration[0].ServerSideEncryptionByDefault.KMSMasterKeyID,
  };

  test('encrypts all that the cluster stores, from an earlier stack', () => {
    const app = new App();
    const [keys, stack] = ['Keys', 'Main'].map((id) => new Stack(app, id, { env: ENV })) as [Stack, Stack];
    const encryptionKey = new Key(keys, 'Key');
    const snapshots = { encryption: [SnapshotEncryption.secret()] };
    const props = { vpc: new Vpc(stack, 'Vpc'), version: EtcdVersion.V3_6_14, ...group(), encryptionKey, snapshots };
    new EtcdCluster(stack, 'Etcd', props).addClient('a', { admin: true });

    const template = Template.fromStack(stack);

    for (const [type, keyOf] of Object.entries(KEY_PROPERTIES)) {
      const own = Object.entries(template.findResources(type)).filter(([id]) => id.startsWith('Etcd'));
      const used = new Set(own.map(([, { Properties }]) => JSON.stringify(keyOf(Properties))));
      expect([type, ...used]).toEqual([type, expect.stringContaining('Keys:ExportsOutputFnGetAttKey')]);
    }
    const policy = JSON.stringify(Template.fromStack(keys).findResources('AWS::KMS::Key'));
    expect(policy).toMatch(/logs.us-east-1.amazonaws.com.*AWSServiceRoleForAutoScaling/);
  });

  test('wraps the snapshots too, and each role can use what it is granted', async () => {
    const { stack, cluster } = newCluster((home) => ({ ...group(), encryptionKey: new Key(home, 'Key') }));
    cluster.grants.connect(roleIn(stack, 'Client'));
    cluster.grants.operate(roleIn(stack, 'Operator'));
    const account = new TemplateAccount(stack);
    const input = { SecretId: account.physicalId('EtcdCertificatesClient') };
    const path = `/${account.physicalId('EtcdStateBucket')}/request.json`;

    expect(account.resourcesOfType('AWS::KMS::Key')).toHaveLength(1);
    expect(await account.refused('Client', { service: 'secretsmanager', action: 'GetSecretValue', input })).toEqual([]);
    expect(await account.whoMay({ service: 's3', action: 'PutObject', path })).toEqual(['Operator']);
    const direct = { service: 'kms', action: 'Decrypt', input: { KeyId: account.physicalId('Key') } };
    expect(await account.whoMay(direct)).toEqual([]);
  });

  test('that is imported brings a warning of what its policy needs', () => {
    const arn = `arn:aws:kms:${ENV.region}:${ENV.account}:key/1234`;
    const { stack } = newCluster((home) => ({ ...group(), encryptionKey: Key.fromKeyArn(home, 'Key', arn) }));
    Annotations.fromStack(stack).hasWarning('/Main/Etcd', Match.stringLikeRegexp('must already admit CloudWatch Logs'));
  });
});

test("a key that no template gives a role opens its own buckets' objects through S3, and nothing else", async () => {
  const { stack } = newCluster(group());
  const encryptionKey = new Key(stack, 'Earlier');
  new Bucket(stack, 'Other', { encryptionKey });
  const account = new TemplateAccount(stack);
  const [state, , other] = account.resourcesOfType('AWS::S3::Bucket');
  state!.properties.BucketEncryption = other!.properties.BucketEncryption;
  const refused = (bucket = state) =>
    account.refused('EtcdMemberRole', {
      service: 's3',
      action: 'GetObject',
      path: `/${bucket!.physicalId}/record.json`,
    });

  expect(await refused()).toEqual([]);
  expect(await refused(other)).toContain('kms:Decrypt');
  const input = { KeyId: account.physicalId('Earlier'), EncryptionContext: { 'aws:s3:arn': state!.attributes.Arn } };
  expect(await account.whoMay({ service: 'kms', action: 'Decrypt', input })).toEqual([]);
});

test('a cluster starts from a bucket, and members can read it through its key', async () => {
  const { stack } = newCluster((home) => {
    const bucket = new Bucket(home, 'Old', { encryptionKey: new Key(home, 'Key') });
    return { ...group(), initialData: InitialData.fromSnapshot(bucket, { path: '/snapshots/' }) };
  });
  const account = new TemplateAccount(stack);
  const refused = (key: string) =>
    account.refused('EtcdMemberRole', {
      service: 's3',
      action: 'GetObject',
      path: `/${account.physicalId('Old')}/${key}`,
    });

  const [spec] = account.resourcesOfType(RESOURCE_TYPES.spec);
  expect(spec!.properties.request.initialData.location).toBe(`s3://${account.physicalId('Old')}/snapshots`);
  expect([await refused('snapshots/one.db'), await refused('other.db')]).toEqual([[], ['s3:GetObject']]);
  expect(() => InitialData.fromSnapshot('s3://old/a', { path: 'b' })).toThrow('Put it in the address');
});

test('each release with a built-in checksum has a constant', () => {
  const constants = Object.entries(EtcdVersion).filter(([name]) => name.startsWith('V'));
  expect(constants.map(([name, { version }]) => [name, version])).toEqual(
    Object.keys(KNOWN_CHECKSUMS).map((version) => [`V${version.replaceAll('.', '_')}`, version]),
  );
});
