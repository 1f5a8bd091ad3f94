import { Decrypter, Encrypter, type Identity, type Recipient, type Stanza } from 'age-encryption';
import { messageOf } from '../../model/errors';
import type { ByteReader } from './byte-reader';
import { cutShort, damaged, WrongKeyError } from './errors';

/** A string is an age public key. */
export type SnapshotRecipient = Recipient | string;
/** A string is an age private key. */
export type SnapshotIdentity = Identity | string;

export const AGE_MAGIC = Buffer.from('age-encryption.org/');

const MAX_HEADER_BYTES = 1024 * 1024;
/** A nonce and one tag. */
const EMPTY_PAYLOAD_BYTES = 32;

/** Opens the one file whose key it holds. */
export class FileKeyIdentity implements Identity {
  constructor(private readonly fileKey: Uint8Array) {}

  unwrapFileKey(): Uint8Array {
    return this.fileKey;
  }
}

/** The library offers no header alone, so it encrypts an empty file, with a recipient that only notes the key. */
export async function createHeader(
  recipients: readonly SnapshotRecipient[],
): Promise<{ header: Uint8Array; fileKey: Uint8Array }> {
  const encrypter = new Encrypter();
  let fileKey: Uint8Array = new Uint8Array();
  encrypter.addRecipient({ wrapFileKey: (key) => ((fileKey = key.slice()), []) });
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  const header = (await encrypter.encrypt(new Uint8Array())).subarray(0, -EMPTY_PAYLOAD_BYTES);
  // An age file with no stanza is well formed, and nobody can ever open it.
  if ((await stanzasOf(header)).length === 0) throw new Error('no encryption provider wrapped the file key');
  return { header, fileKey };
}

/** Reads the header, and returns the file key. */
export async function openHeader(reader: ByteReader, identities: readonly SnapshotIdentity[]): Promise<Uint8Array> {
  const header = await readHeader(reader);
  const stanzas = await stanzasOf(header);
  const failures: string[] = [];
  let altered = false;
  for (const identity of identities) {
    try {
      return await decrypterOf(identity).decryptHeader(header);
    } catch (error) {
      const message = messageOf(error);
      if (message.startsWith('no identity matched')) continue;
      if (message !== 'invalid header HMAC') failures.push(message);
      else if (identity instanceof FileKeyIdentity) failures.push("the file key is another file's");
      else altered = true;
    }
  }
  if (altered) throw damaged('a key opens its age header, but the header fails its own check');
  throw new WrongKeyError(
    stanzas.map(({ args }) => args),
    failures,
  );
}

function decrypterOf(identity: SnapshotIdentity): Decrypter {
  const decrypter = new Decrypter();
  try {
    decrypter.addIdentity(identity);
  } catch {
    // The library's message quotes the key.
    throw new Error('an age private key is cut short or mistyped');
  }
  return decrypter;
}

async function readHeader(reader: ByteReader): Promise<Buffer> {
  for (let count = 1024; count <= MAX_HEADER_BYTES; count *= 4) {
    const start = await reader.peek(count);
    const text = start.toString('latin1');
    const lastLine = /\n---.*\n/.exec(text);
    if (lastLine) return reader.read(lastLine.index + lastLine[0].length);
    if (/[^\n -~]/.test(text)) break;
    if (start.length < count) throw cutShort('it ends inside its age header');
  }
  throw damaged('its age header has no last line');
}

/** The library parses a header only to show it to identities. */
async function stanzasOf(header: Uint8Array): Promise<Stanza[]> {
  let stanzas: Stanza[] | undefined;
  const decrypter = decrypterOf({ unwrapFileKey: (found) => ((stanzas = found), null) });
  const failure: unknown = await decrypter.decryptHeader(header).catch((error: unknown) => error);
  if (!stanzas) throw damaged(`its age header cannot be read (${messageOf(failure)})`);
  return stanzas;
}
