export type Chunks = AsyncIterable<Uint8Array>;

/** The same memory, seen as a Buffer. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Reads a stream by counts of bytes. It copies only what spans chunks. Whoever creates one must close it. */
export class ByteReader {
  private readonly source: AsyncIterator<Uint8Array>;
  private readonly held: Buffer[] = [];
  private heldBytes = 0;

  constructor(chunks: Chunks) {
    this.source = chunks[Symbol.asyncIterator]();
  }

  /** The next bytes, left unread. There are fewer than `count` only at the end. */
  async peek(count: number): Promise<Buffer> {
    await this.hold(count);
    const length = Math.min(count, this.heldBytes);
    const [first] = this.held;
    return first && first.length >= length ? first.subarray(0, length) : Buffer.concat(this.held, length);
  }

  /** There are fewer than `count` only at the end. */
  async read(count: number): Promise<Buffer> {
    const bytes = await this.peek(count);
    for (let left = bytes.length; left > 0;) left -= this.take(left).length;
    return bytes;
  }

  /** Up to `count` bytes, never copied. There are none only at the end. */
  async readSome(count = Infinity): Promise<Buffer> {
    await this.hold(1);
    return this.take(count);
  }

  /** Puts bytes back, to be read next. */
  unread(bytes: Buffer): void {
    if (bytes.length > 0) this.held.unshift(bytes);
    this.heldBytes += bytes.length;
  }

  async atEnd(): Promise<boolean> {
    await this.hold(1);
    return this.heldBytes === 0;
  }

  async *rest(): AsyncGenerator<Buffer> {
    while (!(await this.atEnd())) yield this.take(Infinity);
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }

  private async hold(count: number): Promise<void> {
    while (this.heldBytes < count) {
      const next = await this.source.next();
      if (next.done) return;
      if (next.value.length > 0) this.held.push(asBuffer(next.value));
      this.heldBytes += next.value.length;
    }
  }

  private take(count: number): Buffer {
    const first = this.held.shift() ?? Buffer.alloc(0);
    if (first.length > count) this.held.unshift(first.subarray(count));
    this.heldBytes -= Math.min(count, first.length);
    return first.length > count ? first.subarray(0, count) : first;
  }
}
