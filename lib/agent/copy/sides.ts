import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { PermanentError } from '../../model/errors';
import type { Generation, RecordedFence } from '../../model/state/record';
import type { Spec } from '../../model/state/spec';
import type { Node } from '../node';
import { connectToSource } from './source-access';

/** Works on the source, or on this cluster through any of its members. */
export async function withSide<T>(
  { etcd, secrets }: Node,
  { sourceCluster, members }: Spec,
  side: RecordedFence['on'],
  work: (cluster: ClusterConnection) => Promise<T>,
): Promise<T> {
  if (!sourceCluster && side === 'source') throw new PermanentError('initialData has left the template.');
  const cluster =
    sourceCluster && side === 'source'
      ? await connectToSource(secrets, sourceCluster)
      : etcd.cluster(
          members.map(({ address }) => address),
          { name: 'the new cluster' },
        );
  return work(cluster).finally(() => cluster.close());
}

/** Its endpoints may have passed to another cluster. */
export async function requireOrigin(source: ClusterConnection, { origin }: Generation): Promise<void> {
  const found = await source.id();
  if (found !== origin?.sourceClusterId)
    throw new PermanentError(`The source is now cluster ${found}, and the copy is of ${origin?.sourceClusterId}.`);
}
