import { isUtf8 } from 'node:buffer';
import { printableJson } from '../printable';

/** As an end, it means that there is none. As a start, it is the lowest key. */
const NUL = Buffer.of(0);

/** From `key` up to but not including `rangeEnd`, as etcd's requests spell it. */
export interface KeyRange {
  readonly key: Buffer;
  readonly rangeEnd: Buffer;
}

export const ALL_KEYS: KeyRange = { key: NUL, rangeEnd: NUL };

export function prefixRange(prefix: Buffer): KeyRange {
  return prefix.length === 0 ? ALL_KEYS : { key: prefix, rangeEnd: prefixEnd(prefix) };
}

function prefixEnd(prefix: Buffer): Buffer {
  const last = prefix.findLastIndex((byte) => byte < 0xff);
  return last < 0 ? NUL : Buffer.concat([prefix.subarray(0, last), Buffer.of(prefix.readUInt8(last) + 1)]);
}

export function keyAfter(key: Buffer): Buffer {
  return Buffer.concat([key, NUL]);
}

export function hasPrefix(key: Buffer, prefix: Buffer): boolean {
  return key.length >= prefix.length && prefix.compare(key, 0, prefix.length) === 0;
}

/** A key for a message: quoted text, or hexadecimal if it is not text. */
export function showKey(key: Buffer): string {
  return isUtf8(key) ? printableJson(JSON.stringify(key.toString())) : `0x${key.toString('hex')}`;
}
