import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Listener {
  readonly url: string;
  readonly port: number;
  close(): Promise<void>;
}

/** Serves on a port that the kernel picks, so that several sandboxes can run at once. */
export async function listen(address: string, handler?: RequestListener): Promise<Listener> {
  // Closing an idle connection races with a client that is about to use it again.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, handler).listen(0, address);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://${address}:${port}`,
    port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
