/** Tells what a file is from its first bytes. */

/** Enough to reach a tar's magic number. */
export const HEAD_BYTES = 512;

/** A bbolt file opens with the header of page 0, a meta page, and then its magic number. */
const BBOLT_START = Buffer.from('0000000000000000' + '0400000000000000' + 'edda0ced', 'hex');
const META = { start: 16, pageBytes: 24, pages: 56, checksum: 72, end: 80 };
const OTHER_PACKERS = { xz: '\xfd7zXZ', bzip2: 'BZh', '7-Zip': '7z\xbc\xaf', lz4: '\x04\x22\x4d\x18' };

/** Also true of a few bytes that could be the start of one. */
export function isDatabase(head: Buffer): boolean {
  const from = head.length < BBOLT_START.length ? 0 : META.start;
  return head.subarray(from, BBOLT_START.length).equals(BBOLT_START.subarray(from, head.length));
}

/** The size that a bbolt file gives for itself. Undefined if its first meta page is incomplete or fails its checksum. */
export function declaredBytes(head: Buffer): number | undefined {
  if (head.length < META.end) return undefined;
  if (fnv1a(head.subarray(META.start, META.checksum)) !== head.readBigUInt64LE(META.checksum)) return undefined;
  return head.readUInt32LE(META.pageBytes) * Number(head.readBigUInt64LE(META.pages));
}

/** Names a file that other tools keep beside their snapshots, and that is easily taken for one. */
export function lookalike(head: Buffer): string | undefined {
  if (isTar(head)) return undefined;
  const text = head.toString('latin1');
  if (text.startsWith('[{"etcdEvent"')) {
    return 'it is a Gardener delta (Incr), which holds only changes. Use a Full snapshot';
  }
  const packer = Object.entries(OTHER_PACKERS).find(([, magic]) => text.startsWith(magic))?.[0];
  return packer && `it is packed with ${packer}, which cannot be read here. Unpack it first`;
}

export function isTar(head: Buffer): boolean {
  return head.toString('latin1', 257, 262) === 'ustar';
}

/** bbolt's checksum of a meta page. */
export function fnv1a(bytes: Uint8Array): bigint {
  return bytes.reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
}
