import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { messageOf } from '../../model/errors';
import { damaged, type BadFileError } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';
import type { Frame } from './zstd-frames';

const LEVEL = 1;

/** Each method works on one frame. */
export interface ZstdEngine {
  compress(plain: Buffer): Promise<Uint8Array>;
  decompress(frame: Buffer, plainBytes: number): Promise<Uint8Array>;
  /** For a frame too large to hold. */
  decompressPieces(pieces: Frame['pieces']): AsyncIterable<Uint8Array>;
}

/** Kept for the next frame: making one for each frame has V8 collect all its garbage over and over. */
const idleCompressors: zlib.ZstdCompress[] = [];

function newCompressor(): zlib.ZstdCompress {
  const { ZSTD_c_checksumFlag, ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_e_end } = zlib.constants;
  // Each write is a whole frame. A window that holds all of it lets zstd take its fastest path.
  const params = { [ZSTD_c_compressionLevel]: LEVEL, [ZSTD_c_checksumFlag]: 1, [ZSTD_c_windowLog]: 20 };
  return zlib.createZstdCompress({ flush: ZSTD_e_end, chunkSize: OUTPUT_BYTES, params });
}

/** Works on the thread pool. */
const native: ZstdEngine = {
  async compress(plain) {
    const compressor = idleCompressors.pop() ?? newCompressor();
    const output: Buffer[] = [];
    const drain = (): void => {
      for (let chunk; (chunk = compressor.read() as Buffer | null);) output.push(chunk);
    };
    await new Promise<void>((resolve, reject) => {
      compressor.removeAllListeners('error').on('error', reject).on('readable', drain);
      compressor.write(plain, (error) => (error ? reject(error) : resolve()));
    });
    drain();
    idleCompressors.push(compressor.off('readable', drain));
    return Buffer.concat(output);
  },

  decompress(frame, plainBytes) {
    // With room to spare, the output is written once, in place.
    const room = plainBytes + zlib.constants.Z_MIN_CHUNK;
    return promisify(zlib.zstdDecompress)(frame, { chunkSize: room, maxOutputLength: room }).catch((error: unknown) => {
      throw invalid(error);
    });
  },

  decompressPieces: (pieces) =>
    inflate(
      'zstd',
      zlib.createZstdDecompress({ chunkSize: OUTPUT_BYTES }),
      async () => (await pieces.next()).value ?? Buffer.alloc(0),
    ),
};

/** Works on the main thread. The WebAssembly build of zstd has no streaming interface, which fzstd supplies. */
async function loadPortable(): Promise<ZstdEngine> {
  const [wasm, { Decompress }] = await Promise.all([import('@bokuweb/zstd-wasm'), import('fzstd')]);
  await wasm.init();
  // Each call first gives way, so that sockets and timers are served between frames.
  const soon = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));
  return {
    compress: (plain) => soon().then(() => wasm.compress(plain, LEVEL)),
    decompress: (frame) => soon().then(() => decoding(() => wasm.decompress(frame))),
    async *decompressPieces(pieces) {
      const ready: Uint8Array[] = [];
      const decoder = new Decompress((chunk) => ready.push(chunk));
      for await (const piece of pieces) {
        decoding(() => void decoder.push(piece));
        yield* ready.splice(0);
      }
      decoding(() => void decoder.push(new Uint8Array(), true));
      yield* ready;
    },
  };
}

let portable: Promise<ZstdEngine> | undefined;

/** node:zlib has zstd from Node 22.15, and the CLI also runs on Node 20. */
export async function zstdEngine(): Promise<ZstdEngine> {
  return typeof zlib.zstdCompress === 'function' ? native : (portable ??= loadPortable());
}

function decoding<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw invalid(error);
  }
}

function invalid(error: unknown): BadFileError {
  // The WebAssembly package words every failure as one to compress.
  return damaged(`its zstd data is invalid (${messageOf(error).replace('Failed to compress with ', '')})`);
}
