import type { Transform } from 'node:stream';
import type { Zlib } from 'node:zlib';
import { cutShort, damaged } from './errors';

/** Of each chunk that comes out. */
export const OUTPUT_BYTES = 512 * 1024;

/**
 * Runs one of node:zlib's decompressors, no faster than it is read. `next` gives its input, and no bytes at the end.
 * Returns the bytes that it was given past the end of the compressed data.
 */
export async function* inflate(
  format: string,
  engine: Transform & Zlib,
  next: () => Promise<Buffer>,
): AsyncGenerator<Buffer, Buffer> {
  let wake = (): void => undefined;
  let failure: NodeJS.ErrnoException | undefined;
  let input: Buffer = Buffer.alloc(0);
  let given = 0;
  let busy = false;
  engine.on('readable', () => wake()).on('end', () => wake());
  engine.on('error', (error) => ((failure = error), wake()));
  try {
    for (;;) {
      if (failure?.code === 'Z_BUF_ERROR') throw cutShort(`its ${format} data stops early`);
      if (failure) throw damaged(`its ${format} data is invalid (${failure.message})`);
      const output = engine.read() as Buffer | null;
      const unused = given - engine.bytesWritten;
      if (output) yield output;
      else if (engine.readableEnded) return input.subarray(input.length - unused);
      else if (busy || unused > 0) await new Promise<void>((resolve) => (wake = resolve));
      else {
        input = await next();
        given += input.length;
        busy = true;
        if (input.length > 0) engine.write(input, () => ((busy = false), wake()));
        else engine.end();
      }
    }
  } finally {
    engine.destroy();
  }
}
