import { Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { EncryptionConfig } from '../model/snapshot-config';
import type { Request } from '../model/spec';
import { allow } from './allow';
import type { SnapshotEncryption } from './snapshot-encryption';
import { invalid } from './validation';

/** Options of `InitialData.fromSnapshot`. */
export interface InitialSnapshotOptions {
  /**
   * Keys that may open the snapshot. With an age public key among them, the deploy waits for `cdk-etcd unlock` if no
   * other opens it.
   *
   * @default - the new cluster's own `snapshots.encryption`
   */
  readonly keys?: SnapshotEncryption[];
}

const WHERE = 'InitialData.fromSnapshot';

/** What a new cluster starts with. It is used once, and never touches a cluster that has data. */
export class InitialData {
  /** A snapshot in S3, cdk-etcd's or another tool's: `s3://bucket/key`, or `s3://bucket/prefix` for its newest. */
  public static fromSnapshot(location: string, options: InitialSnapshotOptions = {}): InitialData {
    const [, bucket, path = ''] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(location.trim()) ?? [];
    if (!bucket || !(Token.isUnresolved(bucket) || /^[a-z0-9][a-z0-9.-]{2,62}$/.test(bucket))) {
      throw invalid(WHERE, 'location', location, "Give an address in S3, such as 's3://bucket/snapshots'.");
    }
    // IAM would take these as wildcards or variables.
    if (/[*?]|\$\{(?!Token\[)/.test(path)) {
      throw invalid(WHERE, 'location', location, "Copy the snapshot to a key with no '*', '?' or '${'.");
    }
    return new InitialData(bucket, path, options.keys);
  }

  private constructor(
    private readonly bucket: string,
    private readonly path: string,
    private readonly keys?: SnapshotEncryption[],
  ) {}

  /** @internal */
  public _bind(scope: Construct, members: iam.IGrantable, ownKeys: EncryptionConfig[]): Request['initialData'] {
    const { bucket, path } = this;
    const arn = Stack.of(scope).formatArn({ service: 's3', region: '', account: '', resource: bucket });
    // The path is one object, whose manifest shares its stem, or else a prefix.
    const objects = path ? [path, `${path}/*`, path.replace(/\.db\.zst(\.age)?$/, '.json')] : ['*'];
    allow(
      members,
      ['s3:GetObject'],
      [...new Set(objects)].map((key) => `${arn}/${key}`),
    );
    allow(members, ['s3:ListBucket'], [arn]);
    return {
      location: `s3://${bucket}/${path}`,
      keys: this.keys?.flatMap((key) => key._bindForReading(members)) ?? ownKeys,
    };
  }
}
