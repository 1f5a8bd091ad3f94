import { Readable } from 'node:stream';

/** A stream of the bytes, cut at each of the places, which wrap around. */
export function inChunks(bytes: Buffer, cuts: readonly number[] = []): Readable {
  const edges = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return Readable.from(edges.slice(1).map((end, i) => bytes.subarray(edges[i], end)));
}

export function withBitFlipped(bytes: Buffer, at: number, bit = 0): Buffer {
  return Buffer.from(bytes).fill(bytes[at]! ^ (1 << bit), at, at + 1);
}
