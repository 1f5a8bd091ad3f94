import http from 'node:http';

/**
 * With NODE_USE_ENV_PROXY, Node sends whatever uses its shared agent to HTTP_PROXY. The SDK fetches the machine's
 * credentials that way, and a proxy would answer with its own machine's, or read ours. All else has its own agent.
 */
export function keepMetadataFromProxies(): void {
  http.globalAgent = new http.Agent();
}
