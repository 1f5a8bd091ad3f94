import type { ByteReader } from './byte-reader';
import { cutShort, damaged } from './errors';

// Go's compress/lzw with the low bit first and 8-bit literals, which Gardener names `.Z`. It is not Unix `compress`.

const CLEAR = 256;
const END = 257;
const MIN_WIDTH = 9;
const MAX_WIDTH = 12;
const CODES = 1 << MAX_WIDTH;
const NONE = -1;
const OUTPUT_BYTES = 64 * 1024;

export async function* unlzw(reader: ByteReader): AsyncGenerator<Buffer> {
  const decoder = new Decoder();
  while (!decoder.ended) {
    const input = await reader.readSome();
    if (input.length === 0) throw cutShort('its LZW data stops early');
    const { output, used } = decoder.decode(input);
    if (decoder.invalid) throw damaged('its LZW data is invalid');
    reader.unread(input.subarray(used));
    yield output;
  }
}

/** What the first bytes would unpack to. The format has no magic number, so only that tells it from others. */
export function tryLzw(head: Buffer): Buffer {
  return new Decoder().decode(head).output;
}

class Decoder {
  ended = false;
  invalid = false;
  /** Each code stands for an earlier code's bytes, and one more. */
  private readonly prefix = new Uint16Array(CODES);
  private readonly suffix = Uint8Array.from({ length: CODES }, (_, code) => code);
  private readonly length = new Uint16Array(CODES).fill(1);
  private readonly first = this.suffix.slice();
  private highest = END;
  private previous = NONE;
  private width = MIN_WIDTH;
  private bits = 0;
  private bitCount = 0;

  /** Stops once it has a chunk of output, so a small input cannot fill memory. */
  decode(input: Buffer): { output: Buffer; used: number } {
    const output = Buffer.allocUnsafe(OUTPUT_BYTES + CODES);
    let [used, filled] = [0, 0];
    while (used < input.length && filled < OUTPUT_BYTES && !this.ended && !this.invalid) {
      this.bits |= input[used++]! << this.bitCount;
      this.bitCount += 8;
      if (this.bitCount < this.width) continue;
      const code = this.bits & ((1 << this.width) - 1);
      this.bits >>>= this.width;
      this.bitCount -= this.width;
      if (code === CLEAR) [this.highest, this.previous, this.width] = [END, NONE, MIN_WIDTH];
      else if (code === END) this.ended = true;
      else if (code > this.highest) this.invalid = true;
      else filled = this.expand(code, output, filled);
    }
    return { output: output.subarray(0, filled), used };
  }

  private expand(code: number, output: Buffer, from: number): number {
    const { prefix, suffix, length, first, highest, previous } = this;
    if (previous !== NONE) {
      // In this order, because the code may be the very one that is being defined.
      first[highest] = first[previous]!;
      suffix[highest] = first[code]!;
      prefix[highest] = previous;
      length[highest] = length[previous]! + 1;
    }
    const to = from + length[code]!;
    for (let at = to - 1, link = code; at >= from; at--, link = prefix[link]!) output[at] = suffix[link]!;
    // A full table stays as it is until the next CLEAR.
    this.previous = highest === CODES - 1 ? NONE : code;
    if (highest < CODES - 1 && ++this.highest === 1 << this.width) this.width++;
    return to;
  }
}
