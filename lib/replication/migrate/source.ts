import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import type { KeyValue } from '../../etcd/grpc/data-protocol';
import { readV2 } from '../../etcd/http/v2';
import { CompactedError, read, scan } from '../../etcd/kv';
import { leaseTime } from '../../etcd/leases';
import { prefixRange, type KeyRange } from '../../model/replication/key-range';
import { NO_LEASE } from '../../model/replication/migration';
import { flattenV2, type V2Node } from '../../model/replication/v2-tree';

const V2_PAGE_KEYS = 1000;

/** For v2, the revisions are indexes. */
export type SourceEntry = Omit<KeyValue, 'version'>;

/** The keys to copy, as they were at one moment. */
export interface View {
  /** For v2, the index. */
  readonly revision: number;
  readonly count: number;
  readonly notes: readonly string[];
  pages(): AsyncIterable<readonly SourceEntry[]> | Iterable<readonly SourceEntry[]>;
  /** A key at a revision that the source has reached, if `isThen`. Without that history, the key as it is now. */
  lookUp(key: Buffer, revision: number): Promise<{ entry?: SourceEntry; isThen: boolean }>;
}

export interface Source {
  readonly api: 'v2' | 'v3';
  readonly cluster: ClusterConnection;
  /** Holds every key that it gives. */
  readonly range: KeyRange;
  clusterId(): Promise<string>;
  view(): Promise<View>;
  /** Undefined if the lease is gone. */
  secondsLeft(lease: string): Promise<number | undefined>;
}

export function v3Source(cluster: ClusterConnection, range: KeyRange): Source {
  const lookUp: View['lookUp'] = async (key, revision) => {
    try {
      return { entry: (await read(cluster, { key, revision })).kvs[0], isThen: true };
    } catch (error) {
      if (!(error instanceof CompactedError)) throw error;
      return { entry: (await read(cluster, { key })).kvs[0], isThen: false };
    }
  };
  return {
    api: 'v3',
    cluster,
    range,
    clusterId: () => cluster.id(),
    async view() {
      const { header, count } = await read(cluster, { ...range, countOnly: true });
      const revision = Number(header.revision);
      return { revision, count: Number(count), notes: [], pages: () => scan(cluster, range, revision), lookUp };
    },
    secondsLeft: async (lease) => (await leaseTime(cluster, lease))?.secondsLeft,
  };
}

/** As v2 spells a path: one slash in front, and none behind. */
export function v2Path(text: string): string {
  return posix.resolve('/', text);
}

/** `hidden` are paths below `root` that a listing leaves out. */
export function v2Source(cluster: ClusterConnection, root: string, hidden: readonly string[]): Source {
  const endsAtMs = new Map<string, number>();
  return {
    api: 'v2',
    cluster,
    range: prefixRange(Buffer.from(root)),
    clusterId: async () => (await readV2(cluster.targets, root, false)).clusterId,
    async view() {
      const readAtMs = Date.now();
      const { clusterId, index, node } = await readV2(cluster.targets, root, true);
      const extras = await Promise.all([...new Set(hidden)].map((path) => readInPlace(cluster, path)));
      const { keys, notes } = flattenV2([await underParents(cluster, node), ...extras]);
      const entries = keys.map(({ key, value, expiry, createdIndex, modifiedIndex }) => {
        const lease = expiry ? leaseFor(clusterId, expiry.atSecond) : NO_LEASE;
        if (expiry) endsAtMs.set(lease, readAtMs + expiry.secondsLeft * 1000);
        const revisions = { createRevision: String(createdIndex), modRevision: String(modifiedIndex) };
        return { key, value: Buffer.from(value), lease, ...revisions };
      });
      function* pages(): Generator<SourceEntry[]> {
        for (let from = 0; from < entries.length; from += V2_PAGE_KEYS) yield entries.slice(from, from + V2_PAGE_KEYS);
      }
      const lookUp: View['lookUp'] = (key) =>
        Promise.resolve({ entry: entries.find((each) => each.key.equals(key)), isThen: false });
      return { revision: index, count: entries.length, notes, pages, lookUp };
    },
    secondsLeft(lease) {
      const seconds = Math.floor(((endsAtMs.get(lease) ?? 0) - Date.now()) / 1000);
      return Promise.resolve(seconds < 0 ? undefined : seconds);
    },
  };
}

async function readInPlace(cluster: ClusterConnection, path: string): Promise<V2Node> {
  return underParents(cluster, (await readV2(cluster.targets, path, true)).node);
}

/** Puts a node back under the directories above it, since their TTLs end it too. */
async function underParents(cluster: ClusterConnection, node: V2Node): Promise<V2Node> {
  const path = posix.dirname(node.key);
  if (path === '/') return node;
  const parent = await readV2(cluster.targets, path, false);
  return underParents(cluster, { ...parent.node, nodes: [node] });
}

/** Keys that end in the same second share a lease, and a later run arrives at the same id. */
function leaseFor(clusterId: string, second: number): string {
  return String((createHash('sha256').update(`${clusterId}/${second}`).digest().readBigUInt64BE() >> 1n) | 1n);
}
