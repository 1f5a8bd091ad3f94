import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { DesiredCluster } from '../../model/state/spec';
import { acknowledge } from '../common/acknowledgements';
import { privateBucket } from '../common/scratch-bucket';
import { invalid, secondsWithin } from '../common/validation';
import { addCopies, type BoundCopy } from './copies';
import { SnapshotEncryption } from './encryption';
import { checkKeys, checkPrefix, permitAdding } from './location';
import type { ChangeLogOptions, SnapshotOptions } from './options';
import { checkRetention, SnapshotPruner } from './pruner';

export interface SnapshotStoreParts {
  readonly clusterName: string;
  /** Its name marks a snapshot as this cluster's. */
  readonly state: s3.IBucket;
  readonly members: iam.IGrantable;
  readonly handler: lambda.IFunction;
  readonly encryptionKey?: kms.IKey;
}

/** Where a cluster's snapshots go, their keys and their pruner. A bucket or key that it creates outlives the stack. */
export class SnapshotStore extends Construct {
  public readonly bucket: s3.IBucket;
  public readonly location: string;
  public readonly config: DesiredCluster['snapshots'];
  public readonly pruner?: lambda.IFunction;
  public readonly copies: readonly BoundCopy[];

  constructor(cluster: Construct, id: string, options: SnapshotOptions, parts: SnapshotStoreParts) {
    super(cluster, id);
    const everySeconds = secondsWithin(cluster, 'snapshots.every', options.every ?? Duration.minutes(30), {
      least: Duration.seconds(10),
      most: Duration.days(7),
    });
    if (options.bucket && options.objectLock) {
      throw invalid(cluster, 'snapshots.objectLock', 'set beside bucket', 'Set Object Lock on your bucket itself.');
    }
    const retention = checkRetention(cluster, 'snapshots', options);
    const defaultPrefix = options.bucket ? `${Stack.of(this).stackName}/${parts.clusterName}/` : 'snapshots/';
    const prefix =
      options.prefix === undefined ? defaultPrefix : checkPrefix(cluster, 'snapshots.prefix', options.prefix);

    this.bucket = options.bucket ?? this.newBucket(options.objectLock, parts.encryptionKey);
    this.location = `s3://${this.bucket.bucketName}/${prefix}`;
    permitAdding(parts.members, this.bucket, prefix);
    const keys = options.encryption ?? [SnapshotEncryption.kms(parts.encryptionKey ?? this.newKey())];
    const configs = keys.flatMap((key) => key._bind(parts.members, { scope: this, handler: parts.handler }));
    const encryption = checkKeys(cluster, 'snapshots.encryption', configs);
    const changeLogSeconds = logDelaySeconds(cluster, options.changeLog);
    const own = { bucket: this.bucket.bucketName, prefix, everySeconds, changeLogSeconds, encryption };
    if (retention) {
      const job = { prefix, owner: parts.state.bucketName, retention };
      this.pruner = new SnapshotPruner(this, 'Pruner', this.bucket, job).function;
    }

    this.copies = addCopies(this, options.copies ?? [], { ...parts, cluster, own, keys });
    this.config = { ...own, copies: this.copies.length > 0 ? this.copies.map(({ config }) => config) : undefined };
  }

  private newBucket(objectLock?: s3.ObjectLockRetention, encryptionKey?: kms.IKey): s3.Bucket {
    // Retained even if the first deploy fails: by then it may hold a snapshot, and deleting it would fail the rollback.
    const bucket = new s3.Bucket(this, 'Bucket', {
      ...privateBucket(encryptionKey),
      removalPolicy: RemovalPolicy.RETAIN,
      objectLockDefaultRetention: objectLock,
      // A pruned snapshot can be brought back for a week. A current object never expires.
      lifecycleRules: [
        {
          abortIncompleteMultipartUploadAfter: Duration.days(1),
          noncurrentVersionExpiration: Duration.days(7),
          expiredObjectDeleteMarker: true,
        },
      ],
    });
    acknowledge(bucket, 'snapshotBucket');
    return bucket;
  }

  private newKey(): kms.Key {
    return new kms.Key(this, 'Key', {
      description: 'cdk-etcd: opens the snapshots of an etcd cluster',
      enableKeyRotation: true,
      removalPolicy: RemovalPolicy.RETAIN,
    });
  }
}

function logDelaySeconds(cluster: Construct, { enabled = true, maxDelay }: ChangeLogOptions = {}): number | undefined {
  const prop = 'snapshots.changeLog.maxDelay';
  if (!enabled && maxDelay) throw invalid(cluster, prop, 'set beside enabled: false', 'Leave out one of them.');
  const limits = { least: Duration.seconds(1), most: Duration.hours(1) };
  return enabled ? secondsWithin(cluster, prop, maxDelay ?? Duration.seconds(10), limits) : undefined;
}
