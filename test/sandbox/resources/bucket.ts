import {
  CreateBucketCommand,
  DeleteBucketCommand,
  PutBucketTaggingCommand,
  PutBucketVersioningCommand,
  PutObjectLockConfigurationCommand,
} from '@aws-sdk/client-s3';
import { physicalName, type Context, type ResourceTypes } from './type';

export const bucketTypes: ResourceTypes = {
  'AWS::S3::Bucket': {
    properties: `BucketName VersioningConfiguration Tags BucketEncryption PublicAccessBlockConfiguration
      OwnershipControls LifecycleConfiguration LoggingConfiguration AccessControl ObjectLockEnabled
      ObjectLockConfiguration`,
    replacedBy: 'BucketName',
    async create(context) {
      const name = physicalName(context, context.properties.BucketName, 63).toLowerCase();
      await context.cloud.clients.s3.send(
        new CreateBucketCommand({
          Bucket: name,
          ObjectLockEnabledForBucket: String(context.properties.ObjectLockEnabled) === 'true' || undefined,
        }),
      );
      context.resource.physicalId = name;
      await configure(context);
      const domains = {
        DomainName: `${name}.s3.amazonaws.com`,
        RegionalDomainName: `${name}.s3.${context.cloud.region}.amazonaws.com`,
      };
      return { physicalId: name, attributes: { Arn: `arn:aws:s3:::${name}`, ...domains } };
    },
    update: configure,
    delete: ({ cloud, resource }) => cloud.clients.s3.send(new DeleteBucketCommand({ Bucket: resource.physicalId })),
  },

  'AWS::S3::BucketPolicy': {
    properties: 'Bucket PolicyDocument',
    replacedBy: 'Bucket',
    create: ({ properties }) => ({ physicalId: properties.Bucket }),
  },
};

async function configure({ cloud, resource, properties }: Context): Promise<void> {
  const { VersioningConfiguration, ObjectLockConfiguration, Tags } = properties;
  const Bucket = resource.physicalId;
  if (VersioningConfiguration)
    await cloud.clients.s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration }));
  if (ObjectLockConfiguration)
    await cloud.clients.s3.send(new PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }));
  if (Tags) await cloud.clients.s3.send(new PutBucketTaggingCommand({ Bucket, Tagging: { TagSet: Tags } }));
}
