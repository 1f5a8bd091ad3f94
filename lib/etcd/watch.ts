import { status } from '@grpc/grpc-js';
import { EtcdError, type Connection } from './grpc/connection';
import { DATA_METHODS, type DataMessages } from './grpc/data-protocol';
import { callDirectly, withPrefix } from './grpc/direct-call';
import { WatchMessages, type Arrivals } from './grpc/watch-messages';

// A watch that is behind gets 1,000 revisions in one message, which a gRPC library would hold whole. So it goes over
// HTTP/2 directly, and is decoded as it arrives.

/** How a watch without fragments ends when a message would pass 2 GiB. */
export const TOO_LARGE_TO_SEND = /message larger than max|message too large/;

/** Reading stops while this much waits for the consumer. */
const BACKLOG_BYTES = 4 * 2 ** 20;
/** etcd hangs up on a client that pings more often than every five seconds. */
const PING_EVERY_MS = 10_000;

/** One watch on one member. Each step gives all that has arrived. It ends only by `signal`, and otherwise throws. */
export async function* watchMember(
  connection: Connection,
  create: DataMessages['WatchRequest']['create'],
  signal?: AbortSignal,
): AsyncGenerator<Arrivals> {
  const metadata = await connection.metadata();
  // Without it, a member that is cut off from the others keeps the watch open and says nothing.
  metadata.set('hasleader', 'true');

  const messages = new WatchMessages();
  let failure: EtcdError | undefined;
  let wake = (): void => undefined;
  const fail = (error: EtcdError): void => {
    failure ??= error;
    wake();
  };
  const lost = (details: string): void => fail(new EtcdError({ code: status.UNAVAILABLE, details }));
  const onAbort = (): void => wake();

  const { path, encode } = DATA_METHODS.watch;
  const { session, call } = callDirectly(connection.target, path, metadata, (outcome) =>
    outcome === 'whole' ? lost('the member ended the watch') : fail(outcome),
  );
  // Our side stays open for as long as the other does: etcd's gRPC proxy ends a watch when either has ended.
  call.on('end', () => call.end()).write(withPrefix(encode({ create })));
  let wasHeard = true;
  call.on('data', (data: Buffer) => {
    wasHeard = true;
    messages.add(data);
    if (!messages.isReady) return;
    if (messages.heldBytes > BACKLOG_BYTES) call.pause();
    wake();
  });
  const pinging = setInterval(() => {
    if (!wasHeard) return lost('the member does not answer');
    wasHeard = false;
    if (!session.destroyed) session.ping((error) => (wasHeard ||= !error));
  }, PING_EVERY_MS);
  signal?.addEventListener('abort', onAbort);

  try {
    while (!signal?.aborted) {
      if (messages.isReady) {
        const arrivals = messages.take();
        call.resume();
        yield arrivals;
      } else if (failure) throw failure;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    signal?.removeEventListener('abort', onAbort);
    clearInterval(pinging);
    session.destroy();
  }
}
