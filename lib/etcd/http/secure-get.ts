import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { text } from 'node:stream/consumers';
import { secureContextOf, type Target } from '../grpc/connection';

/** A page from the HTTP side of a port that has TLS. */
export async function secureGet({ url, tls = {} }: Target, path: string, deadlineMs: number): Promise<string> {
  const identity = { secureContext: secureContextOf({ url, tls }), servername: tls.serverName };
  const socketPath = /^unixs:(.*)/.exec(url)?.[1];
  const request = get(`${socketPath ? 'https://localhost' : url}${path}`, {
    socketPath,
    ...identity,
    agent: false,
    signal: AbortSignal.timeout(deadlineMs),
  });
  // An abort during the body is reported on the request too.
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return text(response);
}
