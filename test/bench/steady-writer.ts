import { connect } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalEtcd } from '../support/local-etcd';
import { baselineEntry, PUT } from './baseline-data';

const TICK_MS = 20;
const HEADERS = { ':method': 'POST', ':path': PUT.path, 'content-type': 'application/grpc', te: 'trailers' };

/**
 * Sends puts on schedule, whether or not the earlier ones have been answered, and returns how many. It goes without a
 * gRPC library, which would take a third of a core from what is being measured.
 */
export async function writeWhile(
  etcd: LocalEtcd,
  perSecond: number,
  goesOn: (seconds: number) => boolean,
): Promise<number> {
  const messages = Array.from({ length: 1000 }, (_, index) => {
    const [prefix, body] = [Buffer.alloc(5), PUT.encode(baselineEntry(index))];
    prefix.writeUInt32BE(body.length, 1);
    return Buffer.concat([prefix, body]);
  });
  const session = connect(etcd.url, { maxSessionMemory: 200 });
  const put = (message: Buffer) =>
    new Promise<boolean>((resolve) => {
      const call = session.request(HEADERS).on('trailers', (trailers) => resolve(trailers['grpc-status'] === '0'));
      call.on('error', () => undefined).on('close', () => resolve(false));
      call.resume().end(message);
    });
  const [began, writes] = [performance.now(), [] as Promise<boolean>[]];
  for (let seconds = 0; goesOn(seconds); await sleep(TICK_MS), seconds = (performance.now() - began) / 1000) {
    while (writes.length < seconds * perSecond) writes.push(put(messages[writes.length % messages.length]!));
  }
  const outcomes = await Promise.all(writes).finally(() => session.close());
  if (outcomes.includes(false)) throw new Error('etcd refused a write');
  return outcomes.length;
}
