import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { CompactedError, currentRevision, read, scan } from '../../etcd/kv';
import { leaseTime } from '../../etcd/leases';
import { ALL_KEYS } from '../../model/replication/key-range';
import { NO_LEASE } from '../../model/replication/migration';
import { changeStream, type Revision } from '../change-stream';

interface Search {
  readonly after: number;
  /** Without it, the search waits for a write. */
  readonly upTo?: number;
  readonly signal: AbortSignal;
}

/** The first revision that is not the end of a lease. Both sides of a cutover have those, each by itself. */
export async function firstWrite(
  cluster: ClusterConnection,
  { after, upTo = Infinity, signal }: Search,
): Promise<number | undefined> {
  if (after >= upTo) return undefined;
  for await (const revisions of changeStream(cluster, { after, signal })) {
    for (const each of revisions) {
      if (!(await isLeaseEnding(cluster, each))) return each.revision;
      if (each.revision >= upTo) return undefined;
    }
  }
  throw signal.reason;
}

/** Waits for a write after a revision. Where that history is gone, it goes by the keys, which show all but deletions. */
export async function awaitWrite(
  cluster: ClusterConnection,
  after: number,
  signal: AbortSignal,
): Promise<number | undefined> {
  try {
    return await firstWrite(cluster, { after, signal });
  } catch (error) {
    if (!(error instanceof CompactedError)) throw error;
  }
  const head = await currentRevision(cluster);
  let first = Infinity;
  for await (const page of scan(cluster, ALL_KEYS, head)) {
    signal.throwIfAborted();
    first = Math.min(first, ...page.map(({ modRevision }) => Number(modRevision)).filter((each) => each > after));
  }
  return first === Infinity ? firstWrite(cluster, { after: head, signal }) : first;
}

/** A deletion whose keys a lease's end would have taken since counts as one. */
async function isLeaseEnding(cluster: ClusterConnection, { revision, changes }: Revision): Promise<boolean> {
  if (!changes.every(({ isDelete }) => isDelete)) return false;
  const ended = new Set<string>();
  for (const { kv } of changes) {
    const { lease = NO_LEASE } = (await read(cluster, { key: kv.key, revision: revision - 1 })).kvs[0] ?? {};
    if (ended.has(lease)) continue;
    if (lease === NO_LEASE || (await leaseTime(cluster, lease))) return false;
    ended.add(lease);
  }
  return true;
}
