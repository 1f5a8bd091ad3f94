import { Decrypter, Encrypter } from 'age-encryption';

/** Lets the holder of one age key read a secret, such as the key to one snapshot. The result is text that is safe to store. */
export async function handOver(secret: Uint8Array | string, recipient: string): Promise<string> {
  const encrypter = new Encrypter();
  encrypter.addRecipient(recipient);
  return Buffer.from(await encrypter.encrypt(secret)).toString('base64');
}

export function takeOver(handedOver: string, identity: string): Promise<Uint8Array> {
  const decrypter = new Decrypter();
  decrypter.addIdentity(identity);
  return decrypter.decrypt(Buffer.from(handedOver, 'base64'));
}
