import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { messageOf } from '../../model/errors';
import { damaged, type BadFileError } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';
import type { Frame } from './zstd-frames';

const LEVEL = 1;
/** What each frame that we write holds. Larger ones compress only 0.4% better. */
export const FRAME_BYTES = 1024 * 1024;

/** Serves one file. */
export interface Compressor {
  /** Makes one frame. */
  compress(plain: Buffer): Promise<Uint8Array>;
  close(): void;
}

export interface ZstdEngine {
  compressor(): Compressor;
  decompress(frame: Buffer, plainBytes: number): Promise<Uint8Array>;
  /** For a frame too large to hold. */
  decompressPieces(pieces: Frame['pieces']): AsyncIterable<Uint8Array>;
}

/** Works on the thread pool. */
const native: ZstdEngine = {
  compressor() {
    const { ZSTD_c_checksumFlag, ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_e_end } = zlib.constants;
    // Each write is a whole frame. A window that holds all of it lets zstd take its fastest path.
    const windowLog = Math.log2(FRAME_BYTES);
    const params = { [ZSTD_c_compressionLevel]: LEVEL, [ZSTD_c_checksumFlag]: 1, [ZSTD_c_windowLog]: windowLog };
    const stream = zlib.createZstdCompress({ flush: ZSTD_e_end, chunkSize: FRAME_BYTES / 4, params });
    const output: Buffer[] = [];
    stream.on('data', (chunk: Buffer) => output.push(chunk));
    return {
      compress: (plain) =>
        new Promise((resolve, reject) => {
          stream.once('error', reject).write(plain, (error) => {
            if (error) return reject(error);
            stream.off('error', reject);
            resolve(output.length === 1 ? output.pop()! : Buffer.concat(output.splice(0)));
          });
        }),
      close: () => void stream.destroy(),
    };
  },

  decompress(frame, plainBytes) {
    // With a byte to spare, the frame fits in one chunk and node:zlib starts no other.
    const chunkSize = Math.max(plainBytes + 1, zlib.constants.Z_MIN_CHUNK);
    return promisify(zlib.zstdDecompress)(frame, { chunkSize, maxOutputLength: chunkSize }).catch((error: unknown) => {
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
    compressor: () => ({ compress: (plain) => soon().then(() => wasm.compress(plain, LEVEL)), close: () => undefined }),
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
