import { DecryptCommand, EncryptCommand, type KMSClient } from '@aws-sdk/client-kms';
import { Stanza, type Identity, type Recipient } from 'age-encryption';
import { deadline } from '../../aws/client-config';
import { messageOf } from '../../model/errors';
import { KMS_CONTEXT } from '../../model/layout';
import { inRegion, isSameOrReplica, regionOf } from './arn';

/** Its one argument is the key's ARN, and its body is the file key as KMS encrypted it. */
export const KMS_STANZA = 'cdk-etcd-kms';

/** Returns a client for a Region, or for the current one. */
export type KmsClients = (region: string | undefined) => KMSClient;

async function encrypt(clients: KmsClients, key: string, bytes: Uint8Array): Promise<[string, Uint8Array]> {
  try {
    const command = new EncryptCommand({ KeyId: key, Plaintext: bytes, EncryptionContext: KMS_CONTEXT });
    const { CiphertextBlob, KeyId = key } = await clients(regionOf(key)).send(command, deadline());
    if (!CiphertextBlob) throw new Error('KMS returned nothing');
    return [KeyId, CiphertextBlob];
  } catch (cause) {
    throw new Error(`Cannot encrypt with KMS key ${key}`, { cause });
  }
}

/** An alias can come to mean another key, so only an ARN is recorded. Encrypt tells it without a further permission. */
export async function kmsKeyArn(clients: KmsClients, key: string): Promise<string> {
  return isKeyArn(key) ? key : (await encrypt(clients, key, new Uint8Array(1)))[0];
}

export function kmsRecipient(clients: KmsClients, keyArn: string): Recipient {
  return {
    async wrapFileKey(fileKey: Uint8Array): Promise<Stanza[]> {
      return [new Stanza([KMS_STANZA, keyArn], (await encrypt(clients, keyArn, fileKey))[1])];
    },
  };
}

function isKeyArn(key: string): boolean {
  return /^arn:.*:key\//.test(key);
}

/** A multi-Region key's replica here comes first, since its home Region may be why the snapshot is needed. */
async function keysToTry(clients: KmsClients, recorded: string, given?: string): Promise<string[]> {
  if (given !== undefined) return !isKeyArn(given) || isSameOrReplica(given, recorded) ? [given] : [];
  if (!recorded.includes(':key/mrk-')) return [recorded];
  const here = await clients(undefined)
    .config.region()
    .catch(() => undefined);
  return [...new Set([inRegion(recorded, here), recorded])];
}

/** Opens a file with one key or its replica, or without `key`, with each that the file names. */
export function kmsIdentity(clients: KmsClients, key?: string): Identity {
  return {
    async unwrapFileKey(stanzas: Stanza[]): Promise<Uint8Array | null> {
      const failures: string[] = [];
      for (const { args, body } of stanzas) {
        const [type, recorded] = args;
        if (type !== KMS_STANZA || !recorded) continue;
        for (const KeyId of await keysToTry(clients, recorded, key)) {
          const command = new DecryptCommand({ KeyId, CiphertextBlob: body, EncryptionContext: KMS_CONTEXT });
          try {
            return (await clients(regionOf(KeyId)).send(command, deadline())).Plaintext ?? null;
          } catch (error) {
            failures.push(`KMS key ${KeyId} did not open it: ${messageOf(error)}`);
          }
        }
      }
      if (failures.length > 0) throw new Error(failures.join('; '));
      return null;
    },
  };
}
