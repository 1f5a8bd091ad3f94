import { pipeline, Readable } from 'node:stream';
import zlib from 'node:zlib';
import { Decompress } from 'fzstd';
import type { ByteReader, Chunks } from './byte-reader';

export const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);

export async function* compress(plain: Chunks): AsyncGenerator<Buffer> {
  const compressor = zlib.createZstdCompress({ params: { [zlib.constants.ZSTD_c_compressionLevel]: 1 } });
  // An error destroys the compressor, and so reaches whoever reads from it.
  yield* pipeline(Readable.from(plain), compressor, () => undefined);
}

export async function* decompress(reader: ByteReader): AsyncGenerator<Uint8Array> {
  const ready: Uint8Array[] = [];
  const decompressor = new Decompress((chunk) => ready.push(chunk));
  for await (const chunk of reader.rest()) {
    decompressor.push(chunk);
    yield* ready.splice(0);
  }
  decompressor.push(new Uint8Array(), true);
  yield* ready;
}
