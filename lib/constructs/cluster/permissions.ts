import { Names, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { CLUSTER_TAG, STATE_KEYS } from '../../model/layout';
import { acknowledge } from '../common/acknowledgements';
import { allow } from '../common/allow';
import { requireKeyItself } from '../common/validation';

/** A role of another stack gets its policy in this one. There, the policy would make each stack wait for the other. */
export function memberRole(cluster: Construct, given?: iam.IRole): iam.IRole {
  if (iam.Role.isRole(given) && given.stack !== Stack.of(cluster)) {
    const defaultPolicyName = Names.uniqueResourceName(cluster, { maxLength: 128 });
    return iam.Role.fromRoleName(cluster, 'MemberRole', given.roleName, { defaultPolicyName });
  }
  if (given) return given;
  const role = new iam.Role(cluster, 'MemberRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
  acknowledge(role, 'memberRole');
  return role;
}

/** Members read all of the state, and write only the record, their status, a drill's result and replies to a revert. */
export function permitMembers(members: iam.IGrantable, state: s3.IBucket): void {
  allow(members, ['s3:ListBucket'], [state.bucketArn]);
  allow(members, ['s3:GetObject'], [state.arnForObjects('*')]);
  const written = [STATE_KEYS.record, STATE_KEYS.status('*'), STATE_KEYS.drill].map((key) => state.arnForObjects(key));
  allow(members, ['s3:PutObject'], written);
  allow(members, ['s3:PutObject', 's3:AbortMultipartUpload'], [state.arnForObjects(STATE_KEYS.reply('*'))]);

  // An attachment is checked against both of its ends, and both must be this cluster's.
  const ends = ['instance', 'volume', 'network-interface'].map((resource) =>
    Stack.of(state).formatArn({ service: 'ec2', resource, resourceName: '*' }),
  );
  allow(members, ['ec2:AttachVolume', 'ec2:AttachNetworkInterface'], ends, isOfCluster(state));
  // IAM cannot narrow these to a resource.
  allow(members, ['ec2:DescribeInstances', 'ec2:DescribeVolumes', 'ec2:DescribeNetworkInterfaces'], ['*']);

  // Session Manager. AWS's managed policy would also let a member read every SSM parameter.
  const channels = ['CreateControlChannel', 'CreateDataChannel', 'OpenControlChannel', 'OpenDataChannel'];
  allow(members, ['ssm:UpdateInstanceInformation', ...channels.map((action) => `ssmmessages:${action}`)], ['*']);
}

/** For replacing a machine that hangs. */
export function permitTermination(members: iam.IGrantable, state: s3.IBucket): void {
  const machines = Stack.of(state).formatArn({ service: 'ec2', resource: 'instance', resourceName: '*' });
  allow(members, ['ec2:TerminateInstances'], [machines], isOfCluster(state));
}

function isOfCluster(state: s3.IBucket): Record<string, Record<string, unknown>> {
  return { StringEquals: { [`aws:ResourceTag/${CLUSTER_TAG}`]: state.bucketName } };
}

/** To attach a volume, EC2 takes a grant on its key in the member's name. The account's default may be any of its keys. */
export function permitVolumeKey(members: iam.IGrantable, key: kms.IKey | undefined, group: Construct): void {
  if (key) requireKeyItself(group, 'volumeEncryptionKey', key);
  const keyArn = key?.keyArn ?? Stack.of(group).formatArn({ service: 'kms', resource: 'key', resourceName: '*' });
  allow(members, ['kms:CreateGrant'], [keyArn], {
    Bool: { 'kms:GrantIsForAWSResource': true },
    StringEquals: { 'kms:ViaService': `ec2.${Stack.of(group).region}.amazonaws.com` },
  });
}

/** The handler writes what the template asks for, and creates the record. */
export function permitHandler(handler: iam.IGrantable, state: s3.IBucket): void {
  allow(handler, ['s3:ListBucket'], [state.bucketArn]);
  allow(handler, ['s3:GetObject'], [state.arnForObjects('*')]);
  const keys = [STATE_KEYS.spec, STATE_KEYS.record, STATE_KEYS.release('*'), STATE_KEYS.departure('*')];
  allow(
    handler,
    ['s3:PutObject', 's3:AbortMultipartUpload'],
    keys.map((key) => state.arnForObjects(key)),
  );
  allow(handler, ['cloudformation:DescribeStacks'], [Stack.of(state).stackId]);
}
