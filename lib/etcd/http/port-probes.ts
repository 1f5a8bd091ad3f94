import { once } from 'node:events';
import { get as getPlain, type IncomingMessage } from 'node:http';
import { get as getSecure } from 'node:https';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import { checkServerIdentity, connect } from 'node:tls';
import { hostOf } from '../../model/endpoints';
import type { ServedCertificate } from '../../model/examination';
import { secureContextOf, type Target } from '../grpc/connection';

const DEADLINE_MS = 3_000;

/** Shakes hands and sends nothing. It trusts any certificate, since a bad one is what it looks for. */
export async function servedCertificate({ url, tls }: Target, hosts: readonly string[]): Promise<ServedCertificate> {
  const host = hostOf(url);
  const socket = connect({
    host,
    port: Number(new URL(url).port || 443),
    servername: isIP(host) ? undefined : host,
    cert: tls?.cert,
    key: tls?.key,
    rejectUnauthorized: false,
  });
  try {
    // A peer port turns a client's certificate away, after it has shown its own.
    socket.on('error', () => undefined);
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(DEADLINE_MS) });
    const certificate = socket.getPeerCertificate();
    return {
      url,
      names: certificate.subjectaltname ?? 'no address',
      expiresAt: Date.parse(certificate.valid_to),
      lacks: [...new Set(hosts)].filter((name) => checkServerIdentity(name, certificate)),
    };
  } finally {
    socket.destroy();
  }
}

/** Whether a server takes part in a handshake, as one that is dead or frozen cannot. An alert is a part too. */
export function answersHandshake(target: Target): Promise<boolean> {
  return servedCertificate(target, []).then(
    () => true,
    (error: NodeJS.ErrnoException) => /^ERR_SSL_.*ALERT/.test(error.code ?? ''),
  );
}

/** From the member's metrics, since the API tells it only from 3.6 on. */
export async function quotaBytes({ url, tls = {} }: Target): Promise<number> {
  const options = {
    secureContext: secureContextOf({ url, tls }),
    rejectUnauthorized: !tls.skipVerify,
    agent: false,
    signal: AbortSignal.timeout(DEADLINE_MS),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.startsWith('https:') ? getSecure : getPlain)(new URL('/metrics', url), options, resolve).on('error', reject);
  });
  const quota = /^etcd_server_quota_backend_bytes (\S+)/m.exec(await text(response))?.[1];
  if (!quota) throw new Error('its metrics do not name the quota');
  return Number(quota);
}
