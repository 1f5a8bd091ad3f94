import { createCipheriv, createDecipheriv, createSecretKey, hkdfSync, randomBytes, type KeyObject } from 'node:crypto';
import { ByteReader, type Chunks } from './byte-reader';
import { cutShort, damaged } from './errors';

// What follows an age header. The library's streams, whose cipher is JavaScript, add about a tenth to a backup's processor
// time, and its limit of 0.8 of the pipeline's time has no room for that. Nor do they tell a cut file from a damaged one.

const CIPHER = 'chacha20-poly1305';
const NONCE_BYTES = 16;
const CHUNK_BYTES = 64 * 1024;
const TAG_BYTES = 16;

export async function* encryptPayload(plain: Chunks, fileKey: Uint8Array): AsyncGenerator<Buffer> {
  const nonce = randomBytes(NONCE_BYTES);
  const key = payloadKey(fileKey, nonce);
  const reader = new ByteReader(plain);
  try {
    yield nonce;
    for (let index = 0, last = false; !last; index++) {
      const chunk = await reader.read(CHUNK_BYTES);
      last = await reader.atEnd();
      const cipher = createCipheriv(CIPHER, key, chunkNonce(index, last), { authTagLength: TAG_BYTES });
      yield cipher.update(chunk);
      cipher.final();
      yield cipher.getAuthTag();
    }
  } finally {
    await reader.close();
  }
}

/** Yields a chunk only once its tag has been checked. */
export async function* decryptPayload(reader: ByteReader, fileKey: Uint8Array): AsyncGenerator<Buffer> {
  const key = payloadKey(fileKey, await reader.read(NONCE_BYTES));
  for (let index = 0, last = false; !last; index++) {
    const sealed = await reader.read(CHUNK_BYTES + TAG_BYTES);
    last = await reader.atEnd();
    const chunk = openChunk(key, chunkNonce(index, last), sealed);
    if (chunk) yield chunk;
    else if (!last) throw damaged(`encrypted chunk ${index + 1} fails its check`);
    else throw cutShort('its last encrypted chunk is missing, incomplete or altered');
  }
}

function openChunk(key: KeyObject, nonce: Buffer, sealed: Buffer): Buffer | undefined {
  if (sealed.length < TAG_BYTES) return undefined;
  const decipher = createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  const chunk = decipher.update(sealed.subarray(0, -TAG_BYTES));
  try {
    decipher.final();
    return chunk;
  } catch {
    return undefined;
  }
}

function payloadKey(fileKey: Uint8Array, nonce: Buffer): KeyObject {
  return createSecretKey(Buffer.from(hkdfSync('sha256', fileKey, nonce, 'payload', 32)));
}

/** An 11-byte counter, then a byte that marks the last chunk. */
function chunkNonce(index: number, last: boolean): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = Number(last);
  return nonce;
}
