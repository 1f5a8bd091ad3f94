import { Agent as PlainAgent, STATUS_CODES, type ClientRequest, type IncomingMessage } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultProvider, type DefaultProviderInit } from '@aws-sdk/credential-provider-node';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { clientConfig, type ClientConfig } from '../aws/client-config';
import { proxyFor } from '../model/proxy';

const POOL = { keepAlive: true, maxSockets: 50 };
/** Within a call's deadline, which leaves no time to try again. */
const PROXY_ANSWERS_MS = 6_000;

/** For a person's own machine, which may reach AWS only through a proxy. Agents and handlers never use one. */
export function cliClientConfig(target: Parameters<typeof clientConfig>[0]): ClientConfig {
  const config = clientConfig(target);
  if (!Object.keys(process.env).some((name) => /^https?_proxy$/i.test(name))) return config;
  const agent = new RoutingAgent();
  // The SDK's own timeout would not name the proxy, so it comes second.
  const connectionTimeout = PROXY_ANSWERS_MS + config.requestHandler.connectionTimeout;
  const requestHandler = { ...config.requestHandler, connectionTimeout, httpAgent: agent, httpsAgent: agent };
  // The clients that log in, as with SSO, would not inherit it.
  const credentialDefaultProvider = (init: DefaultProviderInit): ReturnType<typeof defaultProvider> =>
    defaultProvider({ ...init, clientConfig: { requestHandler } });
  const proxied = { ...config, requestHandler, credentialDefaultProvider };
  return proxied;
}

class RoutingAgent extends Agent {
  private readonly routes = new Map<string, PlainAgent>();

  constructor() {
    super(POOL);
  }

  connect(request: ClientRequest, { secureEndpoint }: AgentConnectOpts): PlainAgent {
    const url = new URL(`${secureEndpoint ? 'https' : 'http'}://${String(request.getHeader('host'))}`);
    const agent = this.routes.get(url.origin) ?? agentFor(url);
    this.routes.set(url.origin, agent);
    return agent;
  }
}

function agentFor(url: URL): PlainAgent {
  const [proxy, isSecure] = [proxyFor(url, process.env), url.protocol === 'https:'];
  if (proxy === undefined) return isSecure ? new SecureAgent(POOL) : new PlainAgent(POOL);
  // The address is not quoted, since it may hold a password.
  if (!URL.canParse(proxy))
    throw new Error(`${isSecure ? 'HTTPS' : 'HTTP'}_PROXY is no address, such as http://proxy:3128.`);
  return isSecure ? new TunnelAgent(proxy, POOL) : new ForwardingAgent(proxy, POOL);
}

/** The library would pass a proxy's refusal on as the answer of AWS. */
class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(request: ClientRequest, options: AgentConnectOpts): Promise<Socket> {
    let status = 200;
    request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => (status = statusCode));
    const socket = await through('HTTPS_PROXY', this.proxy, super.connect(request, options));
    if (status === 200) return socket;
    socket.destroy();
    throw proxyError('HTTPS_PROXY', this.proxy, refusal(status));
  }
}

/** With no tunnel, only a 407 is certain to be the proxy's own answer. */
class ForwardingAgent extends HttpProxyAgent<string> {
  override connect(...[request, options]: Parameters<HttpProxyAgent<string>['connect']>): Promise<Socket> {
    request.prependOnceListener('response', (response: IncomingMessage) => {
      if (response.statusCode !== 407) return;
      request.emit('error', proxyError('HTTP_PROXY', this.proxy, refusal(407)));
      response.destroy();
    });
    return through('HTTP_PROXY', this.proxy, super.connect(request, options));
  }
}

async function through(variable: string, proxy: URL, connecting: Promise<Socket>): Promise<Socket> {
  const late = sleep(PROXY_ANSWERS_MS, undefined, { ref: false }).then(() => {
    throw new Error(`it gave no answer in ${PROXY_ANSWERS_MS / 1000} s`);
  });
  return Promise.race([connecting, late]).catch((cause: unknown) => {
    void connecting.then(
      (socket) => socket.destroy(),
      () => undefined,
    );
    throw proxyError(variable, proxy, cause);
  });
}

/** The SDK tries again if an error or its cause has `$retryable`. */
function refusal(status: number): Error {
  const error = new Error(`it answered ${status} ${STATUS_CODES[status] ?? ''}`.trim());
  return status >= 500 ? Object.assign(error, { $retryable: {} }) : error;
}

/** Gives only the host, since the address may hold a password. */
function proxyError(variable: string, { host }: URL, cause: unknown): Error {
  return new Error(`Cannot reach AWS through the proxy ${host}, which ${variable} names`, { cause });
}
