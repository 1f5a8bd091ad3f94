import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import type { Tier } from '../sandbox/tiers/tier';

const VARIABLES = ['http_proxy', 'https_proxy', 'all_proxy', 'grpc_proxy'];

/** Notes the first line of whatever it is sent, and passes nothing on. */
export async function startRecordingProxy(address = '127.0.0.1') {
  const received: string[] = [];
  const server = createServer((socket) => {
    socket.on('error', () => undefined);
    socket.once('data', (data) => {
      received.push(data.toString().split('\r\n')[0]!);
      socket.end('HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n');
    });
  });
  await once(server.listen(0, address).unref(), 'listening');
  const url = `http://${address}:${(server.address() as AddressInfo).port}`;
  const names = VARIABLES.flatMap((name) => [name, name.toUpperCase()]);
  return {
    received,
    /** Every way there is of naming it. */
    env: { ...Object.fromEntries(names.map((name) => [name, url])), NODE_USE_ENV_PROXY: '1' } as Record<string, string>,
    close: () => void server.close(),
  };
}

export type RecordingProxy = Awaited<ReturnType<typeof startRecordingProxy>>;

/** From now on machines start with these variables. On the host tier they are systemd's `DefaultEnvironment`. */
export function launchWith(tier: Tier, env: Record<string, string>): void {
  const launch = tier.launch.bind(tier);
  tier.launch = (request) => launch({ ...request, env: { ...request.env, ...env } });
}
