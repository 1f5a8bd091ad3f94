import type { Transform } from 'node:stream';
import zlib from 'node:zlib';
import { messageOf } from '../../model/errors';
import { damaged, type BadFileError } from './errors';
import { inflate, OUTPUT_BYTES } from './inflate';
import type { Frame } from './zstd-frames';

const LEVEL = 1;
/** What each frame that we write holds. Larger ones compress only 0.4% better. */
export const FRAME_BYTES = 1024 * 1024;

/** Each method works on one frame. */
export interface ZstdEngine {
  compress(plain: Buffer): Promise<Uint8Array>;
  decompress(frame: Buffer, plainBytes: number): Promise<Uint8Array>;
  /** For a frame too large to hold. */
  decompressPieces(pieces: Frame['pieces']): AsyncIterable<Uint8Array>;
}

/**
 * Streams of node:zlib that each take a frame at a time. They are kept for the next frame, because only a full garbage
 * collection frees one, and the buffers that it holds.
 */
class Pool {
  private readonly idle: Transform[] = [];

  constructor(private readonly create: () => Transform) {}

  async run(input: Buffer, maxBytes = Infinity): Promise<Buffer> {
    const stream = this.idle.pop() ?? this.create();
    const output: Buffer[] = [];
    let bytes = 0;
    const drain = (): void => {
      for (let chunk; bytes <= maxBytes && (chunk = stream.read() as Buffer | null); bytes += chunk.length) {
        output.push(chunk);
      }
      if (bytes > maxBytes) stream.destroy(new Error('a frame holds more than it says'));
    };
    await new Promise<void>((resolve, reject) => {
      stream.removeAllListeners('error').on('error', reject).on('readable', drain);
      stream.write(input, (error) => (error ? reject(error) : resolve()));
    });
    drain();
    if (stream.errored) throw stream.errored;
    this.idle.push(stream.off('readable', drain));
    // Listeners would keep this frame's buffers alive.
    stream.removeAllListeners('error');
    return output.length === 1 ? output[0]! : Buffer.concat(output);
  }
}

const compressors = new Pool(() => {
  const { ZSTD_c_checksumFlag, ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_e_end } = zlib.constants;
  // Each write is a whole frame. A window that holds all of it lets zstd take its fastest path.
  const windowLog = Math.log2(FRAME_BYTES);
  const params = { [ZSTD_c_compressionLevel]: LEVEL, [ZSTD_c_checksumFlag]: 1, [ZSTD_c_windowLog]: windowLog };
  return zlib.createZstdCompress({ flush: ZSTD_e_end, chunkSize: FRAME_BYTES / 4, params });
});

/** One of our frames fills one chunk, so it is written once, in place. */
const decompressors = new Pool(() => zlib.createZstdDecompress({ chunkSize: FRAME_BYTES }));

/** Works on the thread pool. */
const native: ZstdEngine = {
  compress: (plain) => compressors.run(plain),

  decompress: (frame, plainBytes) =>
    decompressors.run(frame, plainBytes).catch((error: unknown) => {
      throw invalid(error);
    }),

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
