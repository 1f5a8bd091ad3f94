import { join } from 'node:path';
import { Duration, SecretValue, Stack } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket, ObjectLockRetention } from 'aws-cdk-lib/aws-s3';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { SnapshotEncryption, type SnapshotOptions, type ChangeLogOptions } from '../../lib';
import { SnapshotConfig } from '../../lib/model/snapshots/config';
import { newCluster, templateOf, withoutBucketKeys } from '../support/synth';

const EXAMPLES = join(__dirname, '../../examples');
const KEY_ARN = 'arn:aws:kms:eu-west-1:123456789012:key/mrk-1';

function vault(stack: Stack, change = {}, id = 'Vault') {
  const program = new Asset(stack, id, { path: join(EXAMPLES, 'vault-transit.mjs') });
  return SnapshotEncryption.provider({ name: 'vault', program, environment: { VAULT_ADDR: 'https://v' }, ...change });
}

function statements(template: Template, role: string): any[] {
  const policies = Object.entries<any>(withoutBucketKeys(template).findResources('AWS::IAM::Policy'));
  return policies.find(([id]) => id.startsWith(role))![1].Properties.PolicyDocument.Statement;
}

const withAction = (all: any[], action: string) => all.filter(({ Action }) => [Action].flat().includes(action));
const only = (template: Template, type: string) => Object.values<any>(template.findResources(type))[0].Properties;

describe('with a new, locked bucket and every kind of key', () => {
  const template = templateOf((stack) => ({
    snapshots: {
      objectLock: ObjectLockRetention.compliance(Duration.days(14)),
      retention: { daily: 7 },
      encryption: [
        SnapshotEncryption.kms(Key.fromKeyArn(stack, 'Key', KEY_ARN)),
        SnapshotEncryption.secret(),
        vault(stack),
      ],
    },
  }));
  const member = statements(template, 'EtcdMemberRole');

  test('a member can add a snapshot, but not overwrite one', () => {
    const puts = withAction(member, 's3:PutObject').filter((each) => JSON.stringify(each).includes('/snapshots/'));
    expect(puts.map(({ Condition }) => Condition)).toEqual([
      { Null: { 's3:if-none-match': 'false' } },
      { Bool: { 's3:ObjectCreationOperation': 'false' } },
    ]);
  });

  test('a member decrypts with KMS only in our context', () => {
    expect(withAction(member, 'kms:Decrypt')).toMatchObject([
      { Resource: KEY_ARN, Condition: { StringEquals: { 'kms:EncryptionContext:cdk-etcd': 'snapshot' } } },
    ]);
  });

  test('the pruner deletes snapshots and segments, but cannot write, read a snapshot, remove a pin or delete a version', () => {
    const pruner = statements(template, 'EtcdSnapshotsPruner');
    const suffixes = (action: string) => JSON.stringify(withAction(pruner, action)).match(/(?<=Z-\*)[^"]+/g);
    expect(suffixes('s3:GetObject')).toEqual(['.json', '.pin']);
    expect(suffixes('s3:DeleteObject')).toEqual([
      '.json',
      '.db.zst*',
      'Z.log.zst*',
      'Z-*.roster.zst*',
      'Z.gap',
      'Z.replaced',
    ]);
    expect(JSON.stringify(pruner)).not.toMatch(/s3:Put|Version|Bypass|kms:|secretsmanager:/);
  });

  test('retention that is left out keeps its default', () => {
    const rules = Object.entries<any>(template.findResources('AWS::Events::Rule'));
    const { Targets } = rules.find(([id]) => id.includes('Pruner'))![1].Properties;
    expect(Targets[0].Input['Fn::Join'][1].at(-1)).toContain('{"last":24,"hourly":48,"daily":7,"monthly":12}');
  });

  test('the generated secret starts empty and outlives the stack', () => {
    template.hasResource('AWS::SecretsManager::Secret', {
      DeletionPolicy: 'Retain',
      Properties: Match.objectEquals({ Description: Match.stringLikeRegexp('age key') }),
    });
  });

  test('the bucket is locked, and only superseded versions expire', () => {
    const rule = { AbortIncompleteMultipartUpload: {}, NoncurrentVersionExpiration: { NoncurrentDays: 7 } };
    template.hasResourceProperties('AWS::S3::Bucket', {
      ObjectLockConfiguration: { Rule: { DefaultRetention: { Mode: 'COMPLIANCE', Days: 14 } } },
      LifecycleConfiguration: { Rules: [{ ...rule, ExpirationInDays: Match.absent() }] },
    });
  });
});

test("in a user's bucket each cluster has its own folder, and pruning can be left out", () => {
  const template = templateOf((stack) => ({
    snapshots: {
      bucket: Bucket.fromBucketName(stack, 'Own', 'own'),
      prune: false,
      encryption: [SnapshotEncryption.none()],
    },
  }));
  expect(SnapshotConfig.parse(only(template, 'Custom::EtcdSpec').request.snapshots)).toMatchObject({
    bucket: 'own',
    prefix: 'Main/Etcd/',
    encryption: [{ type: 'none' }],
  });
  template.resourceCountIs('AWS::S3::Bucket', 1);
  expect(JSON.stringify(withoutBucketKeys(template).toJSON())).not.toMatch(/Pruner|AWS::KMS|kms:(En|De)crypt/);
});

test.each([
  [' /etcd/main/ ', 's3://own/etcd/main/'],
  ['/', 's3://own/'],
])('the prefix %j gives %s', (prefix, location) => {
  const { cluster } = newCluster((stack) => ({
    snapshots: { bucket: Bucket.fromBucketName(stack, 'Own', 'own'), prefix },
  }));
  expect(cluster.snapshotLocation).toBe(location);
});

test('a key given for reading is not granted for writing', () => {
  const stack = new Stack();
  const role = new Role(stack, 'Reader', { assumedBy: new AccountRootPrincipal() });
  const secret = Secret.fromSecretNameV2(stack, 'Secret', 'etcd-key');
  for (const key of [
    SnapshotEncryption.kms(Key.fromKeyArn(stack, 'Key', KEY_ARN)),
    SnapshotEncryption.secret(secret),
  ]) {
    key._bindForReading(role);
  }
  expect(statements(Template.fromStack(stack), 'Reader').flatMap(({ Action }) => Action)).toEqual([
    'kms:Decrypt',
    'secretsmanager:GetSecretValue',
  ]);
  expect(() => SnapshotEncryption.secret()._bindForReading(role)).toThrow('A new key opens no earlier snapshot');
});

const lock = ObjectLockRetention.governance(Duration.days(1));
const token = { TOKEN: SecretValue.secretsManager('token').unsafeUnwrap() };
test.each<[RegExp, (stack: Stack) => SnapshotOptions]>([
  [/none\(\) among others/, (stack) => ({ encryption: [SnapshotEncryption.none(), vault(stack)] })],
  [/two providers named vault/, (stack) => ({ encryption: [vault(stack), vault(stack, {}, 'Other')] })],
  [/given twice/, () => ({ encryption: [SnapshotEncryption.secret(), SnapshotEncryption.secret()] })],
  [/name is 'My Vault'/, (stack) => ({ encryption: [vault(stack, { name: 'My Vault' })] })],
  [/TOKEN is 'a secret's value'/, (stack) => ({ encryption: [vault(stack, { environment: token })] })],
  [
    /Give one file/,
    (stack) => ({ encryption: [vault(stack, { program: new Asset(stack, 'Dir', { path: EXAMPLES }) })] }),
  ],
  [/retention.last is 0/, () => ({ retention: { last: 0 } })],
  [/retention.daily is 1.5/, () => ({ retention: { daily: 1.5 } })],
  [/beside prune: false/, () => ({ retention: {}, prune: false })],
  [/objectLock is 'set beside bucket'/, (stack) => ({ objectLock: lock, bucket: new Bucket(stack, 'Own') })],
  [/prefix is 'etcd\/\*'/, () => ({ prefix: 'etcd/*' })],
  [/prefix is 's3:\/\/own\/etcd'/, () => ({ prefix: 's3://own/etcd' })],
])('refuses %s', (message, snapshots) => {
  expect(() => newCluster((stack) => ({ snapshots: snapshots(stack) }))).toThrow(message);
});

test('the change log waits 10 seconds, unless it is told otherwise', () => {
  const delayOf = (changeLog?: ChangeLogOptions) =>
    Object.values<any>(templateOf({ snapshots: { changeLog } }).findResources('Custom::EtcdSpec'))[0].Properties.request
      .snapshots.changeLogSeconds;

  expect([undefined, { maxDelay: Duration.minutes(1) }, { enabled: false }].map(delayOf)).toEqual([10, 60, undefined]);
  expect(() => delayOf({ maxDelay: Duration.hours(2) })).toThrow(/changeLog.maxDelay.*1 second to 1 hour/);
  expect(() => delayOf({ maxDelay: Duration.seconds(5), enabled: false })).toThrow(/Leave out one/);
});
