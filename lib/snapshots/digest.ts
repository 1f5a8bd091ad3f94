import { createHash } from 'node:crypto';

const DIGEST_BYTES = 32;

export interface Checked {
  /** With the digest. */
  readonly bytes: number;
  /** etcd's own digest: the SHA-256 of the database. */
  readonly sha256: string;
}

/** Passes an etcd snapshot through unchanged, and throws at its end unless it closes with its own SHA-256. */
export class DigestCheck {
  private checked?: Checked;

  async *verify(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const hash = createHash('sha256');
    let tail: Uint8Array = Buffer.alloc(0);
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      let rest = chunk;
      if (chunk.length >= DIGEST_BYTES) hash.update(tail);
      else rest = Buffer.concat([tail, chunk]);
      const cut = Math.max(0, rest.length - DIGEST_BYTES);
      hash.update(rest.subarray(0, cut));
      tail = Buffer.from(rest.subarray(cut));
      yield chunk;
    }
    const digest = hash.digest();
    if (bytes <= DIGEST_BYTES || !digest.equals(tail)) {
      throw new Error(`the snapshot is cut short or damaged: its ${bytes} bytes do not end in their SHA-256`);
    }
    this.checked = { bytes, sha256: digest.toString('hex') };
  }

  get result(): Checked {
    if (!this.checked) throw new Error('the snapshot was not read to its end');
    return this.checked;
  }
}
