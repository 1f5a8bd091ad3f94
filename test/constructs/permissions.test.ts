import { App, Stack } from 'aws-cdk-lib';
import { MachineImage, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { EtcdCluster, EtcdVersion, SnapshotEncryption } from '../../lib';
import { KMS_CONTEXT, STATE_KEYS, WAIT_KEYS } from '../../lib/model/layout';
import { ENV } from '../support/synth';
import { TemplateAccount, type Attempt } from '../support/template-account';

const STEM = '0001-0000000000000000002-20261225T220604.321Z-a-0';
const SEGMENT =
  'log/a74c/0000000000000000006-0000000000000000004-20261226T070200.769Z-20261226T070200.769Z.log.zst.age';
const HISTORY = [`${STEM}.db.zst.age`, `${STEM}.json`, SEGMENT].map((name) => `snapshots/${name}`);
const IF_ABSENT = { 'if-none-match': '*' };
const SHARED_IMAGE = 'arn:aws:ssm:us-east-1:210987654321:parameter/images/etcd';
const [MEMBER, HANDLER, PRUNER] = ['EtcdMemberRole', 'EtcdHandlerRole', 'EtcdSnapshotsPrunerHandlerRole'];

/** `Etcd` has the defaults. `Other` has a user's bucket and secret, each under a KMS key of its own. */
let account: TemplateAccount;
beforeAll(() => {
  const stack = new Stack(new App(), 'Main', { env: ENV });
  const common = { vpc: new Vpc(stack, 'Vpc'), version: EtcdVersion.of('3.6.14') };
  const role = (id: string) => new Role(stack, id, { assumedBy: new AccountRootPrincipal() });
  const etcd = new EtcdCluster(stack, 'Etcd', common);
  etcd.grants.connect(role('Client'));
  etcd.grants.operate(role('Operator'));
  const bucket = new Bucket(stack, 'Shared', { encryptionKey: new Key(stack, 'BucketKey') });
  const secret = new Secret(stack, 'AgeKey', { encryptionKey: new Key(stack, 'SecretKey') });
  const other = new EtcdCluster(stack, 'Other', {
    ...common,
    nodeGroups: [{ name: 'a', members: 1, machineImage: MachineImage.resolveSsmParameterAtLaunch(SHARED_IMAGE) }],
    snapshots: { bucket, prefix: 'snapshots', encryption: [SnapshotEncryption.secret(secret)] },
  });
  other.grants.operate(role('OtherOperator'));
  account = new TemplateAccount(stack);
});

function s3(action: string, bucket: string, key = '', more: Partial<Attempt> = {}): Attempt {
  return { service: 's3', action, path: `/${account.physicalId(bucket)}/${key}`, ...more };
}

function onSecret(action: string, secret: string): Attempt {
  return { service: 'secretsmanager', action, input: { SecretId: account.physicalId(secret) } };
}

describe('keys', () => {
  test('a client reads its certificate, and can neither change it nor read a CA key', async () => {
    expect(await account.refused('Client', onSecret('GetSecretValue', 'EtcdCertificatesClient'))).toEqual([]);
    expect(await account.refused('Client', onSecret('PutSecretValue', 'EtcdCertificatesClient'))).not.toEqual([]);
    for (const authority of ['EtcdCertificatesPeerAuthority', 'EtcdCertificatesClientAuthority']) {
      const readers = await account.whoMay(onSecret('GetSecretValue', authority));
      expect(readers).toContain(MEMBER);
      expect(readers.filter((role) => !role.startsWith('Etcd'))).toEqual([]);
      expect(await account.whoMay(onSecret('PutSecretValue', authority))).not.toContain(MEMBER);
    }
  });

  test('only members use the snapshot key, and for nothing but snapshots', async () => {
    const decrypt = (EncryptionContext?: object): Attempt => {
      const KeyId = account.physicalId('EtcdSnapshotsKey');
      return { service: 'kms', action: 'Decrypt', input: { KeyId, EncryptionContext } };
    };
    expect(await account.whoMay(decrypt(KMS_CONTEXT))).toEqual([MEMBER]);
    expect(await account.whoMay(decrypt({ 'cdk-etcd': 'other' }))).toEqual([]);
    expect(await account.whoMay(decrypt())).toEqual([]);
  });

  test('members read a secret that has a KMS key of its own', async () => {
    expect(await account.whoMay(onSecret('GetSecretValue', 'AgeKey'))).toEqual(['OtherMemberRole']);
  });
});

describe('the state bucket', () => {
  test.each([
    [STATE_KEYS.spec, [HANDLER]],
    [STATE_KEYS.release('abc'), [HANDLER]],
    [STATE_KEYS.departure('vol-1'), [HANDLER]],
    [STATE_KEYS.request, ['Operator']],
    [STATE_KEYS.upload('one.zst.age'), ['Operator']],
    [STATE_KEYS.reply('r1'), [MEMBER, 'Operator']],
    [STATE_KEYS.record, [HANDLER, MEMBER]],
    [STATE_KEYS.status('a-0'), [MEMBER]],
    [STATE_KEYS.gateWait + WAIT_KEYS.attempt, ['EtcdGateWatchdogRole']],
  ])('%s is written by %j alone', async (key, writers) => {
    const put = s3('PutObject', 'EtcdStateBucket', key, { headers: IF_ABSENT });
    expect(await account.whoMay(put)).toEqual(writers);
  });

  test.each([STATE_KEYS.spec, STATE_KEYS.request, STATE_KEYS.record])('a member cannot delete %s', async (key) => {
    expect(await account.refused(MEMBER, s3('DeleteObject', 'EtcdStateBucket', key))).toEqual(['s3:DeleteObject']);
  });
});

describe('snapshot history', () => {
  const inHistory = (action: string, key: string, more?: Partial<Attempt>) =>
    account.whoMay(s3(action, 'EtcdSnapshotsBucket', key, more));

  test.each(HISTORY)('%s is added by members, replaced by nobody, and removed by the pruner alone', async (key) => {
    for (const action of ['PutObject', 'CompleteMultipartUpload']) {
      expect(await inHistory(action, key, { headers: IF_ABSENT })).toEqual([MEMBER]);
      expect(await inHistory(action, key)).toEqual([]);
      expect(await inHistory(action, key, { headers: { 'if-match': '"etag"' } })).toEqual([]);
    }
    expect(await inHistory('DeleteObject', key)).toEqual([PRUNER]);
    expect(await inHistory('DeleteObject', key, { input: { versionId: 'v1' } })).toEqual([]);
  });

  test('only an operator removes a pin', async () => {
    expect(await inHistory('DeleteObject', `snapshots/${STEM}.pin`)).toEqual(['Operator']);
  });

  test('the pruner cannot read the data', async () => {
    expect(await inHistory('GetObject', HISTORY[0]!)).toEqual([MEMBER, 'Operator']);
  });

  test.each(['PutBucketLifecycle', 'PutBucketVersioning', 'PutBucketPolicy'])('nobody may %s', async (action) => {
    expect(await inHistory(action, '')).toEqual([]);
  });

  test("a user's bucket with a KMS key works for members, the pruner and operators", async () => {
    const refused = (role: string, action: string, suffix: string) =>
      account.refused(role, s3(action, 'Shared', `snapshots/${STEM}${suffix}`, { headers: IF_ABSENT }));
    for (const action of ['CreateMultipartUpload', 'UploadPart', 'CompleteMultipartUpload', 'PutObject', 'GetObject']) {
      expect(await refused('OtherMemberRole', action, '.db.zst.age')).toEqual([]);
    }
    expect(await refused('OtherSnapshotsPrunerHandlerRole', 'GetObject', '.json')).toEqual([]);
    expect(await refused('OtherOperator', 'GetObject', '.json')).toEqual([]);
    expect(await refused('OtherOperator', 'PutObject', '.pin')).toEqual([]);
    expect(await refused('Operator', 'GetObject', '.json')).toEqual(['s3:GetObject', 's3:ListBucket', 'kms:Decrypt']);
  });
});

describe.each([
  ['AttachVolume', 'VolumeId', 'Volume'],
  ['AttachNetworkInterface', 'NetworkInterfaceId', 'Interface'],
])('%s', (action, idField, part) => {
  test.each([
    ['Etcd', 'Etcd', [MEMBER]],
    ['Other', 'Etcd', []],
    ['Etcd', 'Other', []],
  ])("of %s's to a machine of %s is for %j", async (owner, holder, allowed) => {
    const input = {
      [idField]: account.physicalId(`${owner}GroupaMember0${part}`),
      InstanceId: account.physicalId(`${holder}GroupaMember0Group`),
    };
    expect(await account.whoMay({ service: 'ec2', action, input })).toEqual(allowed);
  });
});

test("a machine can be terminated only by its own cluster's members", async () => {
  const input = { InstanceId: [account.physicalId('EtcdGroupaMember0Group')] };
  expect(await account.whoMay({ service: 'ec2', action: 'TerminateInstances', input })).toEqual([MEMBER]);
});

test.each(['GetTemplate', 'ListExports', 'ListImports'])('an operator may %s, as preflight does', async (action) => {
  const call = { service: 'cloudformation', action, input: { StackName: 'Main' } };
  expect(await account.refused('Operator', call)).toEqual([]);
});

test('the handler reads an image parameter that another account shares', async () => {
  const call = { service: 'ssm', action: 'GetParameter', input: { Name: `${SHARED_IMAGE}:3` } };
  expect(await account.whoMay(call)).toEqual(['OtherHandlerRole']);
});
