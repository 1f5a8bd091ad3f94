import { createHash } from 'node:crypto';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { read, scan } from '../../etcd/kv';
import { ALL_KEYS } from '../../model/replication/key-range';

/** Of every key at a revision, with its value, revisions and lease. etcd's own hash also depends on when it was compacted. */
export async function digestOfKeys(cluster: ClusterConnection, revision: number, signal: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  for await (const page of scan(cluster, ALL_KEYS, revision)) {
    signal.throwIfAborted();
    for (const { key, value, createRevision, modRevision, version, lease } of page)
      hash
        .update(`${key.length} ${value.length} ${createRevision} ${modRevision} ${version} ${lease} `)
        .update(key)
        .update(value);
  }
  return hash.digest('hex');
}

export async function countKeys(cluster: ClusterConnection, revision: number): Promise<number> {
  return Number((await read(cluster, { ...ALL_KEYS, revision, countOnly: true })).count);
}
