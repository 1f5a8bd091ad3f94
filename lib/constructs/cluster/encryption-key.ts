import { Annotations, ArnFormat, CfnResource, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import { CfnLogGroup } from 'aws-cdk-lib/aws-logs';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { allowKeysOfBuckets, allowViaSecretsManager } from '../common/allow';

const USE = ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'];

/**
 * Puts the cluster's logs and secrets under its key, and lets its roles use that. Buckets and volumes take it as they are
 * made. No role is named in the key's policy, so the key may be of an earlier stack.
 */
export function encryptParts(cluster: Construct, members: iam.IRole, bucketArns: string[], key?: kms.IKey): void {
  const parts = cluster.node.findAll();
  const roles = new Set([members, ...parts.filter((part) => iam.Role.isRole(part))]);
  for (const role of roles) allowKeysOfBuckets(role, bucketArns);
  if (!key) return;
  for (const role of roles) allowViaSecretsManager(role, ['kms:Decrypt', 'kms:GenerateDataKey'], key);
  for (const part of parts) if (takesKey(part)) part.kmsKeyId ??= key.keyArn;
  const added = serviceStatements(Stack.of(cluster)).map((statement) => key.addToResourcePolicy(statement));
  if (added.every(({ statementAdded }) => statementAdded)) return;
  Annotations.of(cluster).addWarningV2(
    'cdk-etcd:importedKey',
    'encryptionKey is imported, so its policy must already admit CloudWatch Logs and Auto Scaling. docs/encryption.md has the statements.',
  );
}

function takesKey(part: Construct): part is CfnLogGroup | CfnSecret {
  const types = [CfnLogGroup.CFN_RESOURCE_TYPE_NAME, CfnSecret.CFN_RESOURCE_TYPE_NAME];
  return CfnResource.isCfnResource(part) && types.includes(part.cfnResourceType);
}

/** These two services use a key in their own name. */
function serviceStatements(stack: Stack): iam.PolicyStatement[] {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  const logGroups = stack.formatArn({ service: 'logs', resource: 'log-group', resourceName: '*', arnFormat });
  const resourceName = 'aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling';
  const scaling = stack.formatArn({ service: 'iam', region: '', resource: 'role', resourceName });
  // By a condition, since KMS refuses a principal that does not exist, and that role comes with an account's first group.
  const asScaling = { ArnEquals: { 'aws:PrincipalArn': scaling } };
  const permit = (
    principal: iam.IPrincipal,
    actions: string[],
    conditions: Record<string, unknown>,
  ): iam.PolicyStatement => new iam.PolicyStatement({ principals: [principal], actions, resources: ['*'], conditions });
  return [
    permit(new iam.ServicePrincipal(`logs.${stack.region}.amazonaws.com`), USE, {
      ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups },
    }),
    permit(new iam.AnyPrincipal(), USE, asScaling),
    permit(new iam.AnyPrincipal(), ['kms:CreateGrant'], { ...asScaling, Bool: { 'kms:GrantIsForAWSResource': true } }),
  ];
}
