import { once } from 'node:events';
import { duplexPair } from 'node:stream';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { messageOf, PermanentError } from '../../model/errors';
import { issueLeaf, whyUnusable, type ClientCredentials, type KeyPair, type LeafRequest } from '.';

const HANDSHAKE_DEADLINE_MS = 10_000;

/** A leaf that is fit to install. `ca` is the chain that its users trust. */
export async function issueCheckedLeaf(authority: KeyPair, ca: string, request: LeafRequest): Promise<KeyPair> {
  const leaf = await issueLeaf(authority, request);
  const { names, commonName = 'a client' } = request;
  const flaw =
    whyUnusable({ ...leaf, ca }, names, Date.now()) ??
    (names.length > 0 ? await whyRefused({ ...leaf, ca }) : undefined);
  if (flaw) throw new PermanentError(`a certificate for ${names.join(', ') || commonName} would not work: ${flaw}`);
  return leaf;
}

/**
 * Has a certificate serve and dial itself, in memory. Only a real verifier applies all that a chain can forbid: names,
 * key usages and path lengths.
 */
async function whyRefused(credentials: ClientCredentials): Promise<string | undefined> {
  const [near, far] = duplexPair();
  const signal = AbortSignal.timeout(HANDSHAKE_DEADLINE_MS);
  let client: TLSSocket | undefined;
  try {
    const server = createServer({ ...credentials, requestCert: true, rejectUnauthorized: false });
    server.emit('connection', far);
    client = connect({ ...credentials, socket: near, checkServerIdentity: () => undefined });
    const [[served]] = (await Promise.all([
      once(server, 'secureConnection', { signal }),
      once(client, 'secureConnect', { signal }),
    ])) as [[TLSSocket], unknown];
    return served.authorized ? undefined : `as a client it meets ${String(served.authorizationError)}`;
  } catch (error) {
    if (signal.aborted) throw error;
    return messageOf(error);
  } finally {
    client?.destroy();
    far.destroy();
  }
}
