import { Stack, Token, type IResource } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';

/** Grants exactly these actions. The CDK's own `grantRead` and the like are far wider. */
export function allow(
  grantee: iam.IGrantable,
  actions: string[],
  resources: string[],
  conditions?: Record<string, Record<string, unknown>>,
): iam.Grant {
  return iam.Grant.addToPrincipal({ grantee, actions, resourceArns: resources, conditions });
}

/**
 * Joins the grants that were made on something of `owner`'s with `allow`. Those write only the grantee's own policy, which would give
 * nothing to a service, or to a principal of another account.
 */
export function inSameAccount(
  owner: IResource | Stack,
  { grantPrincipal }: iam.IGrantable,
  grants: iam.Grant[],
): iam.Grant {
  const { principalAccount: theirs } = grantPrincipal;
  const places = Stack.isStack(owner) ? [owner] : [owner.env, owner.stack];
  const ours = places.find(({ account }) => !Token.isUnresolved(account))?.account;
  const isAbroad = ours && theirs && !Token.isUnresolved(theirs) && theirs !== ours;
  if (!isAbroad && grants.every(({ success }) => success)) return grants.reduce((all, grant) => all.combine(grant));
  throw new Error(
    `${owner.node.path}: a grant needs a role, a user or a group in the same account. For another account, grant a role here that it may assume.`,
  );
}

/** For a user's secret. `grantRead` would name the role in the policy of its key, and so tie the key's stack to this one. */
export function allowReadingSecret(grantee: iam.IGrantable, secret: secretsmanager.ISecret): void {
  // A secret that was imported by name lacks the end of its ARN.
  allow(grantee, ['secretsmanager:GetSecretValue'], [secret.secretFullArn ?? `${secret.secretArn}-??????`]);
  if (secret.encryptionKey) allowViaSecretsManager(grantee, ['kms:Decrypt'], secret.encryptionKey);
}

export function allowViaSecretsManager(grantee: iam.IGrantable, actions: string[], key: kms.IKey): void {
  allow(grantee, actions, [key.keyArn], { StringLike: { 'kms:ViaService': 'secretsmanager.*.amazonaws.com' } });
}

/**
 * Any key, but only through S3 and for these buckets' objects. An object keeps the key that it was written under, also when a
 * rollback or an edit has taken that key out of the template.
 */
export function allowKeysOfBuckets(grantee: iam.IGrantable, bucketArns: string[]): iam.Grant {
  return allow(grantee, ['kms:Decrypt', 'kms:GenerateDataKey'], ['*'], {
    StringLike: {
      'kms:ViaService': 's3.*.amazonaws.com',
      'kms:EncryptionContext:aws:s3:arn': bucketArns.flatMap((arn) => [arn, `${arn}/*`]),
    },
  });
}

/** For a secret of the cluster's own. */
export function allowConnecting(grantee: iam.IGrantable, secret: secretsmanager.ISecret): iam.Grant {
  if (secret.encryptionKey) allowViaSecretsManager(grantee, ['kms:Decrypt'], secret.encryptionKey);
  const actions = ['secretsmanager:GetSecretValue', 'secretsmanager:DescribeSecret'];
  return inSameAccount(secret, grantee, [allow(grantee, actions, [secret.secretArn])]);
}
