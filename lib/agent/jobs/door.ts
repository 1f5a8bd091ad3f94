import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { PORTS } from '../../model/layout';
import type { Node } from '../node';
import { using, type Result, type Tools } from './tools';

/**
 * Passes connections from the client port to the agents' port, where the same etcd serves with the same certificate.
 * etcd opens a port only by restarting, and a cutover's writers should not wait for that.
 *
 * The signal frees the port at once. Connections last until etcd ends them.
 */
export function holdDoorOpen({ self }: Node, { signal, show, wake }: Tools<'door'>): Result<'door'> {
  const server = createServer({ noDelay: true }, (client) => {
    const etcd = connect({ host: self.address, port: PORTS.agent, noDelay: true });
    pipeline(client, etcd, client, () => [client, etcd].forEach((socket) => socket.destroy()));
  });
  show(() => ({ isOpen: server.listening }));
  return using(server, signal, async () => {
    const [error] = (await once(server.listen(PORTS.client, self.address, wake), 'error', { signal })) as [Error];
    throw error;
  });
}
