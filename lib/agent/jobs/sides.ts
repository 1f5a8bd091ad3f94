import type { Secrets } from '../../aws/secrets';
import { Fence } from '../../etcd/fence';
import { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { parseEndpoints } from '../../model/endpoints';
import { messageOf, PermanentError } from '../../model/errors';
import { parseCredentials, type SourceCluster, type SourceCredentials } from '../../model/replication/source-cluster';
import type { Generation, RecordedFence } from '../../model/state/record';
import type { Spec } from '../../model/state/spec';
import type { Node } from '../node';
import type { Fences } from './fences';

/** Enough for an election. A longer outage is reported, and the work begun again. */
const PATIENCE_MS = 10_000;

/**
 * Works on the source, or on a copy through any of its members. A primary is reached through this member alone: a frozen
 * agent might otherwise fence a later generation.
 */
export async function withSide<T>(
  { etcd, secrets, self }: Node,
  { sourceCluster, members }: Spec,
  side: RecordedFence['on'],
  work: (cluster: ClusterConnection) => Promise<T>,
): Promise<T> {
  if (!sourceCluster && side === 'source') throw new PermanentError('initialData has left the template.');
  const addresses = (side === 'primary' ? [self] : members).map(({ address }) => address);
  const cluster =
    sourceCluster && side === 'source'
      ? await connectToSource(secrets, sourceCluster)
      : etcd.cluster(addresses, { name: side === 'primary' ? 'the primary' : 'the new cluster' });
  return work(cluster).finally(() => cluster.close());
}

export function fencesOf(node: Node): Fences {
  return (spec, { id, on }, work) =>
    withSide(node, spec, on, (cluster) => cluster.id().then(() => work(new Fence(cluster, id))));
}

/** Its endpoints may have passed to another cluster. */
export async function requireOrigin(source: ClusterConnection, generation: Generation | undefined): Promise<void> {
  const [found, expected] = [await source.id(), generation?.origin?.sourceClusterId];
  if (found !== expected)
    throw new PermanentError(`The source is now cluster ${found}, and the copy is of ${expected}.`);
}

/** Reads the secret each time, so a corrected or rotated one needs no deploy. The caller closes the connection. */
export async function connectToSource(secrets: Secrets, source: SourceCluster): Promise<ClusterConnection> {
  const { endpoints, secretArn, serverName } = source;
  const text = secretArn && (await secrets.readText(secretArn)).text;
  const { ca, cert, key, username, password }: SourceCredentials =
    text === undefined ? {} : orRefuse(`Cannot use the secret ${secretArn}`, () => parseCredentials(text));
  const isSecure = Boolean(ca ?? cert ?? serverName);
  const urls = orRefuse("Cannot use the source's endpoints", () => parseEndpoints(endpoints.join(','), isSecure));
  const login = username && password ? { name: username, password } : undefined;
  const targets = urls.map((url) => ({ url, tls: { ca, cert, key, serverName, allowsShortKeys: true }, login }));
  return new ClusterConnection(targets, { name: 'the source', patienceMs: PATIENCE_MS });
}

function orRefuse<T>(what: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new PermanentError(`${what}: ${messageOf(error)}`);
  }
}
