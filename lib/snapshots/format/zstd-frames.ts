import type { ByteReader } from './byte-reader';
import { BadFileError, cutShort, damaged } from './errors';

// Finds where zstd frames end (RFC 8878). node:zlib cannot be left to: it takes a frame that stops early for a whole one.

const MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a50;
const BLOCK_HEADER_BYTES = 3;
const MAX_BLOCK_BYTES = 128 * 1024;
const BLOCK_TYPES = { repeatedByte: 1, reserved: 3 };
/** The decoder keeps this much in memory. It is stock zstd's limit too. */
const MAX_WINDOW_BYTES = 128 * 2 ** 20;

export interface Frame {
  /** How much it unpacks to, if it says. */
  readonly plainBytes?: number;
  /** The whole frame, at most a block at a time. Must be read to its end before the next frame. */
  readonly pieces: AsyncGenerator<Buffer, undefined>;
}

export function isZstd(head: Buffer): boolean {
  return head.length >= 4 && (head.readUInt32LE() === MAGIC || isSkippable(head));
}

/** Undefined at the end. */
export async function nextFrame(reader: ByteReader): Promise<Frame | undefined> {
  while (!(await reader.atEnd())) {
    const start = await readAll(reader, 5);
    reader.unread(start);
    if (start.readUInt32LE() === MAGIC) return readFrame(reader, start[4]!);
    if (!isSkippable(start)) throw damaged('something else follows its zstd data');
    for (let left = (await readAll(reader, 8)).readUInt32LE(4); left > 0; left -= MAX_BLOCK_BYTES) {
      await readAll(reader, Math.min(left, MAX_BLOCK_BYTES));
    }
  }
  return undefined;
}

async function readFrame(reader: ByteReader, descriptor: number): Promise<Frame> {
  const hasWindow = (descriptor & 0x20) === 0;
  const sizeBytes = [hasWindow ? 0 : 1, 2, 4, 8][descriptor >> 6]!;
  const dictionaryBytes = [0, 1, 2, 4][descriptor & 3]!;
  const header = await readAll(reader, 5 + Number(hasWindow) + dictionaryBytes + sizeBytes);
  const size = header.subarray(header.length - sizeBytes).reduceRight((sum, byte) => sum * 256 + byte, 0);
  const plainBytes = sizeBytes === 0 ? undefined : size + (sizeBytes === 2 ? 256 : 0);
  const windowBytes = hasWindow ? 2 ** (10 + (header[5]! >> 3)) * (1 + (header[5]! & 7) / 8) : size;
  if (windowBytes > MAX_WINDOW_BYTES) {
    throw new BadFileError('too-large', 'it is too large: its zstd window is over the limit of 128 MiB');
  }
  return { plainBytes, pieces: piecesOf(reader, header, (descriptor & 4) !== 0) };
}

async function* piecesOf(reader: ByteReader, header: Buffer, hasChecksum: boolean): Frame['pieces'] {
  yield header;
  for (let last = false; !last;) {
    const blockHeader = await readAll(reader, BLOCK_HEADER_BYTES);
    const fields = blockHeader.readUIntLE(0, BLOCK_HEADER_BYTES);
    const [type, size] = [(fields >> 1) & 3, fields >> 3];
    if (type === BLOCK_TYPES.reserved || size > MAX_BLOCK_BYTES) throw damaged('a zstd block has an invalid header');
    last = (fields & 1) === 1;
    yield blockHeader;
    for (let left = (type === BLOCK_TYPES.repeatedByte ? 1 : size) + (last && hasChecksum ? 4 : 0); left > 0;) {
      const piece = await reader.readSome(left);
      if (piece.length === 0) throw stopsEarly();
      left -= piece.length;
      yield piece;
    }
  }
}

function isSkippable(head: Buffer): boolean {
  return head.readUInt32LE() >>> 4 === SKIPPABLE_MAGIC >>> 4;
}

async function readAll(reader: ByteReader, count: number): Promise<Buffer> {
  const bytes = await reader.read(count);
  if (bytes.length < count) throw stopsEarly();
  return bytes;
}

function stopsEarly(): BadFileError {
  return cutShort('its zstd data stops early');
}
