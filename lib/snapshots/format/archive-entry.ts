import type { ByteReader } from './byte-reader';
import { cutShort } from './errors';

/** One file in an archive. Its content must be read to the end before the next file is asked for. */
export interface ArchiveEntry {
  readonly name: string;
  readonly content: AsyncIterable<Buffer>;
}

export async function readExactly(reader: ByteReader, count: number, format: string): Promise<Buffer> {
  const bytes = await reader.read(count);
  if (bytes.length < count) throw cutShort(`its ${format} data stops early`);
  return bytes;
}

/** The same, as the bytes arrive. */
export async function* streamExactly(reader: ByteReader, count: number, format: string): AsyncGenerator<Buffer> {
  for (let left = count; left > 0;) {
    const bytes = await reader.readSome(left);
    if (bytes.length === 0) throw cutShort(`its ${format} data stops early`);
    left -= bytes.length;
    yield bytes;
  }
}
