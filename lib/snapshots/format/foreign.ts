import zlib from 'node:zlib';
import { ByteReader, type Chunks } from './byte-reader';
import { HEAD_BYTES, isDatabase, isTar, lookalike } from './content';
import { notASnapshot } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';
import { tryLzw, unlzw } from './lzw';

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
/** Deflate with a 32 kB window, at each of the four levels. */
const ZLIB_MAGICS = [0x01, 0x5e, 0x9c, 0xda].map((level) => Buffer.from([0x78, level]));
/** Enough for chance to play no part. */
const MIN_LZW_EVIDENCE_BYTES = 20;

/** Decompresses what other tools write, and refuses their files that are not snapshots. Anything else passes unchanged. */
export async function* unpackForeign(file: ByteReader): AsyncGenerator<Buffer> {
  const content = new ByteReader(await contentOf(file));
  try {
    const what = lookalike(await content.peek(HEAD_BYTES));
    if (what) throw notASnapshot(what);
    yield* content.rest();
  } finally {
    await content.close();
  }
}

async function contentOf(reader: ByteReader): Promise<Chunks> {
  const head = await reader.peek(HEAD_BYTES);
  // A tar opens with a file's name, which can look like any magic number.
  if (isTar(head)) return reader.rest();
  const startsWith = (magic: Buffer): boolean => magic.equals(head.subarray(0, magic.length));
  const next = (): Promise<Buffer> => reader.readSome();
  if (startsWith(GZIP_MAGIC)) return inflate('gzip', zlib.createGunzip({ chunkSize: OUTPUT_BYTES }), next);
  if (ZLIB_MAGICS.some(startsWith)) return inflate('zlib', zlib.createInflate({ chunkSize: OUTPUT_BYTES }), next);
  const inner = tryLzw(head);
  const isLzw = inner.length >= MIN_LZW_EVIDENCE_BYTES && (isDatabase(inner) || lookalike(inner) !== undefined);
  return isLzw ? unlzw(reader) : reader.rest();
}
