import { status } from '@grpc/grpc-js';
import { EtcdError, type Connection } from './connection';
import { callDirectly, WINDOW_BYTES, withPrefix, type Outcome } from './direct-call';
import { SnapshotMessages } from './snapshot-messages';

// This call goes over HTTP/2 directly. A gRPC library copies and decodes each of its 32 kB messages, and lets etcd
// send only 64 kB ahead.

const PATH = '/etcdserverpb.Maintenance/Snapshot';
/** What gathers before the reader is woken. It is not joined: that much garbage makes V8 run full collections non-stop. */
const BATCH_BYTES = 256 * 1024;
const STALL_MS = 60_000;

/** A member's database file, then its SHA-256. It fails if etcd sends nothing for `stallMs` while it is awaited. */
export async function* snapshotStream(
  connection: Connection,
  deadlineMs: number,
  stallMs = STALL_MS,
): AsyncGenerator<Buffer> {
  const messages = new SnapshotMessages();
  let blobs: Buffer[] = [];
  let heldBytes = 0;
  let outcome: Outcome | undefined;
  let wake: (() => void) | undefined;
  const settle = (result: Outcome): void => {
    outcome ??= result;
    wake?.();
  };
  const fail = (code: status, details: string): void => settle(new EtcdError({ code, details }));

  const { session, call } = callDirectly(connection.target, PATH, await connection.metadata(), settle);
  call.end(withPrefix(Buffer.alloc(0)));
  call.on('data', (data: Buffer) => {
    if (!messages.read(data, blobs)) fail(status.INTERNAL, 'the answer is not a stream of snapshot messages');
    heldBytes += data.length;
    if (heldBytes >= WINDOW_BYTES) call.pause();
    if (heldBytes >= BATCH_BYTES) wake?.();
    else stall.refresh();
  });
  const late = (details: string): void => fail(status.DEADLINE_EXCEEDED, details);
  // Timers count in 32 bits.
  const deadline = setTimeout(late, Math.min(deadlineMs, 2 ** 31 - 1), `the snapshot took over ${deadlineMs / 1000} s`);
  const stall = setTimeout(() => wake && late(`the snapshot stalled: nothing came for ${stallMs / 1000} s`), stallMs);

  try {
    for (;;) {
      if (outcome instanceof EtcdError) throw outcome;
      if (heldBytes >= (outcome ? 1 : BATCH_BYTES)) {
        const ready = blobs;
        [blobs, heldBytes] = [[], 0];
        yield* ready;
      } else if (outcome) return;
      else {
        call.resume();
        stall.refresh();
        await new Promise<void>((resolve) => (wake = resolve));
        wake = undefined;
      }
    }
  } finally {
    clearTimeout(deadline);
    clearTimeout(stall);
    session.destroy();
  }
}
