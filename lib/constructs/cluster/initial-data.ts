import { Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { parseEndpoints } from '../../model/endpoints';
import { messageOf } from '../../model/errors';
import { PORTS } from '../../model/layout';
import type { SourceCluster } from '../../model/replication/source-cluster';
import type { EncryptionConfig } from '../../model/snapshots/config';
import { parseTime, type Moment } from '../../model/history/moment';
import { LOG_FOLDER } from '../../model/history/segments';
import type { DesiredCluster } from '../../model/state/spec';
import { allow, allowKeysOfBuckets, allowReadingSecret } from '../common/allow';
import { invalid } from '../common/validation';
import type { ClusterNetwork } from '../network/cluster-network';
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

interface Destination {
  readonly scope: Construct;
  readonly members: iam.IGrantable;
  readonly network: ClusterNetwork;
  readonly ownKeys: EncryptionConfig[];
}

type Binding = (to: Destination) => Pick<DesiredCluster, 'initialData' | 'sourceCluster'>;

/** What a new cluster starts with. It is used once, and never touches a cluster that has data. */
export class InitialData {
  /**
   * A snapshot in S3, cdk-etcd's or another tool's.
   *
   * @param location `s3://bucket/key`, `s3://bucket/prefix` for its newest, or a bucket with `options.path`
   */
  public static fromSnapshot(location: string | s3.IBucket, options: InitialSnapshotOptions = {}): InitialData {
    const where = 'InitialData.fromSnapshot';
    if (typeof location !== 'string') {
      return new InitialData(
        snapshotBinding(where, `s3://${location.bucketName}/${options.path?.trim() ?? ''}`, options),
      );
    }
    if (options.path !== undefined) throw invalid(where, 'path', 'set beside an address', 'Put it in the address.');
    return new InitialData(snapshotBinding(where, location, options));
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

function snapshotBinding(where: string, location: string, options: InitialSnapshotOptions): Binding {
  const [, bucket, path = ''] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(location.trim()) ?? [];
  if (!bucket || !(Token.isUnresolved(bucket) || /^[a-z0-9][a-z0-9.-]{2,62}$/.test(bucket))) {
    throw invalid(where, 'location', location, "Give an address in S3, such as 's3://bucket/snapshots'.");
  }
  // IAM would take these as wildcards or variables.
  if (/[*?]|\$\{(?!Token\[)/.test(path)) {
    throw invalid(where, 'location', location, "Copy the snapshot to a key with no '*', '?' or '${'.");
  }
  const moment = momentOf(where, options);
  // The path is a prefix, or else one object, whose manifest shares its stem and whose log lies beside it.
  const beside = [path.replace(/\.db\.zst(\.age)?$/, '.json')];
  if (moment)
    beside.push(...['*Z-*.json', `${LOG_FOLDER}*`].map((name) => path.replace(/[^/]*\.db\.zst(\.age)?$/, name)));
  const objects = new Set(path ? [path, `${path}/*`, ...beside] : ['*']);

  return ({ scope, members, ownKeys }) => {
    const arn = Stack.of(scope).formatArn({ service: 's3', region: '', account: '', resource: bucket });
    allow(
      members,
      ['s3:GetObject'],
      [...objects].map((key) => `${arn}/${key}`),
    );
    allow(members, ['s3:ListBucket'], [arn]);
    allowKeysOfBuckets(members, [arn]);
    const keys = options.keys?.flatMap((key) => key._bindForReading(members)) ?? ownKeys;
    return { initialData: { location: `s3://${bucket}/${path}`, keys, moment } };
  };
}

function momentOf(where: string, { at, revision }: InitialSnapshotOptions): Moment | undefined {
  if (revision !== undefined) {
    if (at !== undefined) throw invalid(where, 'revision', 'set beside at', 'Leave out one of them.');
    if (Token.isUnresolved(revision) || (Number.isSafeInteger(revision) && revision > 0)) return { revision };
    throw invalid(where, 'revision', revision, 'Give a whole number, 1 or more.');
  }
  if (at === undefined) return undefined;
  if (Token.isUnresolved(at)) throw invalid(where, 'at', at, 'Give a fixed time.');
  try {
    return { at: parseTime(at) };
  } catch (error) {
    throw invalid(where, 'at', at, messageOf(error));
  }
}

function clusterBinding(where: string, options: SourceClusterOptions, v2?: SourceCluster['v2']): Binding {
  const { endpoints, credentials, serverName } = options;
  const ports = new Set(portsOf(where, endpoints));
  return ({ members, network }) => {
    for (const port of ports) network.allowToSource(port);
    if (credentials) allowReadingSecret(members, credentials);
    return { sourceCluster: { endpoints, secretArn: credentials?.secretArn, serverName: serverName?.trim(), v2 } };
  };
}

/** An endpoint whose port is known only at deploy time is taken to use etcd's own. */
function portsOf(where: string, endpoints: string[]): number[] {
  if (Token.isUnresolved(endpoints)) return [PORTS.client];
  const known = endpoints.map((text) =>
    text.replace(/:\$\{Token\[[^\]]*\]\}/g, '').replace(/\$\{Token\[[^\]]*\]\}/g, 'host'),
  );
  try {
    return parseEndpoints(known.join(','), true).map((url) => Number(/\d+$/.exec(url)?.[0]));
  } catch (error) {
    // The value is left out, since it may hold a password.
    throw new Error(`${where}: endpoints: ${messageOf(error)}`, { cause: error });
  }
}
