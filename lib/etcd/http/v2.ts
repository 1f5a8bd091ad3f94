import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf, PermanentError } from '../../model/errors';
import { V2Node } from '../../model/replication/v2-tree';
import { secureContextOf, type Target } from '../grpc/connection';

/** The longest silence. etcd builds a whole listing before it sends any. */
const SILENCE_MS = 60_000;
const GREETING_SILENCE_MS = 5_000;

export interface V2Listing {
  /** In hexadecimal. */
  readonly clusterId: string;
  readonly index: number;
  readonly node: V2Node;
}

/** Reads a key, or a directory with all under it, at one index and through a quorum. From the first member that can. */
export async function readV2(targets: readonly Target[], path: string, recursive: boolean): Promise<V2Listing> {
  const reasons: string[] = [];
  for (const target of targets) {
    try {
      return await readMember(target, path, recursive);
    } catch (error) {
      if (error instanceof PermanentError) throw error;
      reasons.push(`${target.url}: ${messageOf(error)}`);
    }
  }
  throw new Error(`Cannot reach the source: ${reasons.join('; ')}`);
}

async function readMember({ url, tls = {}, login }: Target, path: string, recursive: boolean): Promise<V2Listing> {
  const escaped = path.split('/').map(encodeURIComponent).join('/');
  const { serverName, skipVerify } = tls;
  const request = (url.startsWith('https:') ? httpsGet : httpGet)(
    `${url}/v2/keys${escaped}?quorum=true&recursive=${recursive}`,
    {
      ...{ secureContext: secureContextOf({ url, tls }), servername: serverName, rejectUnauthorized: !skipVerify },
      auth: login && `${login.name}:${login.password}`,
      agent: false,
      timeout: recursive ? SILENCE_MS : GREETING_SILENCE_MS,
    },
  );
  request.on('timeout', () => request.destroy(new Error('no answer in time'))).on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const body = await text(response);
  const { statusCode, headers } = response;

  if (statusCode === 401) throw new PermanentError(`Cannot read the source: the login was refused: ${body.trim()}`);
  if (statusCode === 404 && body.includes('"errorCode"')) throw new PermanentError(`The source has no v2 key ${path}.`);
  if (statusCode === 404) {
    throw new PermanentError(`${url} does not serve the v2 API. etcd 3.4 and 3.5 need --enable-v2, and 3.6 has none.`);
  }
  if (statusCode !== 200) throw new Error(`HTTP ${statusCode}: ${body.trim().slice(0, 200)}`);
  const { node } = z.object({ node: V2Node }).parse(JSON.parse(body));
  return { clusterId: String(headers['x-etcd-cluster-id']), index: Number(headers['x-etcd-index']), node };
}
