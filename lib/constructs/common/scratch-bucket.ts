import { CustomResource, Duration, RemovalPolicy, type CfnResource } from 'aws-cdk-lib';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { RESOURCE_TYPES } from '../../model/layout';
import { acknowledge } from './acknowledgements';
import { allow } from './allow';

export function privateBucket(encryptionKey?: kms.IKey): s3.BucketProps {
  return {
    versioned: true,
    enforceSSL: true,
    blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
    // Without a bucket key, each of the agents' polls would be a call to KMS.
    ...(encryptionKey ? { encryptionKey, bucketKeyEnabled: true } : { encryption: s3.BucketEncryption.S3_MANAGED }),
  };
}

/** A bucket that goes with its stack. Whatever writes to it must depend on this construct, so that it stops first. */
export class ScratchBucket extends Construct {
  public readonly bucket: s3.Bucket;
  private readonly emptier: CustomResource;

  constructor(
    scope: Construct,
    id: string,
    private readonly handler: lambda.IFunction,
    encryptionKey?: kms.IKey,
  ) {
    super(scope, id);
    this.bucket = new s3.Bucket(this, 'Bucket', {
      ...privateBucket(encryptionKey),
      removalPolicy: RemovalPolicy.DESTROY,
      // Only superseded versions expire. A current object never does.
      lifecycleRules: [
        { noncurrentVersionExpiration: Duration.days(7), abortIncompleteMultipartUploadAfter: Duration.days(1) },
      ],
    });
    acknowledge(this.bucket, 'scratchBucket');
    this.permitEmptying(this.bucket);
    this.emptier = new CustomResource(this, 'Emptier', {
      resourceType: RESOURCE_TYPES.emptyBucket,
      serviceToken: handler.functionArn,
      properties: { bucket: this.bucket.bucketName },
    });
  }

  /**
   * Empties another bucket when this one goes. That is a property of the one emptier, since a resource of its own would
   * be deleted, and so would empty the bucket, by the very deploy that says to keep it after all.
   */
  public takeAlong(other: s3.IBucket): void {
    this.permitEmptying(other);
    (this.emptier.node.defaultChild as CfnResource).addPropertyOverride('otherBucket', other.bucketName);
  }

  /** Deletes log groups when this bucket goes, except in a rollback. No deletion policy of CloudFormation's says that. */
  public takeLogsAlong(groups: readonly logs.ILogGroup[]): void {
    for (const group of groups) group.applyRemovalPolicy(RemovalPolicy.RETAIN);
    allow(
      this.handler,
      ['logs:DeleteLogGroup'],
      groups.map(({ logGroupArn }) => logGroupArn),
    );
    const names = groups.map(({ logGroupName }) => logGroupName);
    (this.emptier.node.defaultChild as CfnResource).addPropertyOverride('logGroups', names);
  }

  private permitEmptying(bucket: s3.IBucket): void {
    allow(this.handler, ['s3:ListBucketVersions'], [bucket.bucketArn]);
    allow(this.handler, ['s3:DeleteObjectVersion', 's3:DeleteObject'], [bucket.arnForObjects('*')]);
  }
}
