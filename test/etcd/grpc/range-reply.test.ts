import fc from 'fast-check';
import { DATA_METHODS, KEY_VALUE } from '../../../lib/etcd/grpc/data-protocol';
import { methodsOf } from '../../../lib/etcd/grpc/method';
import { RANGE } from '../../../lib/etcd/grpc/range-reply';

/** With fields that a later etcd might add. */
const { encode } = methodsOf<{ Reply: object }>(`
  message Header { uint64 clusterId = 1; int64 revision = 3; }
  ${KEY_VALUE.replace('}', 'string later = 7; }')}
  message Reply { Header header = 1; repeated KeyValue kvs = 2; bool more = 3; int64 count = 4; fixed64 later = 5; }
`)('KV/Range', 'Reply', 'Reply');

test('a reply decodes as it does with the general decoder', () => {
  const bytes = fc.uint8Array({ maxLength: 200, size: 'max' });
  const int64 = fc.oneof(fc.bigInt(0n, 2n ** 33n), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)).map(String);
  const numbers = { createRevision: int64, modRevision: int64, version: int64, lease: int64 };
  const kv = fc.record({ key: bytes, value: bytes, ...numbers, later: fc.string() }, { requiredKeys: [] });
  const header = fc.record({ revision: int64 });
  const reply = fc.record({ header, kvs: fc.array(kv), more: fc.boolean(), count: int64, later: fc.nat() });
  const property = fc.property(reply.map(encode), (encoded) => {
    expect(RANGE.decode(encoded)).toEqual(DATA_METHODS.range.decode(encoded));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a reply that ends inside a key is refused', () => {
  const encoded = encode({ kvs: [{ key: Buffer.from('key'), modRevision: 300, value: Buffer.from('value') }] });
  for (let length = 1; length < encoded.length; length++) {
    expect(() => RANGE.decode(encoded.subarray(0, length))).toThrow();
  }
});
