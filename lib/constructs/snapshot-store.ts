import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { Request } from '../model/spec';
import { allow } from './allow';
import type { SnapshotOptions } from './snapshot-options';
import { PRIVATE_BUCKET } from './scratch-bucket';
import { SnapshotEncryption } from './snapshot-encryption';
import { invalid, secondsWithin } from './validation';

const PREFIX = 'snapshots/';

export interface SnapshotStoreParts {
  readonly clusterName: string;
  /** What marks a snapshot as this cluster's. */
  readonly owner: string;
  readonly members: iam.IGrantable;
  readonly handler: lambda.IFunction;
}

/** The snapshot bucket and its default key. Both outlive the stack. */
export class SnapshotStore extends Construct {
  public readonly bucket: s3.Bucket;
  public readonly location: string;
  public readonly config: Request['snapshots'];

  constructor(cluster: Construct, id: string, options: SnapshotOptions, { members, handler }: SnapshotStoreParts) {
    super(cluster, id);
    const everySeconds = secondsWithin(cluster, 'snapshots.every', options.every ?? Duration.minutes(30), {
      least: Duration.seconds(10),
      most: Duration.days(7),
    });
    if (options.encryption?.length === 0) {
      throw invalid(cluster, 'snapshots.encryption', 'empty', 'Give at least one, or leave it out for a new KMS key.');
    }

    // Retained even if the first deploy fails: by then it may hold a snapshot, and deleting it would fail the rollback.
    this.bucket = new s3.Bucket(this, 'Bucket', {
      ...PRIVATE_BUCKET,
      removalPolicy: RemovalPolicy.RETAIN,
      lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(1) }],
    });
    this.location = this.bucket.s3UrlForObject(PREFIX);
    // No delete, and the bucket is versioned, so a member cannot destroy history.
    allow(members, ['s3:PutObject', 's3:AbortMultipartUpload'], [this.bucket.arnForObjects(`${PREFIX}*`)]);
    allow(members, ['s3:GetObject'], [this.bucket.arnForObjects(`${PREFIX}*`)]);
    allow(members, ['s3:ListBucket'], [this.bucket.bucketArn]);

    const encryption = options.encryption ?? [SnapshotEncryption.kms(this.newKey())];
    this.config = {
      bucket: this.bucket.bucketName,
      prefix: PREFIX,
      everySeconds,
      encryption: encryption.flatMap((each) => each._bind(members, { scope: this, handler })),
    };
  }

  private newKey(): kms.Key {
    return new kms.Key(this, 'Key', {
      description: 'cdk-etcd: opens the snapshots of an etcd cluster',
      enableKeyRotation: true,
      removalPolicy: RemovalPolicy.RETAIN,
    });
  }
}
