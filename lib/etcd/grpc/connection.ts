import { isIP } from 'node:net';
import {
  checkServerIdentity,
  createSecureContext,
  DEFAULT_CIPHERS,
  type ConnectionOptions,
  type SecureContext,
} from 'node:tls';
import {
  Client,
  credentials,
  Metadata,
  status,
  type ChannelCredentials,
  type ChannelOptions,
  type ServiceError,
} from '@grpc/grpc-js';
import { hostOf } from '../../model/endpoints';
import { HangingUp } from './hanging-up';
import type { Method } from './method';
import { METHODS } from './protocol';

/** How to reach one etcd member, and who to be. */
export interface Target {
  /** `https://host:port`, `http://host:port`, or `unixs:/path` for TLS on a socket. */
  readonly url: string;
  readonly tls?: TlsOptions;
  readonly login?: { readonly name: string; readonly password: string };
}

/** All in PEM. Without a CA, Node's own are trusted. */
export interface TlsOptions {
  readonly ca?: string | string[];
  readonly cert?: string;
  readonly key?: string;
  /** What the server's certificate must be valid for, if not the URL's host. */
  readonly serverName?: string;
  readonly skipVerify?: boolean;
  /** Takes RSA keys of 1024 bits, as etcdctl does and Node 24 does not. Only for an etcd that a user names. */
  readonly allowsShortKeys?: boolean;
}

/** A call that etcd, or the way to it, refused. `code` is gRPC's. */
export class EtcdError extends Error {
  readonly code: status;

  constructor({ code, details }: Pick<ServiceError, 'code' | 'details'>) {
    super(details.replace(/\.? Resolution note: $/, '').trim());
    this.code = code;
  }
}

const LOGIN_DEADLINE_MS = 10_000;

/**
 * Whether a new login would cure it: the token has expired, or is a JWT from before a change of access. The code does not
 * tell. Before 3.6 a maintenance call gives all of these as UNKNOWN, and only an expiry is ever UNAUTHENTICATED.
 */
export function isStaleLogin(text: string): boolean {
  return /invalid auth token|auth store is old|revision in header is old/.test(text);
}

/** As etcdctl does, it trusts each certificate that it is given, be that a root or not. */
export function secureContextOf({ tls = {} }: Target): SecureContext {
  const { ca, cert, key, allowsShortKeys } = tls;
  const ciphers = allowsShortKeys ? `${DEFAULT_CIPHERS}:@SECLEVEL=1` : undefined;
  // With no CA given, the option makes Node 20 forget NODE_EXTRA_CA_CERTS.
  return createSecureContext({ ca, cert, key, ciphers, allowPartialTrustChain: ca !== undefined });
}

/** How a TLS client judges the target's certificate. */
export function serverChecks({
  url,
  tls = {},
}: Target): Required<Pick<ConnectionOptions, 'servername' | 'rejectUnauthorized' | 'checkServerIdentity'>> {
  const { skipVerify, serverName = hostOf(url) } = tls;
  return {
    // TLS forbids an address as the name that a client asks for. The check below is against the real one.
    servername: isIP(serverName) ? 'etcd' : serverName,
    rejectUnauthorized: !skipVerify,
    checkServerIdentity: (_, certificate) => (skipVerify ? undefined : checkServerIdentity(serverName, certificate)),
  };
}

/** A gRPC channel to one member. It repeats a call only if etcd turned it away for a stale token. */
export class Connection {
  readonly grpc: Client;
  private token?: Promise<string>;

  constructor(
    readonly target: Target,
    tuning: ChannelOptions = {},
  ) {
    const url = new URL(target.url);
    const secure = url.protocol !== 'http:';
    const address =
      url.protocol === 'unixs:' ? `unix:${url.pathname}` : `${url.hostname}:${url.port || (secure ? 443 : 80)}`;
    this.grpc = new Client(address, new HangingUp(secure ? tlsCredentials(target) : credentials.createInsecure()), {
      ...(secure && { 'grpc.ssl_target_name_override': serverChecks(target).servername }),
      'grpc.max_receive_message_length': -1,
      'grpc.enable_retries': 0,
      'grpc.enable_http_proxy': 0,
      // A new client must not inherit a dead connection, or its back-off, from an old one.
      'grpc.use_local_subchannel_pool': 1,
      ...tuning,
    });
  }

  async call<Request, Response>(method: Method<Request, Response>, request: Request, ms: number): Promise<Response> {
    try {
      return await this.send(method, request, await this.metadata(), ms);
    } catch (error) {
      if (!this.token || !(error instanceof EtcdError) || !isStaleLogin(error.message)) throw error;
      this.token = undefined;
      return this.send(method, request, await this.metadata(), ms);
    }
  }

  /** What a stream on this channel must carry: the login's token, if there is a login. */
  async metadata(): Promise<Metadata> {
    const metadata = new Metadata();
    const { login } = this.target;
    if (!login) return metadata;
    this.token ??= this.send(METHODS.login, login, new Metadata(), LOGIN_DEADLINE_MS).then(
      ({ token }) => token,
      (error: unknown) => {
        // As etcdctl does, a login is ignored by a cluster that asks for none.
        if (error instanceof EtcdError && error.message.includes('authentication is not enabled')) return '';
        this.token = undefined;
        throw error;
      },
    );
    const token = await this.token;
    if (token) metadata.set('token', token);
    return metadata;
  }

  close(): void {
    this.grpc.close();
  }

  private send<Request, Response>(
    { path, encode, decode }: Method<Request, Response>,
    request: Request,
    metadata: Metadata,
    ms: number,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      this.grpc.makeUnaryRequest(
        path,
        encode,
        decode,
        request,
        metadata,
        { deadline: Date.now() + ms },
        (error, reply) => (error ? reject(new EtcdError(inPlainWords(error, ms))) : resolve(reply as Response)),
      );
    });
  }
}

/** grpc-js describes its own deadline in the terms of its load balancer. */
function inPlainWords({ code, details }: ServiceError, ms: number): Pick<ServiceError, 'code' | 'details'> {
  return { code, details: details.startsWith('Deadline exceeded') ? `no answer within ${ms / 1000} s` : details };
}

function tlsCredentials(target: Target): ChannelCredentials {
  return credentials.createFromSecureContext(secureContextOf(target), serverChecks(target));
}
