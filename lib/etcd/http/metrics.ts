import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { PORTS } from '../../model/layout';
import type { Target } from '../grpc/connection';
import { secureGet } from './secure-get';

const DEADLINE_MS = 3_000;
const SIGN_OF_LIFE_MS = 2_000;

/** Without TLS, since etcd would ask there for a client's certificate, which opens all of its data too. */
export function metricsUrl(address: string): string {
  return `http://${address}:${PORTS.metrics}`;
}

/** A member's figures, in Prometheus's text format. */
export async function readMetrics(address: string): Promise<string> {
  const request = get(`${metricsUrl(address)}/metrics`, { agent: false, signal: AbortSignal.timeout(DEADLINE_MS) });
  // An abort during the body is reported on the request too.
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return text(response);
}

/** The same of another member, whose metrics port the security group keeps closed. */
export function readMetricsSecurely(target: Target): Promise<string> {
  return secureGet(target, '/metrics', DEADLINE_MS);
}

/**
 * Asks for a page that does not exist, which takes no lock, disk or quorum. So a busy etcd answers, one that is
 * starting or has gone refuses the connection, and only a frozen one lets the time run out.
 */
export async function ignoresRequest(address: string): Promise<boolean> {
  const signal = AbortSignal.timeout(SIGN_OF_LIFE_MS);
  const request = get(`${metricsUrl(address)}/sign-of-life`, { agent: false, signal }).on('error', () => undefined);
  const isAnswered = await once(request, 'response').then(Boolean, () => false);
  request.destroy();
  return !isAnswered && signal.aborted;
}
