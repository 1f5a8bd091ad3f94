import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import * as z from 'zod';
import { clientConfig } from '../aws/client-config';
import { Secrets } from '../aws/secrets';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

/** Fills a secret once with an age key, as age-keygen would write it. */
export async function handleSnapshotKey(event: ResourceEvent): Promise<ResourceResult> {
  if (event.RequestType === 'Delete') return { physicalId: event.PhysicalResourceId };
  const { secretArn } = z.object({ secretArn: z.string() }).parse(event.ResourceProperties);
  const secrets = new Secrets(new SecretsManagerClient(clientConfig()));
  await retry(() =>
    secrets.fillTextOnce(secretArn, async () => {
      const identity = await generateX25519Identity();
      return `# public key: ${await identityToRecipient(identity)}\n${identity}\n`;
    }),
  );
  return { physicalId: secretArn };
}
