import { createHash, randomBytes } from 'node:crypto';
import { fnv1a } from '../../lib/snapshots/format/content';

const PAGE_BYTES = 512;

/** Passes `DigestCheck`, but no etcd restores it: a bbolt meta page, random bytes up to a whole page, and the digest. */
export function fakeSnapshot(bytes = 4096, fill: (count: number) => Buffer = randomBytes): Buffer {
  const pages = Math.ceil(bytes / PAGE_BYTES);
  const body = fill(pages * PAGE_BYTES);
  metaPage(pages).copy(body);
  return Buffer.concat([body, createHash('sha256').update(body).digest()]);
}

/** The start of a database of that many 512-byte pages. */
export function metaPage(pages: number): Buffer {
  const meta = Buffer.alloc(80);
  meta.writeUInt16LE(4, 8);
  meta.writeUInt32LE(0xed0cdaed, 16);
  meta.writeUInt32LE(2, 20);
  meta.writeUInt32LE(PAGE_BYTES, 24);
  meta.writeBigUInt64LE(BigInt(pages), 56);
  meta.writeBigUInt64LE(fnv1a(meta.subarray(16, 72)), 72);
  return meta;
}
