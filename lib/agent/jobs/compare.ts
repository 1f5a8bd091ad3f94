import { compareMembers } from '../../etcd/compare-members';
import type { Situation } from '../../model/agent/decide/situation';
import { describeDivergence } from '../../model/upkeep/divergence';
import type { Node } from '../node';
import { withClients, type Result } from './tools';

export async function compare(node: Node, { members = [] }: Situation, signal: AbortSignal): Result<'compare'> {
  const pause = (ms: number): Promise<void> => node.clock.sleep(ms, signal);
  const divergence = await withClients(node, members, signal, (clients) => compareMembers(clients, pause));
  if (divergence) node.log.write('error', describeDivergence(divergence, members));
  else node.log.write('info', "the members' data is the same");
  return divergence;
}
