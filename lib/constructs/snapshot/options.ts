import type { Duration } from 'aws-cdk-lib';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type { SnapshotEncryption } from './encryption';

/** When snapshots are taken, where they go, who can open them, and which are kept. */
export interface SnapshotOptions {
  /**
   * The time between snapshots, from 10 seconds to 7 days.
   *
   * @default Duration.minutes(30)
   */
  readonly every?: Duration;

  /**
   * The log of every write, from which any moment between snapshots can be restored.
   *
   * @default - a write is in the bucket within 10 seconds
   */
  readonly changeLog?: ChangeLogOptions;

  /**
   * Any one of these opens a snapshot.
   *
   * @default - the cluster's `encryptionKey`, or a new KMS key, which outlives the stack
   */
  readonly encryption?: SnapshotEncryption[];

  /**
   * Which snapshots pruning keeps.
   *
   * @default - the last 24, and one for each of 48 hours, 30 days and 12 months
   */
  readonly retention?: SnapshotRetention;

  /**
   * Whether a function removes, every hour, the snapshots that `retention` does not keep.
   *
   * @default true
   */
  readonly prune?: boolean;

  /**
   * A bucket of your own. Its settings are left as they are.
   *
   * @default - a new versioned bucket, which outlives the stack
   */
  readonly bucket?: s3.IBucket;

  /**
   * The folder in the bucket.
   *
   * @default - `snapshots/`, or in your own bucket `<stack>/<cluster>/`
   */
  readonly prefix?: string;

  /**
   * Locks each object in the new bucket for this long. A snapshot is not pruned while it is locked.
   *
   * @default - no Object Lock
   */
  readonly objectLock?: s3.ObjectLockRetention;

  /**
   * Further buckets, in another Region or account, that every snapshot and the change log are copied to.
   *
   * @default - none
   */
  readonly copies?: SnapshotCopy[];
}

/** A copy of the backups, which restores with the cluster's own Region gone. */
export interface SnapshotCopy {
  /** Up to 20 lower-case letters, digits and dashes. It names the copy's metric and alarms. */
  readonly name: string;

  /** Import one in another Region with `Bucket.fromBucketAttributes`, and give its `region`. Its settings are left as they are. */
  readonly bucket: s3.IBucket;

  /**
   * The folder in the bucket.
   *
   * @default - `<region>/<stack>/<cluster>/`
   */
  readonly prefix?: string;

  /**
   * Any one of these opens the copy. At least one must be kept somewhere else than the cluster is.
   *
   * @default - the snapshots' own keys, of which the same holds
   */
  readonly encryption?: SnapshotEncryption[];

  /**
   * Which snapshots the copy keeps.
   *
   * @default - the last 24, and one for each of 48 hours, 30 days and 12 months
   */
  readonly retention?: SnapshotRetention;

  /**
   * Whether a function of this stack prunes the copy. Without it, no role of this stack can delete anything there.
   *
   * @default true
   */
  readonly prune?: boolean;
}

/** The change log lies beside the snapshots, under the same keys. It is kept back to the oldest `last` or `hourly` one. */
export interface ChangeLogOptions {
  /**
   * Whether there is one.
   *
   * @default true
   */
  readonly enabled?: boolean;

  /**
   * How long a write may wait to be shipped, from 1 second to 1 hour. Each wait with a write in it costs one object.
   *
   * @default Duration.seconds(10)
   */
  readonly maxDelay?: Duration;
}

/** A snapshot is kept if any of these keeps it, or if it is pinned. Periods are in UTC, and empty ones do not count. */
export interface SnapshotRetention {
  /**
   * How many of the newest to keep. At least 1.
   *
   * @default 24
   */
  readonly last?: number;

  /**
   * For how many hours to keep the hour's first snapshot.
   *
   * @default 48
   */
  readonly hourly?: number;

  /**
   * For how many days to keep the day's first snapshot.
   *
   * @default 30
   */
  readonly daily?: number;

  /**
   * For how many months to keep the month's first snapshot.
   *
   * @default 12
   */
  readonly monthly?: number;
}
