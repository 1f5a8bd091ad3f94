import { Decrypter, Encrypter } from 'age-encryption';
import { fileKeyIdentity, type SnapshotIdentity } from './file-format';

/** Lets the holder of one age key open one snapshot, and no other. The result is text that is safe to store. */
export async function handOver(fileKey: Uint8Array, recipient: string): Promise<string> {
  const encrypter = new Encrypter();
  encrypter.addRecipient(recipient);
  return Buffer.from(await encrypter.encrypt(fileKey)).toString('base64');
}

export async function takeOver(handedOver: string, identity: string): Promise<SnapshotIdentity> {
  const decrypter = new Decrypter();
  decrypter.addIdentity(identity);
  return fileKeyIdentity(await decrypter.decrypt(Buffer.from(handedOver, 'base64')));
}
