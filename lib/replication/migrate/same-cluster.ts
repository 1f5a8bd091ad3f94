import { randomInt } from 'node:crypto';
import { UnreachableError, type ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../../etcd/grpc/data-protocol';
import { currentRevision } from '../../etcd/kv';
import { grantLease, leaseTime } from '../../etcd/leases';
import { PermanentError } from '../../model/errors';
import type { Source } from './source';

const PROBE_SECONDS = 60;

/** Refuses a copy of a cluster onto itself. Where only a write could tell and none is allowed, it gives a note. */
export async function refuseSameCluster(
  source: Source,
  target: ClusterConnection,
  { mayWrite }: { mayWrite: boolean },
): Promise<string[]> {
  if (!(await looksAlike(source, target))) return [];
  const sharesUrl = source.cluster.targets.some(({ url }) => target.targets.some((each) => each.url === url));
  if (sharesUrl || (mayWrite && (await sharesLeases(source.cluster, target)))) {
    throw new PermanentError(`The source and the target are the same cluster, ${await target.id()}.`);
  }
  return mayWrite ? [] : ['Both sides have one cluster id and one revision. A real run stops if they are one cluster.'];
}

/** Any two etcds with default flags have one id, and a finished copy can have its source's revision too. */
async function looksAlike(source: Source, target: ClusterConnection): Promise<boolean> {
  if ((await source.clusterId()) !== (await target.id())) return false;
  const before = await currentRevision(target);
  const between = await currentRevision(source.cluster).catch((error: unknown) => {
    // etcd 2.3 has no v3 API, so it is not the target.
    if (source.api === 'v2' && error instanceof UnreachableError) return -1;
    throw error;
  });
  return before <= between && between <= (await currentRevision(target));
}

/** A lease with no key makes no revision, so no client of the target sees this. */
async function sharesLeases(source: ClusterConnection, target: ClusterConnection): Promise<boolean> {
  const id = String(randomInt(1, 2 ** 48));
  const isNew = await grantLease(target, id, PROBE_SECONDS);
  try {
    // A quorum read has the source's member catch up with the grant.
    await currentRevision(source);
    return (await leaseTime(source, id)) !== undefined;
  } finally {
    if (isNew) await target.call(DATA_METHODS.revoke, { id });
  }
}
