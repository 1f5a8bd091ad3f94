import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { clientConfig } from '../aws/client-config';
import { Secrets } from '../aws/secrets';
import { ClientCredentials, createAuthority, issueLeaf, judgeLeaf, KeyPair } from '../etcd/certificates';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ peerAuthority: z.string(), clientAuthority: z.string(), clientSecret: z.string() });

const CLIENT_DAYS = 5 * 365;

/** Fills the secrets once. Peers have a CA of their own, so no client certificate is good on the peer port. */
export async function handleCertificates(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'certificates' };
  if (event.RequestType === 'Delete') return result;
  const arns = Properties.parse(event.ResourceProperties);
  const secrets = new Secrets(new SecretsManagerClient(clientConfig()));
  await retry(async () => {
    await secrets.fillOnce(arns.peerAuthority, KeyPair, () => createAuthority('cdk-etcd peer CA'));
    const authority = await secrets.fillOnce(arns.clientAuthority, KeyPair, () =>
      createAuthority('cdk-etcd client CA'),
    );
    await secrets.fillOnce(arns.clientSecret, ClientCredentials, async () => ({
      ca: authority.cert,
      ...(await issueLeaf(authority, { commonName: 'client', names: [], days: CLIENT_DAYS })),
    }));
  });
  return result;
}

export async function runRenewal(job: unknown): Promise<void> {
  const arns = Properties.parse(job);
  const secrets = new Secrets(new SecretsManagerClient(clientConfig()));
  if (judgeLeaf(await secrets.read(arns.clientSecret, ClientCredentials), [], Date.now()) === 'good') return;
  const authority = await secrets.read(arns.clientAuthority, KeyPair);
  const leaf = await issueLeaf(authority, { commonName: 'client', names: [], days: CLIENT_DAYS });
  await secrets.write(arns.clientSecret, JSON.stringify({ ca: authority.cert, ...leaf }));
}
