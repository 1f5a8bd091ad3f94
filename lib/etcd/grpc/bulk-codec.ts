// The messages that carry all of a migration's data. Going through plain objects, as `methodsOf` does, copies each
// value twice more and formats three 64-bit numbers a key, which is much of a migration's processor time.
import { Reader, Writer } from 'protobufjs';
import type { DataMessages, KeyValue, WatchEvent, Operation, TxnRequest } from './data-protocol';

type RangeResponse = DataMessages['RangeResponse'];

const EMPTY: Buffer = Buffer.alloc(0);
export const tag = (field: number, wireType: 0 | 2): number => (field << 3) | wireType;

/** Decodes the keys itself, as views into `bytes`, and leaves the few other fields to `decodeRest`. */
export function decodeRange(bytes: Buffer, decodeRest: (bytes: Buffer) => RangeResponse): RangeResponse {
  const reader = Reader.create(bytes);
  const [kvs, rest]: [KeyValue[], Buffer[]] = [[], []];
  while (reader.pos < reader.len) {
    const [start, next] = [reader.pos, reader.uint32()];
    if (next === tag(2, 2)) kvs.push(decodeKeyValue(reader));
    else rest.push(bytes.subarray(start, reader.skipType(next & 7).pos));
  }
  return { ...decodeRest(Buffer.concat(rest)), kvs };
}

/** `reader` is at the event's length. */
export function decodeEvent(reader: Reader): WatchEvent {
  let [isDelete, kv]: [boolean, KeyValue?] = [false];
  for (const end = reader.uint32() + reader.pos; reader.pos < end;) {
    const next = reader.uint32();
    if (next === tag(1, 0)) isDelete = reader.bool();
    else if (next === tag(2, 2)) kv = decodeKeyValue(reader);
    else reader.skipType(next & 7);
  }
  if (!kv) throw new Error('an event has no key');
  return { isDelete, kv };
}

function decodeKeyValue(reader: Reader): KeyValue {
  const kv = { key: EMPTY, createRevision: '0', modRevision: '0', version: '0', value: EMPTY, lease: '0' };
  for (const end = reader.uint32() + reader.pos; reader.pos < end;) {
    const next = reader.uint32();
    if (next === tag(1, 2)) kv.key = reader.bytes() as Buffer;
    else if (next === tag(2, 0)) kv.createRevision = decimal(reader);
    else if (next === tag(3, 0)) kv.modRevision = decimal(reader);
    else if (next === tag(4, 0)) kv.version = decimal(reader);
    else if (next === tag(5, 2)) kv.value = reader.bytes() as Buffer;
    else if (next === tag(6, 0)) kv.lease = decimal(reader);
    else reader.skipType(next & 7);
  }
  return kv;
}

function decimal(reader: Reader): string {
  const { low, high } = reader.int64();
  return String(high === 0 ? low >>> 0 : (BigInt(high) << 32n) | BigInt(low >>> 0));
}

/** Copies each value once. The comparisons, and operations other than puts, go through `encodeRest`. */
export function encodeTxn({ success = [], ...rest }: TxnRequest, encodeRest: (request: TxnRequest) => Buffer): Buffer {
  const parts = (operation: Operation): Uint8Array[] => {
    if (!('put' in operation)) return [encodeRest({ success: [operation] })];
    const { key, value = EMPTY, lease = '0' } = operation.put;
    const leaseField = lease === '0' ? EMPTY : Writer.create().uint32(tag(3, 0)).int64(lease).finish();
    const [keyHead, valueHead] = [head(1, key.length), head(2, value.length)];
    const putBytes = keyHead.length + key.length + valueHead.length + value.length + leaseField.length;
    const putHead = head(2, putBytes);
    const heads = Buffer.from([...head(2, putHead.length + putBytes), ...putHead, ...keyHead]);
    return [heads, key, Buffer.from(valueHead), value, leaseField];
  };
  return Buffer.concat([encodeRest(rest), ...success.flatMap(parts)]);
}

/** What comes before a field of this many bytes. */
function head(field: number, length: number): number[] {
  const bytes = [tag(field, 2)];
  for (; length > 0x7f; length >>>= 7) bytes.push((length & 0x7f) | 0x80);
  bytes.push(length);
  return bytes;
}
