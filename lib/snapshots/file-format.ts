import { pipeline, Readable } from 'node:stream';
import zlib from 'node:zlib';
import { Decrypter, Encrypter, type Identity, type Recipient } from 'age-encryption';
import { Decompress } from 'fzstd';

/** A snapshot file is etcd's own stream, compressed with zstd and then encrypted with age. */

/** A string is an age public key. */
export type SnapshotRecipient = Recipient | string;
/** A string is an age private key. */
export type SnapshotIdentity = Identity | string;

/** Pulls one chunk at a time. Node's own conversion would queue thousands. */
function toWebStream(chunks: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  return (ReadableStream as unknown as { from(source: typeof chunks): ReadableStream<Uint8Array> }).from(chunks);
}

export async function seal(
  snapshot: AsyncIterable<Uint8Array>,
  recipients: readonly SnapshotRecipient[],
): Promise<AsyncIterable<Uint8Array>> {
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  const compressor = zlib.createZstdCompress({ params: { [zlib.constants.ZSTD_c_compressionLevel]: 1 } });
  // An error destroys the compressor, and so reaches whoever reads from it.
  pipeline(Readable.from(snapshot), compressor, () => undefined);
  try {
    return await encrypter.encrypt(toWebStream(compressor));
  } catch (error) {
    compressor.destroy();
    throw error;
  }
}

/** Decompresses in JavaScript, because the CLI also runs on Node 20, whose zlib has no zstd. */
export async function* unseal(
  file: AsyncIterable<Uint8Array>,
  identities: readonly SnapshotIdentity[],
): AsyncGenerator<Uint8Array> {
  const decrypter = new Decrypter();
  for (const identity of identities) decrypter.addIdentity(identity);
  const ready: Uint8Array[] = [];
  const decompressor = new Decompress((chunk) => ready.push(chunk));
  for await (const chunk of await decrypter.decrypt(toWebStream(file))) {
    decompressor.push(chunk);
    yield* ready.splice(0);
  }
  decompressor.push(new Uint8Array(), true);
  yield* ready;
}
