import { Agent as PlainAgent, type ClientRequest } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import { defaultProvider, type DefaultProviderInit } from '@aws-sdk/credential-provider-node';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { clientConfig, type ClientConfig } from '../aws/client-config';
import { proxyFor } from '../model/proxy';

const POOL = { keepAlive: true, maxSockets: 50 };

/** For a person's own machine, which may reach AWS only through a proxy. Agents and handlers never use one. */
export function cliClientConfig(target: Parameters<typeof clientConfig>[0]): ClientConfig {
  const config = clientConfig(target);
  if (!Object.keys(process.env).some((name) => /^https?_proxy$/i.test(name))) return config;
  const agent = new RoutingAgent();
  const requestHandler = { ...config.requestHandler, httpAgent: agent, httpsAgent: agent };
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
  return isSecure ? new HttpsProxyAgent(proxy, POOL) : new HttpProxyAgent(proxy, POOL);
}
