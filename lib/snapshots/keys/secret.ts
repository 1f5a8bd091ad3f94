import { Decrypter, identityToRecipient, Stanza, type Identity } from 'age-encryption';
import type { Secrets } from '../../aws/secrets';
import { parseIdentities } from '../../model/age-keys';
import { messageOf } from '../../model/errors';
import type { SnapshotRecipient } from '../file-format';
import { inRegion, isSameOrReplica, regionOf } from './arn';

/**
 * Says where the private key of an ordinary X25519 stanza is kept: its arguments are the secret's ARN and version id.
 * It has no body, and age itself ignores it.
 */
export const SECRET_STANZA = 'cdk-etcd-secret';

/** Returns Secrets Manager for a Region, or for the current one. */
export type SecretClients = (region: string | undefined) => Secrets;

/** Encrypts to the secret's first key. Any after it are there to open older snapshots. */
export async function secretRecipients(
  clients: SecretClients,
  secretId: string,
): Promise<{ recipients: SnapshotRecipient[]; names: string[] }> {
  const { arn, versionId, text } = await clients(regionOf(secretId))
    .readText(secretId)
    .catch((cause: unknown) => {
      throw new Error(`Cannot read the snapshot key in secret ${secretId}`, { cause });
    });
  const recipient = await identityToRecipient(parseIdentities(text, `secret ${arn}`)[0]);
  const pointer = new Stanza([SECRET_STANZA, arn, versionId], new Uint8Array());
  return { recipients: [recipient, { wrapFileKey: () => [pointer] }], names: [arn, recipient] };
}

type Version = readonly [secretId: string, versionId?: string];

/** The current value first, then the one that the file was written with. */
async function versionsToTry(clients: SecretClients, stanzas: Stanza[], given?: string): Promise<Version[]> {
  const pointers = stanzas.filter(({ args }) => args[0] === SECRET_STANZA).map(({ args }) => args.slice(1));
  if (given !== undefined) {
    if (!stanzas.some(({ args }) => args[0] !== SECRET_STANZA && !args[0]?.startsWith('cdk-etcd-'))) return [];
    // A secret imported by name has no suffix, and one given by name has no ARN at all.
    const own = pointers.filter(([arn = '']) => isSameOrReplica(arn, given) || arn.slice(0, -7).endsWith(given));
    return [[given], ...own.map(([, versionId]): Version => [given, versionId])];
  }
  const here = pointers.length > 0 ? await clients(undefined).region() : undefined;
  return pointers.flatMap(([arn = '', versionId]) =>
    [...new Set([arn, inRegion(arn, here)])].flatMap((id): Version[] => [[id], [id, versionId]]),
  );
}

/** Opens a file with the keys in one secret, or without `secretId`, in each that the file names. */
export function secretIdentity(clients: SecretClients, secretId?: string): Identity {
  return {
    async unwrapFileKey(stanzas: Stanza[]): Promise<Uint8Array | null> {
      const failures: string[] = [];
      for (const [id, versionId] of await versionsToTry(clients, stanzas, secretId)) {
        const name = `${versionId ? `version ${versionId} of ` : ''}secret ${id}`;
        try {
          const { text } = await clients(regionOf(id)).readText(id, versionId);
          const fileKey = await ageIdentity(parseIdentities(text, 'it')).unwrapFileKey(stanzas);
          if (fileKey) return fileKey;
          failures.push(`${name} holds other keys`);
        } catch (error) {
          failures.push(`${name} did not open it: ${messageOf(error)}`);
        }
      }
      if (failures.length > 0) throw new Error(failures.join('; '));
      return null;
    },
  };
}

/** The library exports no class for a private key, but its Decrypter has the same method. */
function ageIdentity(privateKeys: readonly string[]): Identity {
  const decrypter = new Decrypter();
  for (const key of privateKeys) decrypter.addIdentity(key);
  return decrypter as unknown as Identity;
}
