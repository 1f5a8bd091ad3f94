import type { Duration } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { SnapshotEncryption } from '../snapshot/encryption';
import { addressOf, clusterBinding, snapshotBinding, standbyBinding, type Binding } from './initial-data-bindings';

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

/** What a new cluster starts with. It never touches the data of a cluster that serves clients. */
export class InitialData {
  /**
   * A snapshot in S3, cdk-etcd's or another tool's.
   *
   * @param location `s3://bucket/key`, `s3://bucket/prefix` for its newest, or a bucket with `options.path`
   */
  public static fromSnapshot(location: string | s3.IBucket, options: InitialSnapshotOptions = {}): InitialData {
    const where = 'InitialData.fromSnapshot';
    return new InitialData(snapshotBinding(where, addressOf(where, location, options.path), options));
  }

  /**
   * Follows another cluster's backups, revision for revision, and stays closed to clients until `cdk-etcd promote`.
   * A cluster that has data of its own follows them once that other cluster has taken over from it.
   *
   * @param location `s3://bucket/prefix` of the primary's snapshots or of one of its `snapshots.copies`, or a bucket with `options.path`
   */
  public static standbyOf(location: string | s3.IBucket, options: StandbyOptions = {}): InitialData {
    const where = 'InitialData.standbyOf';
    const region = typeof location === 'string' ? undefined : location.env.region;
    return new InitialData(standbyBinding(where, { ...addressOf(where, location, options.path), region }, options));
  }

  /**
   * An exact copy of an etcd, 3.1 or later, with its revisions, leases and users. The copy follows its source, and stays
   * closed to clients, until `cdk-etcd cutover`.
   */
  public static fromCluster(options: SourceClusterOptions): InitialData {
    return new InitialData(clusterBinding('InitialData.fromCluster', options));
  }

  /** An etcd's v2 keys, as v3 keys. They are read once, so stop their writers first. */
  public static fromV2Cluster(options: V2SourceClusterOptions): InitialData {
    const v2 = { prefix: options.prefix ?? '/', hidden: options.hiddenPaths ?? [] };
    return new InitialData(clusterBinding('InitialData.fromV2Cluster', options, v2));
  }

  /** @internal */
  public readonly _bind: Binding;

  private constructor(bind: Binding) {
    this._bind = bind;
  }
}
