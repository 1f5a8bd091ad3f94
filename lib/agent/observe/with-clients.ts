import type { EtcdClient } from '../../etcd/client';
import type { EtcdMember } from '../../model/agent/decide/observation';
import type { Node } from '../node';

/** Connections of its own, by member id, for work that outlasts a round: the loop closes those that stop answering. */
export async function withClients<T>(
  { etcd }: Node,
  members: readonly Pick<EtcdMember, 'id' | 'address'>[],
  work: (clients: ReadonlyMap<string, EtcdClient>) => Promise<T>,
): Promise<T> {
  const clients = new Map(members.map(({ id, address }) => [id, etcd.connect(address)]));
  try {
    return await work(clients);
  } finally {
    for (const client of clients.values()) client.close();
  }
}
