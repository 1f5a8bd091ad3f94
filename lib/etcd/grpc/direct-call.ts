// gRPC over HTTP/2 with no library between, for the streams that are read as they arrive and not a message at a time.
import { connect, type ClientHttp2Session, type ClientHttp2Stream, type IncomingHttpHeaders } from 'node:http2';
import { connect as connectTcp, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect as connectTls } from 'node:tls';
import { status, type Metadata } from '@grpc/grpc-js';
import { hostOf } from '../../model/endpoints';
import { messageOf } from '../../model/errors';
import { EtcdError, secureContextOf, serverChecks, type Target } from './connection';

/** Before each message: a byte that says whether it is compressed, then its length. */
export const PREFIX_BYTES = 5;
/** How far etcd may run ahead of the reader. */
export const WINDOW_BYTES = 2 * 1024 * 1024;

export type Outcome = 'whole' | EtcdError;

export interface DirectCall {
  /** It serves this call alone, and the caller destroys it. */
  readonly session: ClientHttp2Session;
  readonly call: ClientHttp2Stream;
}

/** `onEnd` may be called more than once, and the first time counts. */
export function callDirectly(
  target: Target,
  path: string,
  metadata: Metadata,
  onEnd: (outcome: Outcome) => void,
): DirectCall {
  const session = openSession(target);
  const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
  const call = session.request({ ...headers, ...metadata.toHttp2Headers() });
  let closing: IncomingHttpHeaders = {};
  const broken = (error: Error): void => onEnd(new EtcdError({ code: status.UNAVAILABLE, details: messageOf(error) }));
  session.on('error', broken);
  call.on('error', broken);
  // A call that fails at once has its status in the first headers.
  call.on('response', (first) => (closing = first)).on('trailers', (last: IncomingHttpHeaders) => (closing = last));
  call.on('close', () => onEnd(outcomeOf(closing, call.readableEnded)));
  return { session, call };
}

export function withPrefix(message: Buffer): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function outcomeOf(headers: IncomingHttpHeaders, allRead: boolean): Outcome {
  const [code, message = ''] = [headers['grpc-status'], headers['grpc-message']];
  if (code && code !== '0') return new EtcdError({ code: Number(code), details: unescape(String(message)) });
  return code && allRead ? 'whole' : new EtcdError({ code: status.UNAVAILABLE, details: 'the connection was lost' });
}

function openSession(target: Target): ClientHttp2Session {
  const { protocol, host } = new URL(target.url);
  const session = connect(
    `${protocol === 'http:' ? 'http' : 'https'}://${protocol === 'unixs:' ? 'localhost' : host}`,
    {
      createConnection: () => openSocket(target),
      settings: { initialWindowSize: WINDOW_BYTES },
    },
  );
  return session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
}

function openSocket(target: Target): Socket {
  const { protocol, port, pathname } = new URL(target.url);
  const host = hostOf(target.url);
  if (protocol === 'http:') return connectTcp({ host, port: Number(port || 80) });
  const address = protocol === 'unixs:' ? { path: pathname } : { host, port: Number(port || 443) };
  return connectTls({
    ...address,
    secureContext: secureContextOf(target),
    ALPNProtocols: ['h2'],
    ...serverChecks(target),
  });
}
