import { Duration, RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { EncryptionConfig } from '../../model/snapshots/config';
import type { DesiredCluster } from '../../model/state/spec';
import { acknowledge } from '../common/acknowledgements';
import { allow } from '../common/allow';
import { privateBucket } from '../common/scratch-bucket';
import { invalid, secondsWithin } from '../common/validation';
import { SnapshotEncryption } from './encryption';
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

  constructor(cluster: Construct, id: string, options: SnapshotOptions, parts: SnapshotStoreParts) {
    super(cluster, id);
    const everySeconds = secondsWithin(cluster, 'snapshots.every', options.every ?? Duration.minutes(30), {
      least: Duration.seconds(10),
      most: Duration.days(7),
    });
    if (options.bucket && options.objectLock) {
      throw invalid(cluster, 'snapshots.objectLock', 'set beside bucket', 'Set Object Lock on your bucket itself.');
    }
    if (options.prune === false && options.retention) {
      throw invalid(cluster, 'snapshots.retention', 'set beside prune: false', 'Leave out one of them.');
    }
    const defaultPrefix = options.bucket ? `${Stack.of(this).stackName}/${parts.clusterName}/` : 'snapshots/';
    const prefix = options.prefix === undefined ? defaultPrefix : checkPrefix(cluster, options.prefix);

    this.bucket = options.bucket ?? this.newBucket(options.objectLock, parts.encryptionKey);
    this.location = `s3://${this.bucket.bucketName}/${prefix}`;
    this.permit(parts.members, prefix);
    const encryption = this.bindKeys(cluster, options.encryption, parts);
    const changeLogSeconds = logDelaySeconds(cluster, options.changeLog);
    this.config = { bucket: this.bucket.bucketName, prefix, everySeconds, changeLogSeconds, encryption };
    if (options.prune ?? true) {
      const retention = checkRetention(cluster, options.retention);
      this.pruner = new SnapshotPruner(this, 'Pruner', this.bucket, {
        prefix,
        owner: parts.state.bucketName,
        retention,
      }).function;
    }
  }

  /** Members add and read. They can neither delete nor overwrite, so history is safe in an unversioned bucket too. */
  private permit(members: iam.IGrantable, prefix: string): void {
    const objects = [this.bucket.arnForObjects(`${prefix}*`)];
    allow(members, ['s3:PutObject'], objects, { Null: { 's3:if-none-match': 'false' } });
    // Starting an upload and sending its parts cannot carry that header. Completing it must.
    allow(members, ['s3:PutObject'], objects, { Bool: { 's3:ObjectCreationOperation': 'false' } });
    allow(members, ['s3:GetObject', 's3:AbortMultipartUpload'], objects);
    allow(members, ['s3:ListBucket'], [this.bucket.bucketArn]);
  }

  private bindKeys(
    cluster: Construct,
    given: SnapshotEncryption[] | undefined,
    { members, handler, encryptionKey }: SnapshotStoreParts,
  ): EncryptionConfig[] {
    const keys = given ?? [SnapshotEncryption.kms(encryptionKey ?? this.newKey())];
    const configs = keys.flatMap((key) => key._bind(members, { scope: this, handler }));
    const refuse = (value: string, fix: string): Error => invalid(cluster, 'snapshots.encryption', value, fix);
    if (configs.length === 0) throw refuse('empty', 'Give at least one, or leave it out for a new KMS key.');
    if (configs.length > 1 && configs.some(({ type }) => type === 'none')) {
      throw refuse('none() among others', 'A snapshot is either encrypted or not, so give none() alone or not at all.');
    }
    const names = configs.flatMap((config) => (config.type === 'provider' ? config.name : []));
    const repeated = names.find((name, index) => names.indexOf(name) !== index);
    if (repeated) throw refuse(`two providers named ${repeated}`, 'Give each a name of its own.');
    return configs;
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

/** Empty, or ending in one slash. It goes into IAM policies, where `*`, `?` and `$` are not text. */
function checkPrefix(cluster: Construct, text: string): string {
  const path = text.trim().replace(/^\/+|\/+$/g, '');
  const fixed = Token.isUnresolved(path) ? path.replace(/\$\{Token\[[^\]]*\]\}/g, 'x') : path;
  if (fixed.length > 512 || /[*?$\\\p{Cc}]|\/\/|(^|\/)\.\.?(\/|$)/u.test(fixed)) {
    const fix =
      "Give a folder such as 'etcd/main', of up to 512 characters, with no s3://, *, ?, $, \\ or dots for a name.";
    throw invalid(cluster, 'snapshots.prefix', text, fix);
  }
  return path && `${path}/`;
}
