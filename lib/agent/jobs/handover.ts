// What every member does for a copy, and for its source after the cutover.
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import type { Situation } from '../../model/agent/decide/situation';
import { proveUnwritten, type ProofTools } from '../../replication/copy/cutover';
import { awaitWrite } from '../../replication/copy/first-write';
import { mirrorLeases } from '../../replication/copy/mirror-leases';
import { LeaseKeeper } from '../../replication/lease-keeper';
import type { Node } from '../node';
import { requireOrigin, withSide } from './sides';
import type { Result, Terms, Tools } from './tools';

const LEARN_EVERY_MS = 500;

export async function keepLeases({ etcd, self, clock }: Node, { signal }: Tools<'keepLeases'>): Result<'keepLeases'> {
  const copy = etcd.cluster([self.address], { name: 'the copy' });
  const keeper = new LeaseKeeper(copy);
  try {
    await keeper.start();
    for (; !signal.aborted; await clock.sleep(LEARN_EVERY_MS, signal)) await keeper.learn();
  } finally {
    copy.close();
    await keeper.stop();
  }
}

export function followLeases(
  node: Node,
  { situation }: Terms<'mirrorLeases'>,
  { signal }: Tools<'mirrorLeases'>,
): Result<'mirrorLeases'> {
  return onBoth(node, situation, (source, copy) => mirrorLeases(source, copy, signal));
}

export async function watchSource(
  node: Node,
  { situation, after }: Terms<'watchSource'>,
  { signal }: Tools<'watchSource'>,
): Result<'watchSource'> {
  const revision = await onSource(node, situation, (source) => awaitWrite(source, after, signal));
  if (revision !== undefined) node.log.write('error', 'the source was written to after the cutover', { revision });
  return revision;
}

export async function proveUndo(node: Node, situation: Situation, tools: ProofTools): Result<'prove'> {
  const cutover = situation.record.generation?.cutover?.revision ?? 0;
  return {
    revision: await onBoth(node, situation, (source, copy) => proveUnwritten({ source, copy }, cutover, tools)),
  };
}

function onSource<T>(
  node: Node,
  { spec, record }: Situation,
  work: (source: ClusterConnection) => Promise<T>,
): Promise<T> {
  return withSide(node, spec, 'source', (source) => requireOrigin(source, record.generation).then(() => work(source)));
}

function onBoth<T>(
  node: Node,
  situation: Situation,
  work: (source: ClusterConnection, copy: ClusterConnection) => Promise<T>,
): Promise<T> {
  return onSource(node, situation, (source) => withSide(node, situation.spec, 'copy', (copy) => work(source, copy)));
}
