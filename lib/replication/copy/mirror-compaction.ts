import { isRefusal, type ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../../etcd/grpc/data-protocol';
import { CompactedError, read } from '../../etcd/kv';
import { ALL_KEYS } from '../../model/replication/key-range';

/** Compacts the copy as far as the source has been, up to a revision that both have. A watch does not show compactions. */
export async function mirrorCompaction(
  source: ClusterConnection,
  copy: ClusterConnection,
  upTo: number,
): Promise<void> {
  let [oldest, kept] = [1, upTo];
  while (oldest < kept) {
    const middle = Math.floor((oldest + kept) / 2);
    if (await hasRevision(source, middle)) kept = middle;
    else oldest = middle + 1;
  }
  if (oldest > 1) await compactTo(copy, oldest);
}

/** It is no failure if the cluster has been compacted further. With `physical`, it ends only once the room is free. */
export async function compactTo(
  cluster: ClusterConnection,
  revision: number,
  { physical = false } = {},
): Promise<void> {
  await cluster.call(DATA_METHODS.compact, { revision, physical }).catch((error: unknown) => {
    if (!isRefusal(error, /has been compacted/)) throw error;
  });
}

async function hasRevision(cluster: ClusterConnection, revision: number): Promise<boolean> {
  try {
    await read(cluster, { key: ALL_KEYS.key, revision, countOnly: true });
    return true;
  } catch (error) {
    if (error instanceof CompactedError) return false;
    throw error;
  }
}
