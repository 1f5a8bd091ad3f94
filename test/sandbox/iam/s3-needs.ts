import type { Call } from '../front/front';
import { isTrue } from '../resources/type';
import { resourceIn, type Inventory, type Need } from './inventory';
import { kmsNeeds } from './kms-needs';

/** Calls on a bucket itself, and the action that each is checked as. */
const BUCKET_ACTIONS: Record<string, string> = {
  HeadBucket: 'ListBucket',
  ListObjects: 'ListBucket',
  ListObjectsV2: 'ListBucket',
  ListObjectVersions: 'ListBucketVersions',
  GetBucketPolicy: 'GetBucketPolicy',
  PutBucketPolicy: 'PutBucketPolicy',
  GetBucketTagging: 'GetBucketTagging',
  PutBucketLifecycle: 'PutLifecycleConfiguration',
  PutBucketVersioning: 'PutBucketVersioning',
};

export function s3Needs(inventory: Inventory, { action, path, input, headers }: Call): Need[] | undefined {
  const [, bucket = '', key = ''] = /^\/([^/]+)\/?(.*)$/s.exec(path) ?? [];
  const bucketArn = `arn:aws:s3:::${bucket}`;
  const resourcePolicy = resourceIn(inventory, 'AWS::S3::BucketPolicy', bucket)?.properties.PolicyDocument;
  const onBucket = (name: string, context?: Need['context']): Need => {
    return { action: `s3:${name}`, resource: bucketArn, context, resourcePolicy };
  };
  const onObject = (name: string, context?: Need['context'], objectKey = key): Need => {
    return { ...onBucket(name, context), resource: `${bucketArn}/${objectKey}` };
  };
  const sent = (from: Record<string, unknown>, ...names: string[]): Record<string, string> =>
    Object.fromEntries(names.flatMap((name) => (from[name] === undefined ? [] : [[`s3:${name}`, String(from[name])]])));
  const ofBucketKey = (...actions: string[]): Need[] => {
    const [rule] =
      resourceIn(inventory, 'AWS::S3::Bucket', bucket)?.properties.BucketEncryption
        ?.ServerSideEncryptionConfiguration ?? [];
    const kmsKey = rule?.ServerSideEncryptionByDefault?.KMSMasterKeyID;
    if (!kmsKey) return [];
    const encryptionContext = { 'aws:s3:arn': isTrue(rule.BucketKeyEnabled) ? bucketArn : `${bucketArn}/${key}` };
    return kmsNeeds(inventory, actions, { key: kmsKey, encryptionContext, via: 's3' });
  };
  const create = (): Need[] => [
    onObject('PutObject', { 's3:ObjectCreationOperation': 'true', ...sent(headers, 'if-none-match', 'if-match') }),
    ...(headers['if-match'] ? [onObject('GetObject')] : []),
  ];
  const remove = (objectKey: string, versionId?: string): Need =>
    onObject(versionId ? 'DeleteObjectVersion' : 'DeleteObject', undefined, objectKey);
  const read = (): Need[] => [
    onObject(input.versionId ? 'GetObjectVersion' : 'GetObject'),
    { ...onBucket('ListBucket'), onlyIfMissing: true },
  ];

  switch (action) {
    case 'GetObject':
      return [...read(), ...ofBucketKey('Decrypt')];
    case 'HeadObject':
      return [...read(), ...(headers['x-amz-checksum-mode'] ? ofBucketKey('Decrypt') : [])];
    case 'PutObject':
      return [...create(), ...ofBucketKey('GenerateDataKey')];
    case 'CreateMultipartUpload':
    case 'UploadPart':
      return [
        onObject('PutObject', { 's3:ObjectCreationOperation': 'false' }),
        ...ofBucketKey('GenerateDataKey', 'Decrypt'),
      ];
    case 'CompleteMultipartUpload':
      return [...create(), ...ofBucketKey('Decrypt')];
    case 'AbortMultipartUpload':
      return [onObject('AbortMultipartUpload')];
    case 'DeleteObject':
      return [remove(key, input.versionId), ...(headers['if-match'] ? [onObject('GetObject')] : [])];
    case 'DeleteObjects':
      return input.Objects.map(({ Key, VersionId }: Record<string, string>) => remove(Key!, VersionId));
    default: {
      const name = BUCKET_ACTIONS[action];
      return name === undefined ? undefined : [onBucket(name, sent(input, 'prefix', 'delimiter', 'max-keys'))];
    }
  }
}
