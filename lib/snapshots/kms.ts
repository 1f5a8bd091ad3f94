import { DecryptCommand, EncryptCommand, type KMSClient } from '@aws-sdk/client-kms';
import { Stanza, type Identity, type Recipient } from 'age-encryption';
import { deadline } from '../aws/client-config';
import { messageOf } from '../model/errors';
import { KMS_CONTEXT } from '../model/layout';

/** Its one argument is the key's ARN, and its body is the file key as KMS encrypted it. */
const STANZA_TYPE = 'cdk-etcd-kms';

/** Returns a client for a Region. */
export type KmsClients = (region: string | undefined) => KMSClient;

function regionOf(keyArn: string): string | undefined {
  return keyArn.split(':')[3];
}

export function kmsRecipient(clients: KmsClients, keyArn: string): Recipient {
  return {
    async wrapFileKey(fileKey: Uint8Array): Promise<Stanza[]> {
      const command = new EncryptCommand({ KeyId: keyArn, Plaintext: fileKey, EncryptionContext: KMS_CONTEXT });
      const { CiphertextBlob } = await clients(regionOf(keyArn)).send(command, deadline());
      if (!CiphertextBlob) throw new Error(`KMS returned nothing for ${keyArn}`);
      return [new Stanza([STANZA_TYPE, keyArn], CiphertextBlob)];
    },
  };
}

/** Tries each KMS key that a file names. */
export function kmsIdentity(clients: KmsClients): Identity {
  return {
    async unwrapFileKey(stanzas: Stanza[]): Promise<Uint8Array | null> {
      const failures: string[] = [];
      for (const { args, body } of stanzas) {
        const [type, keyArn] = args;
        if (type !== STANZA_TYPE || !keyArn) continue;
        const command = new DecryptCommand({ KeyId: keyArn, CiphertextBlob: body, EncryptionContext: KMS_CONTEXT });
        try {
          return (await clients(regionOf(keyArn)).send(command, deadline())).Plaintext ?? null;
        } catch (error) {
          failures.push(`KMS key ${keyArn} did not open it: ${messageOf(error)}`);
        }
      }
      if (failures.length > 0) throw new Error(failures.join('; '));
      return null;
    },
  };
}
