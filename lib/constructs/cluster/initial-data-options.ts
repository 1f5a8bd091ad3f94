import type { Duration } from 'aws-cdk-lib';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { SnapshotEncryption } from '../snapshot/encryption';

/** Options of `InitialData.fromSnapshot`. */
export interface InitialSnapshotOptions {
  /**
   * With a bucket: the snapshot's key, or the prefix whose newest is wanted.
   *
   * @default - the top of the bucket
   */
  readonly path?: string;

  /**
   * Keys that may open the snapshot. With an age public key among them, the deploy waits for `cdk-etcd unlock` if no
   * other opens it.
   *
   * @default - the new cluster's own `snapshots.encryption`
   */
  readonly keys?: SnapshotEncryption[];

  /**
   * Replays the change log up to this time, which needs a zone: `2026-03-01T14:05:00Z`. `latest` replays all of it.
   *
   * @default - the snapshot alone
   */
  readonly at?: string;

  /**
   * Replays the change log up to this revision.
   *
   * @default - the snapshot alone
   */
  readonly revision?: number;
}

/** Options of `InitialData.standbyOf`. */
export interface StandbyOptions {
  /**
   * With a bucket: the prefix of the backups.
   *
   * @default - the top of the bucket
   */
  readonly path?: string;

  /**
   * Keys that open the backups. Members must be able to use one by themselves, so age public keys alone will not do.
   *
   * @default - this cluster's own `snapshots.encryption`
   */
  readonly keys?: SnapshotEncryption[];

  /**
   * Holds each write back for this long, up to a day. Changes to users and roles are not held back.
   *
   * @default - none
   */
  readonly delay?: Duration;
}

/** A running etcd. It is only read. */
export interface SourceClusterOptions {
  /** Its client URLs, such as `https://10.0.0.5:2379`. It must let the new cluster's `connections` in. */
  readonly endpoints: string[];

  /**
   * JSON with `ca`, `cert` and `key` in PEM, or `username` and `password`, or all five. With auth on, the user needs the
   * root role. Another `EtcdCluster`'s `clientSecret` fits.
   *
   * @default - no client certificate and no login
   */
  readonly credentials?: secretsmanager.ISecret;

  /**
   * The name that its certificates are checked against, for those that lack the address in `endpoints`.
   *
   * @default - each endpoint's host
   */
  readonly serverName?: string;
}

/** The v2 keys of a running etcd, from 2.3 to 3.5. */
export interface V2SourceClusterOptions extends SourceClusterOptions {
  /**
   * The directory or key to copy.
   *
   * @default '/'
   */
  readonly prefix?: string;

  /**
   * Paths below it with a name that starts with `_`, which v2 never lists.
   *
   * @default - none are copied
   */
  readonly hiddenPaths?: string[];
}
