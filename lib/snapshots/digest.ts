import { createHash } from 'node:crypto';
import { ByteReader, type Chunks } from './format/byte-reader';
import { declaredBytes, HEAD_BYTES, isDatabase, lookalike } from './format/content';
import { BadFileError, cutShort, damaged, MAX_PLAIN_BYTES, notASnapshot, tooLarge } from './format/errors';

const DIGEST_BYTES = 32;
/** A database is a whole number of these, which is how etcd itself tells whether a digest follows. */
export const SECTOR_BYTES = 512;

export interface Checked {
  /** With the digest. */
  readonly bytes: number;
  /** etcd's own digest: the SHA-256 of the database. */
  readonly sha256: string;
}

/**
 * Passes an etcd snapshot through unchanged. It throws a `BadFileError` before the first byte unless that begins a
 * bbolt database, and after the last unless the stream closes with its own SHA-256.
 */
export class DigestCheck {
  private checked?: Checked;

  async *verify(chunks: Chunks): AsyncGenerator<Uint8Array> {
    const reader = new ByteReader(chunks);
    try {
      const declared = checkHead(await reader.peek(HEAD_BYTES));
      const hash = createHash('sha256');
      let tail: Buffer = Buffer.alloc(0);
      let bytes = 0;
      for (let chunk; (chunk = await reader.readSome()).length > 0;) {
        bytes += chunk.length;
        // Nothing before the declared end is digest, so nearly every chunk is hashed whole.
        if (bytes <= declared) hash.update(chunk);
        else {
          const rest = Buffer.concat([tail, chunk]);
          hash.update(rest.subarray(0, -DIGEST_BYTES));
          tail = rest.subarray(-DIGEST_BYTES);
        }
        yield chunk;
      }
      const digest = hash.digest();
      if (!digest.equals(tail)) throw whyNoMatch(bytes, declared);
      this.checked = { bytes, sha256: digest.toString('hex') };
    } finally {
      await reader.close();
    }
  }

  get result(): Checked {
    if (!this.checked) throw new Error('the snapshot was not read to its end');
    return this.checked;
  }
}

/** Returns the database's size. */
function checkHead(head: Buffer): number {
  if (head.length === 0) throw new BadFileError('empty', 'it is empty');
  if (!isDatabase(head)) throw notASnapshot(lookalike(head) ?? 'it does not begin as a bbolt database does');
  if (head.length < HEAD_BYTES) throw cutShort(`it has only ${head.length} bytes`);
  const declared = declaredBytes(head);
  if (declared === undefined) throw damaged("the database's first page fails its checksum");
  if (declared > MAX_PLAIN_BYTES) throw tooLarge(MAX_PLAIN_BYTES);
  return declared;
}

function whyNoMatch(bytes: number, declared: number): BadFileError {
  if (bytes >= declared && bytes % SECTOR_BYTES === 0) {
    return new BadFileError(
      'no-digest',
      "it has no digest, so it cannot be checked: it looks like a copy of a member's database file, not a saved snapshot",
    );
  }
  const whole = declared + DIGEST_BYTES;
  return bytes < whole ? cutShort(`it has ${bytes} of ${whole} bytes`) : damaged('it does not match its own SHA-256');
}
