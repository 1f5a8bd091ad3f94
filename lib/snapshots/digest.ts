import { createHash } from 'node:crypto';
import { ByteReader, type Chunks } from './format/byte-reader';
import { declaredBytes, HEAD_BYTES, isDatabase, lookalike } from './format/content';
import { BadFileError, cutShort, damaged, MAX_PLAIN_BYTES, notASnapshot, tooLarge } from './format/errors';

const DIGEST_BYTES = 32;
/** A database is a whole number of these, which is how etcd itself tells whether a digest follows. */
const SECTOR_BYTES = 512;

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
  /** Set if the digest was made here. `exact` is a file that ends where its database does, as a snapshot's would. */
  lacked?: 'exact' | 'longer';
  private checked?: Checked;

  /** With `mayLack`, a whole database that has no digest is given one, which proves nothing. */
  constructor(private readonly mayLack = false) {}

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
      if (this.mayLack && hasNoDigest(bytes, declared)) {
        const made = hash.update(tail).digest();
        yield made;
        this.lacked = bytes === declared ? 'exact' : 'longer';
        this.checked = { bytes: bytes + DIGEST_BYTES, sha256: made.toString('hex') };
        return;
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

function hasNoDigest(bytes: number, declared: number): boolean {
  return bytes >= declared && bytes % SECTOR_BYTES === 0;
}

function whyNoMatch(bytes: number, declared: number): BadFileError {
  if (hasNoDigest(bytes, declared)) {
    return new BadFileError('no-digest', 'it has no digest, though it was saved with one, so its end has been lost');
  }
  const whole = declared + DIGEST_BYTES;
  return bytes < whole ? cutShort(`it has ${bytes} of ${whole} bytes`) : damaged('it does not match its own SHA-256');
}
