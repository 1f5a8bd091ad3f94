import {
  AGE_MAGIC,
  createHeader,
  FileKeyIdentity,
  openHeader,
  type SnapshotIdentity,
  type SnapshotRecipient,
} from './format/age-header';
import { decryptPayload, encryptPayload } from './format/age-payload';
import { ByteReader, type Chunks } from './format/byte-reader';
import { MAX_PLAIN_BYTES, tooLarge } from './format/errors';
import { unpackForeign } from './format/foreign';
import { compress, decompress } from './format/zstd';
import { isZstd } from './format/zstd-frames';

export type { SnapshotIdentity, SnapshotRecipient };
export { BadFileError, WrongKeyError } from './format/errors';

/** Every ending that `sealedSuffix` gives. */
export const SEALED_SUFFIXES = ['.zst.age', '.zst'] as const;

/** How the name of a file from `seal` ends, after what names its content: `.db` for a snapshot. */
export function sealedSuffix(recipients: readonly SnapshotRecipient[]): (typeof SEALED_SUFFIXES)[number] {
  return recipients.length > 0 ? '.zst.age' : '.zst';
}

/** Compresses any bytes with zstd, then encrypts them with age unless there is no recipient. Keys are wrapped first. */
export function seal(plain: Chunks, recipients: readonly SnapshotRecipient[]): Promise<Chunks> {
  return encrypt(compress(plain), recipients);
}

/** A file from `seal`, under other keys. It is not unpacked. The caller closes `file`. */
export async function reseal(
  file: Chunks,
  identities: readonly SnapshotIdentity[],
  recipients: readonly SnapshotRecipient[],
): Promise<Chunks> {
  const reader = new ByteReader(file);
  if (!(await isEncrypted(reader))) return encrypt(reader.rest(), recipients);
  return encrypt(decryptPayload(reader, await openHeader(reader, identities)), recipients);
}

async function encrypt(packed: Chunks, recipients: readonly SnapshotRecipient[]): Promise<Chunks> {
  if (recipients.length === 0) return packed;
  const { header, fileKey } = await createHeader(recipients);
  return (async function* () {
    yield header;
    yield* encryptPayload(packed, fileKey);
  })();
}

/**
 * Takes off an age layer if there is one, then a layer of compression if there is one, and yields what is inside. It
 * knows both by their content. The result is whole only if nothing throws, and `DigestCheck` tells if it is a snapshot.
 */
export async function* unseal(
  file: Chunks,
  identities: readonly SnapshotIdentity[],
  { maxBytes = MAX_PLAIN_BYTES }: { readonly maxBytes?: number } = {},
): AsyncGenerator<Uint8Array> {
  const outer = new ByteReader(file);
  let inner = outer;
  try {
    if (await isEncrypted(outer)) inner = new ByteReader(decryptPayload(outer, await openHeader(outer, identities)));
    let bytes = 0;
    for await (const chunk of isZstd(await inner.peek(4)) ? decompress(inner) : unpackForeign(inner)) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
      yield chunk;
    }
  } finally {
    await outer.close();
  }
}

/** Reads only the age header, then closes the stream. Undefined if the file is not encrypted. */
export async function unwrapFileKey(
  file: Chunks,
  identities: readonly SnapshotIdentity[],
): Promise<Uint8Array | undefined> {
  const reader = new ByteReader(file);
  try {
    return (await isEncrypted(reader)) ? await openHeader(reader, identities) : undefined;
  } finally {
    await reader.close();
  }
}

/** Opens the one file that this key was unwrapped from. */
export function fileKeyIdentity(fileKey: Uint8Array): SnapshotIdentity {
  return new FileKeyIdentity(fileKey);
}

async function isEncrypted(reader: ByteReader): Promise<boolean> {
  return AGE_MAGIC.equals(await reader.peek(AGE_MAGIC.length));
}
