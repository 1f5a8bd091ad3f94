import type * as s3 from 'aws-cdk-lib/aws-s3';
import { addressOf, clusterBinding, snapshotBinding, standbyBinding, type Binding } from './initial-data-bindings';
import type {
  InitialSnapshotOptions,
  SourceClusterOptions,
  StandbyOptions,
  V2SourceClusterOptions,
} from './initial-data-options';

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
