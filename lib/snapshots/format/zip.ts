import zlib from 'node:zlib';
import { readExactly, streamExactly, type ArchiveEntry } from './archive-entry';
import type { ByteReader } from './byte-reader';
import { cutShort, damaged, notASnapshot } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';

// A zip is meant to be read from its end. This reads one from its start, so that it needs no temporary file.

export const ZIP_MAGIC = Buffer.from('PK\x03\x04');
const DESCRIPTOR_MAGIC = Buffer.from('PK\x07\x08');
const DIRECTORY_MAGIC = Buffer.from('PK\x01\x02');
const END_MAGIC = Buffer.from('PK\x05\x06');
const END_BYTES = 22;
const MAX_COMMENT_BYTES = 0xffff;
/** Its magic number, the checksum, and the low half of the size. */
const DESCRIPTOR_START_BYTES = 12;

const FLAGS = { encrypted: 1, hasDescriptor: 8 };
const METHODS = { stored: 0, deflated: 8 };
const ZIP64_FIELD = 1;
const SIZE_IS_IN_ZIP64_FIELD = 0xffffffff;

export async function* unzip(reader: ByteReader): AsyncGenerator<ArchiveEntry> {
  while (startsAt(await reader.peek(4), 0, ZIP_MAGIC)) {
    const header = await readExactly(reader, 30, 'zip');
    const name = (await readExactly(reader, header.readUInt16LE(26), 'zip')).toString();
    const fields = await readExactly(reader, header.readUInt16LE(28), 'zip');
    yield { name, content: contentOf(reader, header, fields) };
  }
  const isInPlace = startsAt(await reader.peek(4), 0, DIRECTORY_MAGIC);
  let end = Buffer.alloc(0);
  for await (const chunk of reader.rest()) end = Buffer.concat([end, chunk]).subarray(-END_BYTES - MAX_COMMENT_BYTES);
  const endAt = end.lastIndexOf(END_MAGIC);
  if (endAt < 0 || endAt + END_BYTES > end.length) throw cutShort('its zip directory is missing or incomplete');
  if (!isInPlace) throw damaged('its zip directory is out of place');
}

async function* contentOf(reader: ByteReader, header: Buffer, fields: Buffer): AsyncGenerator<Buffer> {
  const [flags, method] = [header.readUInt16LE(6), header.readUInt16LE(8)];
  if (flags & FLAGS.encrypted) throw notASnapshot('it is a zip with a password. Unpack it first');
  if (method !== METHODS.stored && method !== METHODS.deflated) {
    throw notASnapshot(`it is a zip whose method, ${method}, cannot be read here. Unpack it first`);
  }
  const hasDescriptor = (flags & FLAGS.hasDescriptor) !== 0;
  const stored = (): AsyncIterable<Buffer> =>
    hasDescriptor ? upToDescriptor(reader) : streamExactly(reader, sizeOf(header, fields), 'zip');

  let crc = 0;
  for await (const chunk of method === METHODS.stored ? stored() : deflated(reader)) {
    crc = zlib.crc32(chunk, crc);
    yield chunk;
  }
  const expected = hasDescriptor ? await readDescriptor(reader) : header.readUInt32LE(14);
  if (crc !== expected) throw damaged("its content does not match the zip's checksum");
}

async function* deflated(reader: ByteReader): AsyncGenerator<Buffer> {
  reader.unread(yield* inflate('zip', zlib.createInflateRaw({ chunkSize: OUTPUT_BYTES }), () => reader.readSome()));
}

/** A stored file that was written to a pipe has no size before it. It ends at the descriptor that gives its length so far. */
async function* upToDescriptor(reader: ByteReader): AsyncGenerator<Buffer> {
  for (let done = 0; ;) {
    const ahead = await reader.peek(OUTPUT_BYTES);
    const last = ahead.length - DESCRIPTOR_START_BYTES;
    if (last < 0) throw cutShort('its zip data stops early');
    let at = ahead.indexOf(DESCRIPTOR_MAGIC);
    while (at >= 0 && at <= last && ahead.readUInt32LE(at + 8) !== (done + at) % 2 ** 32) {
      at = ahead.indexOf(DESCRIPTOR_MAGIC, at + 1);
    }
    const isEnd = at >= 0 && at <= last;
    const bytes = await reader.read(isEnd ? at : last + 1);
    done += bytes.length;
    yield bytes;
    if (isEnd) return;
  }
}

/** Returns the checksum. The two sizes have 8 bytes each in Zip64, and Go's writer does not say so beforehand. */
async function readDescriptor(reader: ByteReader): Promise<number> {
  if (startsAt(await reader.peek(4), 0, DESCRIPTOR_MAGIC)) await reader.read(4);
  const ahead = await reader.peek(16);
  const isShort = [ZIP_MAGIC, DIRECTORY_MAGIC].some((magic) => startsAt(ahead, 12, magic));
  return (await readExactly(reader, isShort ? 12 : 20, 'zip')).readUInt32LE();
}

function sizeOf(header: Buffer, fields: Buffer): number {
  if (header.readUInt32LE(22) !== SIZE_IS_IN_ZIP64_FIELD) return header.readUInt32LE(22);
  for (let at = 0; at + 12 <= fields.length; at += 4 + fields.readUInt16LE(at + 2)) {
    if (fields.readUInt16LE(at) === ZIP64_FIELD) return Number(fields.readBigUInt64LE(at + 4));
  }
  throw damaged('its zip entry has no size');
}

function startsAt(bytes: Buffer, at: number, magic: Buffer): boolean {
  return magic.equals(bytes.subarray(at, at + magic.length));
}
