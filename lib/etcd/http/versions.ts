import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import type { Target } from '../grpc/connection';

const Versions = z.object({ etcdserver: z.string(), etcdcluster: z.string(), storage: z.string().optional() });
export type Versions = z.infer<typeof Versions>;

const DEADLINE_MS = 2_000;

/** The versions of one member's binary, its cluster and, from 3.6, its files. Only etcd's HTTP side tells them. */
export async function readVersions({ url, tls = {} }: Target, deadlineMs = DEADLINE_MS): Promise<Versions> {
  const { ca, cert, key, serverName: servername } = tls;
  const socketPath = /^unixs:(.*)/.exec(url)?.[1];
  const request = get(`${socketPath ? 'https://localhost' : url}/version`, {
    socketPath,
    ca,
    cert,
    key,
    servername,
    agent: false,
    signal: AbortSignal.timeout(deadlineMs),
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return Versions.parse(await json(response));
}
