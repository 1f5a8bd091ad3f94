import { Duration, NestedStack, RemovalPolicy } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import type { IVpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket, ObjectLockRetention } from 'aws-cdk-lib/aws-s3';
import { EtcdCluster, EtcdVersion, SnapshotEncryption } from '../../lib';
import { newCluster, templateOf } from '../support/synth';

const { DESTROY, RETAIN, SNAPSHOT, RETAIN_ON_UPDATE_OR_DELETE } = RemovalPolicy;
const nodeGroups = [{ name: 'a', members: 1 }];
const LOGS = ['EtcdHandlerLog', 'EtcdMonitoringLog'];

function kept(template: Template): string[] {
  const stays = (policy = 'Delete') => policy !== 'Delete';
  return Object.entries<any>(template.toJSON().Resources)
    .filter(([, { DeletionPolicy, UpdateReplacePolicy }]) => stays(DeletionPolicy) || stays(UpdateReplacePolicy))
    .map(([id]) => id.slice(0, -8));
}

test('every policy but DESTROY is the default, with which nothing may empty the snapshot bucket', () => {
  const byDefault = templateOf({ nodeGroups });

  for (const removalPolicy of [RETAIN, SNAPSHOT, RETAIN_ON_UPDATE_OR_DELETE]) {
    expect(templateOf({ nodeGroups, removalPolicy }).toJSON()).toEqual(byDefault.toJSON());
  }
  expect(kept(byDefault)).toEqual(expect.arrayContaining(['EtcdSnapshotsBucket', 'EtcdGroupaMember0Volume']));
  byDefault.hasResourceProperties('Custom::EmptyBucketOnDelete', { otherBucket: Match.absent() });
});

test('DESTROY leaves nothing: the emptier has the snapshots, and the logs that a rollback must keep', () => {
  const template = templateOf({ nodeGroups, removalPolicy: DESTROY });

  expect(kept(template)).toEqual(LOGS);
  template.hasResourceProperties('Custom::EmptyBucketOnDelete', {
    otherBucket: { Ref: Match.stringLikeRegexp('^EtcdSnapshotsBucket') },
    logGroups: LOGS.toReversed().map((id) => ({ Ref: Match.stringLikeRegexp(`^${id}`) })),
  });
});

test("DESTROY leaves a user's own bucket and key alone", () => {
  const template = templateOf((stack) => ({
    nodeGroups,
    removalPolicy: DESTROY,
    snapshots: { bucket: new Bucket(stack, 'Mine'), encryption: [SnapshotEncryption.kms(new Key(stack, 'MyKey'))] },
  }));

  expect(kept(template)).toEqual(['Mine', 'MyKey', ...LOGS]);
  template.hasResourceProperties('Custom::EmptyBucketOnDelete', { otherBucket: Match.absent() });
});

test('DESTROY is refused beside Object Lock', () => {
  const snapshots = { objectLock: ObjectLockRetention.compliance(Duration.days(7)) };

  expect(() => newCluster({ removalPolicy: DESTROY, snapshots })).toThrow('Locked snapshots cannot be deleted');
});

test('applyRemovalPolicy does what the prop does, and never seems to undo DESTROY', () => {
  const { stack, cluster } = newCluster({ nodeGroups });

  cluster.applyRemovalPolicy(DESTROY);

  expect(Template.fromStack(stack).toJSON()).toEqual(templateOf({ nodeGroups, removalPolicy: DESTROY }).toJSON());
  expect(() => cluster.applyRemovalPolicy(RETAIN)).toThrow('cannot be undone');
});

test('DESTROY is refused beside a snapshot bucket that is retained, which it would empty', () => {
  const { stack, cluster } = newCluster({ nodeGroups, removalPolicy: DESTROY });

  cluster.snapshotBucket.applyRemovalPolicy(RETAIN);

  expect(() => Template.fromStack(stack)).toThrow('would empty it and delete its key');
});

test('DESTROY leaves alone what a user has put below the cluster', () => {
  const { stack, cluster } = newCluster({ nodeGroups });
  new Bucket(cluster, 'Mine');

  cluster.applyRemovalPolicy(DESTROY);

  expect(kept(Template.fromStack(stack))).toEqual([...LOGS, 'EtcdMine']);
});

test("deletionProtection protects the stack, or a nested one's root, and keeps the volumes", () => {
  const { stack } = newCluster({ nodeGroups });
  expect(stack.terminationProtection).toBe(false);
  const nested = new NestedStack(stack, 'Nested');
  const vpc = stack.node.findChild('Vpc') as IVpc;

  new EtcdCluster(nested, 'Etcd', { vpc, version: EtcdVersion.of('3.6.14'), nodeGroups, deletionProtection: true });

  expect(stack.terminationProtection).toBe(true);
  Template.fromStack(nested).hasResource('AWS::EC2::Volume', { DeletionPolicy: 'RetainExceptOnCreate' });
  expect(() => newCluster({ deletionProtection: true, removalPolicy: DESTROY })).toThrow('deletionProtection keeps');
});
