import type { Duration } from 'aws-cdk-lib';
import type { SnapshotEncryption } from './snapshot-encryption';

/** When snapshots are taken, and who can open them. */
export interface SnapshotOptions {
  /**
   * The time between snapshots, from 10 seconds to 7 days.
   *
   * @default Duration.minutes(30)
   */
  readonly every?: Duration;

  /**
   * Any one of these opens a snapshot.
   *
   * @default - a new KMS key, which outlives the stack
   */
  readonly encryption?: SnapshotEncryption[];
}
