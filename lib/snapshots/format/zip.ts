import zlib from 'node:zlib';
import type { ByteReader } from './byte-reader';
import { cutShort, damaged, notASnapshot } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';

// A zip is meant to be read from its end. This reads one from its start, so that it needs no temporary file.

export const ZIP_MAGIC = Buffer.from('PK\x03\x04');
const DESCRIPTOR_MAGIC = Buffer.from('PK\x07\x08');
const DIRECTORY_MAGIC = Buffer.from('PK\x01\x02');
const END_MAGIC = Buffer.from('PK\x05\x06');
const END_BYTES = 22;
/** More than the directory of one entry can have. */
const MAX_DIRECTORY_BYTES = 512 * 1024;

const FLAGS = { encrypted: 1, hasDescriptor: 8 };
const METHODS = { stored: 0, deflated: 8 };
const ZIP64_FIELD = 1;
const SIZE_IS_IN_ZIP64_FIELD = 0xffffffff;

/** The content of a zip that holds one file, as k3s and RKE2 write. */
export async function* unzip(reader: ByteReader): AsyncGenerator<Buffer> {
  const header = await readAll(reader, 30);
  const [flags, method] = [header.readUInt16LE(6), header.readUInt16LE(8)];
  await readAll(reader, header.readUInt16LE(26));
  const fields = await readAll(reader, header.readUInt16LE(28));
  if (flags & FLAGS.encrypted) throw notASnapshot('it is a zip with a password. Unpack it first');
  const isStored = method === METHODS.stored && !(flags & FLAGS.hasDescriptor);
  if (!isStored && method !== METHODS.deflated) {
    throw notASnapshot(`it is a zip whose method, ${method}, cannot be read here. Unpack it first`);
  }

  let crc = 0;
  for await (const chunk of isStored ? stored(reader, sizeOf(header, fields)) : deflated(reader)) {
    crc = zlib.crc32(chunk, crc);
    yield chunk;
  }

  const rest = await reader.read(MAX_DIRECTORY_BYTES);
  const crcAt = startsAt(rest, 0, DESCRIPTOR_MAGIC) ? 4 : 0;
  // A descriptor's two sizes have 8 bytes each in Zip64, and Go's writer does not say so beforehand.
  const places = flags & FLAGS.hasDescriptor ? [crcAt + 12, crcAt + 20] : [0];
  if (places.some((at) => startsAt(rest, at, ZIP_MAGIC))) {
    throw notASnapshot('it is a zip of more than one file. Unpack it first');
  }
  const endAt = rest.lastIndexOf(END_MAGIC);
  if (endAt < 0 || endAt + END_BYTES > rest.length) throw cutShort('its zip directory is missing or incomplete');
  if (!places.some((at) => startsAt(rest, at, DIRECTORY_MAGIC))) throw damaged('its zip directory is out of place');
  const expected = flags & FLAGS.hasDescriptor ? rest.readUInt32LE(crcAt) : header.readUInt32LE(14);
  if (crc !== expected) throw damaged("its content does not match the zip's checksum");
}

async function* deflated(reader: ByteReader): AsyncGenerator<Buffer> {
  reader.unread(yield* inflate('zip', zlib.createInflateRaw({ chunkSize: OUTPUT_BYTES }), () => reader.readSome()));
}

async function* stored(reader: ByteReader, bytes: number): AsyncGenerator<Buffer> {
  for (let left = bytes; left > 0; left -= OUTPUT_BYTES) yield await readAll(reader, Math.min(left, OUTPUT_BYTES));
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

async function readAll(reader: ByteReader, count: number): Promise<Buffer> {
  const bytes = await reader.read(count);
  if (bytes.length < count) throw cutShort('its zip data stops early');
  return bytes;
}
