import { Reader } from 'protobufjs';
import { DATA_METHODS, type DataMessages, type KeyValue } from './data-protocol';

type RangeResponse = DataMessages['RangeResponse'];

const KVS_FIELD = 2;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** `DATA_METHODS.range`, with keys decoded in one step. The general decoder builds each twice, with four Longs. */
export const RANGE: typeof DATA_METHODS.range = { ...DATA_METHODS.range, decode: decodeRange };

/** Keys and values are views into `bytes`. */
function decodeRange(bytes: Buffer): RangeResponse {
  const reader = Reader.create(bytes);
  const kvs: KeyValue[] = [];
  const otherFields: Buffer[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag >>> 3 === KVS_FIELD) kvs.push(readKeyValue(reader));
    else otherFields.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
  }
  return { ...DATA_METHODS.range.decode(Buffer.concat(otherFields)), kvs };
}

/** The field numbers are those of `KEY_VALUE`. */
function readKeyValue(reader: Reader): KeyValue {
  const end = reader.uint32() + reader.pos;
  const kv = { key: NO_BYTES, createRevision: '0', modRevision: '0', version: '0', value: NO_BYTES, lease: '0' };
  while (reader.pos < end) {
    const tag = reader.uint32();
    const field = tag >>> 3;
    if (field === 1) kv.key = reader.bytes() as Buffer;
    else if (field === 2) kv.createRevision = readDecimal(reader);
    else if (field === 3) kv.modRevision = readDecimal(reader);
    else if (field === 4) kv.version = readDecimal(reader);
    else if (field === 5) kv.value = reader.bytes() as Buffer;
    else if (field === 6) kv.lease = readDecimal(reader);
    else reader.skipType(tag & 7);
  }
  if (reader.pos > end) throw new RangeError('a key runs past its length');
  return kv;
}

function readDecimal(reader: Reader): string {
  const { high, low } = reader.int64();
  return String(high === 0 ? low >>> 0 : (BigInt(high) << 32n) + BigInt(low >>> 0));
}
