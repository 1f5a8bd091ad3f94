import type { ByteReader, Chunks } from './byte-reader';
import { damaged } from './errors';
import { FRAME_BYTES, zstdEngine, type Compressor } from './zstd-engine';
import { nextFrame, type Frame } from './zstd-frames';

/** A frame up to this size is unpacked in one call. */
const SMALL_FRAME_BYTES = 4 * FRAME_BYTES;
/** The thread pool has four threads, and files and name look-ups need one too. */
const FRAMES_AT_ONCE = 3;

/** Results in the order that their work was started. */
class InOrder {
  private readonly running: Promise<Uint8Array>[] = [];

  add(work: Promise<Uint8Array>): void {
    // A failure is thrown when its turn comes, and must not count as unhandled until then.
    work.catch(() => undefined);
    this.running.push(work);
  }

  async *until(left: number): AsyncGenerator<Uint8Array> {
    while (this.running.length > left) yield await this.running.shift()!;
  }
}

export async function* compress(plain: Chunks): AsyncGenerator<Uint8Array> {
  const compressor = (await zstdEngine()).compressor();
  try {
    yield* framesOf(plain, compressor);
  } finally {
    compressor.close();
  }
}

async function* framesOf(plain: Chunks, compressor: Compressor): AsyncGenerator<Uint8Array> {
  const frames = new InOrder();
  // Blocks are used again: filling fresh memory costs a page fault for every 4 kB.
  const spare: Buffer[] = [];
  let block: Buffer | undefined;
  let filled = 0;
  for await (const chunk of plain) {
    for (let at = 0; at < chunk.length;) {
      if (block && filled === FRAME_BYTES) {
        const full = block;
        frames.add(compressor.compress(full).finally(() => spare.push(full)));
        [block, filled] = [undefined, 0];
        yield* frames.until(FRAMES_AT_ONCE);
      }
      block ??= spare.pop() ?? Buffer.allocUnsafeSlow(FRAME_BYTES);
      const count = Math.min(chunk.length - at, FRAME_BYTES - filled);
      block.set(count === chunk.length ? chunk : chunk.subarray(at, at + count), filled);
      at += count;
      filled += count;
    }
  }
  frames.add(compressor.compress(block?.subarray(0, filled) ?? Buffer.alloc(0)));
  yield* frames.until(0);
}

export async function* decompress(reader: ByteReader): AsyncGenerator<Uint8Array> {
  const engine = await zstdEngine();
  const frames = new InOrder();
  for (let frame; (frame = await nextFrame(reader));) {
    const { plainBytes = Infinity } = frame;
    if (plainBytes <= SMALL_FRAME_BYTES) {
      frames.add(engine.decompress(await whole(frame), plainBytes));
      yield* frames.until(FRAMES_AT_ONCE);
    } else {
      yield* frames.until(0);
      yield* engine.decompressPieces(frame.pieces);
    }
  }
  yield* frames.until(0);
}

async function whole({ pieces }: Frame): Promise<Buffer> {
  const held: Buffer[] = [];
  let bytes = 0;
  for await (const piece of pieces) {
    held.push(piece);
    bytes += piece.length;
    if (bytes > 2 * SMALL_FRAME_BYTES || held.length > 100_000) throw damaged('a zstd frame is longer than it says');
  }
  return Buffer.concat(held, bytes);
}
