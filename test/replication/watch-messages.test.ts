import fc from 'fast-check';
import type { WatchEvent } from '../../lib/etcd/grpc/data-protocol';
import { withPrefix } from '../../lib/etcd/grpc/direct-call';
import { methodsOf } from '../../lib/etcd/grpc/method';
import { WatchMessages } from '../../lib/etcd/grpc/watch-messages';

const { encode } = methodsOf<{ Response: object }>(`
  message Header { uint64 clusterId = 1; }
  message KeyValue {
    bytes key = 1; int64 createRevision = 2; int64 modRevision = 3; int64 version = 4; bytes value = 5; int64 lease = 6;
  }
  message Event { bool isDelete = 1; KeyValue kv = 2; }
  message Response {
    Header header = 1; int64 id = 2; bool canceled = 4; int64 compactRevision = 5; bool fragment = 7;
    repeated Event events = 11;
  }
`)('Watch/Watch', 'Response', 'Response');

const message = (response: object): Buffer => withPrefix(encode(response));
const event = (valueBytes: number): WatchEvent => ({
  isDelete: valueBytes === 0,
  kv: {
    ...{ key: Buffer.from(`/${valueBytes}`), value: Buffer.alloc(valueBytes, 'v') },
    ...{ createRevision: '2', modRevision: '3', version: '1', lease: '-5' },
  },
});

function take(messages: WatchMessages, data: Buffer) {
  messages.add(data);
  return messages.take();
}

test('every event comes out once, wherever the stream is cut, and a pause within a message is never an end', () => {
  const responses = fc.array(fc.array(fc.nat(300).map(event), { maxLength: 4 }), { maxLength: 5 });
  const cuts = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
  fc.assert(
    fc.property(responses, cuts, (batches, lengths) => {
      const stream = Buffer.concat(batches.map((events) => message({ header: { clusterId: 1 }, id: -1, events })));
      const ends = [0, ...batches.map((_, index) => batches.slice(0, index + 1).flat().length)];
      const [messages, seen] = [new WatchMessages(), [] as WatchEvent[]];
      for (let at = 0, turn = 0; at < stream.length;) {
        messages.add(stream.subarray(at, (at += lengths[turn++ % lengths.length]!)));
        if (!messages.isReady) continue;
        const { events, isUnfinished } = messages.take();
        expect(isUnfinished).toBe(!ends.includes(seen.push(...events)));
      }
      expect(seen).toEqual(batches.flat());
      expect(messages.heldBytes).toBe(0);
    }),
    { numRuns: 50, seed: 7 },
  );
});

test('no more of a long message is held than the event that is arriving', () => {
  const stream = message({ events: Array.from({ length: 100 }, () => event(1000)) });
  const messages = new WatchMessages();
  expect(take(messages, stream.subarray(0, -1)).events).toHaveLength(99);
  expect(messages.heldBytes).toBeLessThan(1100);
});

test('a fragment stays unfinished until its last part, and a cancellation is reported', () => {
  const messages = new WatchMessages();
  const responses = [{ fragment: true, events: [event(1)] }, {}, { events: [event(2)] }];
  expect(responses.map((each) => take(messages, message(each)).isUnfinished)).toEqual([true, true, false]);
  const { ending } = take(messages, message({ canceled: true, compactRevision: 9 }));
  expect(ending).toMatchObject({ compactRevision: '9' });
});

test('an answer that is not gRPC is refused', () => {
  expect(() => take(new WatchMessages(), Buffer.from('<html>'))).toThrow(/not a stream of watch messages/);
});
