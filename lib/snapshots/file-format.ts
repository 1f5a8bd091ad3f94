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
import { compress, decompress, ZSTD_MAGIC } from './format/zstd';

export type { SnapshotIdentity, SnapshotRecipient };
export { BadFileError, WrongKeyError, type FileProblem } from './format/errors';

/** Every ending that `sealedSuffix` gives. */
export const SEALED_SUFFIXES = ['.zst.age', '.zst'] as const;

/** How the name of a file from `seal` ends, after what names its content: `.db` for a snapshot. */
export function sealedSuffix(recipients: readonly SnapshotRecipient[]): (typeof SEALED_SUFFIXES)[number] {
  return recipients.length > 0 ? '.zst.age' : '.zst';
}

/** Compresses any bytes with zstd, then encrypts them with age unless there is no recipient. Keys are wrapped first. */
export async function seal(plain: Chunks, recipients: readonly SnapshotRecipient[]): Promise<Chunks> {
  if (recipients.length === 0) return compress(plain);
  const { header, fileKey } = await createHeader(recipients);
  return (async function* () {
    yield header;
    yield* encryptPayload(compress(plain), fileKey);
  })();
}

/** Takes off each layer that it knows by content, and yields what is innermost. That is whole only if nothing throws. */
export async function* unseal(file: Chunks, identities: readonly SnapshotIdentity[]): AsyncGenerator<Uint8Array> {
  const reader = new ByteReader(file);
  try {
    if (AGE_MAGIC.equals(await reader.peek(AGE_MAGIC.length))) {
      yield* unseal(decryptPayload(reader, await openHeader(reader, identities)), []);
    } else if (ZSTD_MAGIC.equals(await reader.peek(ZSTD_MAGIC.length))) yield* decompress(reader);
    else yield* reader.rest();
  } finally {
    await reader.close();
  }
}

/** Reads only the age header, then closes the stream. Undefined if the file is not encrypted. */
export async function unwrapFileKey(
  file: Chunks,
  identities: readonly SnapshotIdentity[],
): Promise<Uint8Array | undefined> {
  const reader = new ByteReader(file);
  try {
    return AGE_MAGIC.equals(await reader.peek(AGE_MAGIC.length)) ? await openHeader(reader, identities) : undefined;
  } finally {
    await reader.close();
  }
}

/** Opens the one file that this key was unwrapped from. */
export function fileKeyIdentity(fileKey: Uint8Array): SnapshotIdentity {
  return new FileKeyIdentity(fileKey);
}
