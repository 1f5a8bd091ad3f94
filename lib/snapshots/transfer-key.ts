import { Decrypter, Encrypter } from 'age-encryption';

/** Lets the holders of some age keys read a secret, such as the key to one snapshot. The result is text that is safe to store. */
export async function handOver(secret: Uint8Array | string, recipients: readonly string[]): Promise<string> {
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return Buffer.from(await encrypter.encrypt(secret)).toString('base64');
}

export function takeOver(handedOver: string, identity: string): Promise<Uint8Array> {
  const decrypter = new Decrypter();
  decrypter.addIdentity(identity);
  return decrypter.decrypt(Buffer.from(handedOver, 'base64'));
}
