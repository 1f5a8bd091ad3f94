// What each kind of initial data checks, grants and puts in the spec.
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Duration, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { parseEndpoints } from '../../model/endpoints';
import { messageOf } from '../../model/errors';
import { parseTime, type Moment } from '../../model/history/moment';
import { LOG_FOLDER } from '../../model/history/segments';
import { HANDOVER_FOLDER, PORTS } from '../../model/layout';
import type { SourceCluster } from '../../model/replication/source-cluster';
import { canDecrypt } from '../../model/snapshots/can-decrypt';
import type { EncryptionConfig } from '../../model/snapshots/config';
import type { DesiredCluster } from '../../model/state/spec';
import { minorOf } from '../../model/upgrades/version';
import { allow, allowKeysOfBuckets, allowReadingSecret } from '../common/allow';
import { invalid, secondsWithin } from '../common/validation';
import type { ClusterNetwork } from '../network/cluster-network';
import type { InitialSnapshotOptions, SourceClusterOptions, StandbyOptions } from './initial-data-options';

interface Destination {
  readonly scope: Construct;
  readonly members: iam.IGrantable;
  readonly network: ClusterNetwork;
  readonly ownKeys: EncryptionConfig[];
  readonly version: string;
  readonly extraFlags?: Record<string, string>;
}

export type Binding = (to: Destination) => Pick<DesiredCluster, 'initialData' | 'sourceCluster' | 'standby'>;

interface Address {
  readonly bucket: string;
  /** With no slash at either end. */
  readonly path: string;
}

export function addressOf(where: string, given: string | s3.IBucket, givenPath?: string): Address {
  if (typeof given === 'string' && givenPath !== undefined)
    throw invalid(where, 'path', 'set beside an address', 'Put it in the address.');
  const location = typeof given === 'string' ? given : `s3://${given.bucketName}/${givenPath?.trim() ?? ''}`;
  const [, bucket, path = ''] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(location.trim()) ?? [];
  if (!bucket || !(Token.isUnresolved(bucket) || /^[a-z0-9][a-z0-9.-]{2,62}$/.test(bucket))) {
    throw invalid(where, 'location', location, "Give an address in S3, such as 's3://bucket/snapshots'.");
  }
  // IAM would take these as wildcards or variables.
  if (/[*?]|\$\{(?!Token\[)/.test(path)) {
    throw invalid(where, 'location', location, "Copy the snapshot to a key with no '*', '?' or '${'.");
  }
  return { bucket, path };
}

function arnOf(scope: Construct, bucket: string): string {
  return Stack.of(scope).formatArn({ service: 's3', region: '', account: '', resource: bucket });
}

/** Lets the members read those objects of a bucket. Returns the keys that they open them with. */
function allowReadingBackups(
  { scope, members, ownKeys }: Destination,
  bucket: string,
  objects: readonly string[],
  keys: InitialSnapshotOptions['keys'],
): EncryptionConfig[] {
  const arn = arnOf(scope, bucket);
  allow(
    members,
    ['s3:GetObject'],
    objects.map((key) => `${arn}/${key}`),
  );
  allow(members, ['s3:ListBucket'], [arn]);
  allowKeysOfBuckets(members, [arn]);
  return keys?.flatMap((key) => key._bindForReading(members)) ?? ownKeys;
}

export function standbyBinding(
  where: string,
  { bucket, path, region }: Address & { region?: string },
  options: StandbyOptions,
): Binding {
  if (/\.db\.zst(\.age)?$/.test(path))
    throw invalid(where, 'location', 'one snapshot', 'Give the folder that it is in.');
  const prefix = path && `${path}/`;
  // By default the log is kept for two.
  const limits = { least: Duration.seconds(0), most: Duration.days(1) };
  const delaySeconds = options.delay ? secondsWithin(where, 'delay', options.delay, limits) : 0;
  return (to) => {
    const { scope, members, version, extraFlags = {} } = to;
    if ('client-crl-file' in extraFlags)
      throw invalid(
        scope,
        'a key of extraFlags',
        'client-crl-file',
        "Take it out. A standby needs that flag for its primary's revocations.",
      );
    if (minorOf(version) < 5)
      throw invalid(scope, 'version', version, "A standby needs etcd 3.5 or later, to take its primary's passwords.");
    const keys = allowReadingBackups(to, bucket, [`${prefix}*`], options.keys);
    allow(members, ['s3:PutObject'], [`${arnOf(scope, bucket)}/${prefix}${HANDOVER_FOLDER}*`], {
      Null: { 's3:if-none-match': 'false' },
    });
    if (!keys.some(canDecrypt))
      throw invalid(
        where,
        'keys',
        'without one that members can use',
        'Give a KMS key, a secret or a provider that opens the backups.',
      );
    return { standby: { bucket, prefix, region, keys, delaySeconds } };
  };
}

export function snapshotBinding(where: string, { bucket, path }: Address, options: InitialSnapshotOptions): Binding {
  const moment = momentOf(where, options);
  // The path is a prefix, or else one object, whose manifest shares its stem and whose log lies beside it.
  const beside = [path.replace(/\.db\.zst(\.age)?$/, '.json')];
  if (moment)
    beside.push(...['*Z-*.json', `${LOG_FOLDER}*`].map((name) => path.replace(/[^/]*\.db\.zst(\.age)?$/, name)));
  const objects = new Set(path ? [path, `${path}/*`, ...beside] : ['*']);

  return (to) => {
    const keys = allowReadingBackups(to, bucket, [...objects], options.keys);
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

export function clusterBinding(where: string, options: SourceClusterOptions, v2?: SourceCluster['v2']): Binding {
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
