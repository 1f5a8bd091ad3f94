// What the snapshots' own location and each of its copies have in common.
import { Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import type { EncryptionConfig } from '../../model/snapshots/config';
import { allow } from '../common/allow';
import { invalid } from '../common/validation';

/** Members add and read. They can neither delete nor overwrite, so history is safe in an unversioned bucket too. */
export function permitAdding(members: iam.IGrantable, bucket: s3.IBucket, prefix: string): void {
  const objects = [bucket.arnForObjects(`${prefix}*`)];
  allow(members, ['s3:PutObject'], objects, { Null: { 's3:if-none-match': 'false' } });
  // Starting an upload and sending its parts cannot carry that header. Completing it must.
  allow(members, ['s3:PutObject'], objects, { Bool: { 's3:ObjectCreationOperation': 'false' } });
  allow(members, ['s3:GetObject', 's3:AbortMultipartUpload'], objects);
  allow(members, ['s3:ListBucket'], [bucket.bucketArn]);
}

export function checkKeys(cluster: Construct, prop: string, configs: EncryptionConfig[]): EncryptionConfig[] {
  const refuse = (value: string, fix: string): Error => invalid(cluster, prop, value, fix);
  if (configs.length === 0) throw refuse('empty', 'Give at least one, or leave it out for the default.');
  if (configs.length > 1 && configs.some(({ type }) => type === 'none')) {
    throw refuse('none() among others', 'A snapshot is either encrypted or not, so give none() alone or not at all.');
  }
  const names = configs.flatMap((config) => (config.type === 'provider' ? config.name : []));
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw refuse(`two providers named ${repeated}`, 'Give each a name of its own.');
  return configs;
}

/** Empty, or ending in one slash. It goes into IAM policies, where `*`, `?` and `$` are not text. */
export function checkPrefix(cluster: Construct, prop: string, text: string): string {
  const path = text.trim().replace(/^\/+|\/+$/g, '');
  const fixed = Token.isUnresolved(path) ? path.replace(/\$\{Token\[[^\]]*\]\}/g, 'x') : path;
  if (fixed.length > 512 || /[*?$\\\p{Cc}]|\/\/|(^|\/)\.\.?(\/|$)/u.test(fixed)) {
    const fix =
      "Give a folder such as 'etcd/main', of up to 512 characters, with no s3://, *, ?, $, \\ or dots for a name.";
    throw invalid(cluster, prop, text, fix);
  }
  return path && `${path}/`;
}
