import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { KeyPair, whyEnding } from '../etcd/certificates';
import { issuersOf, secrets, updateClientSecrets } from './client-secrets';
import { bucketOf } from './clients';

const Job = z.object({ credentialsArn: z.string() });

/** Runs every hour. An alarm watches for its failures, so it also fails for trouble that has yet to do harm. */
export async function runRenewal(job: unknown): Promise<void> {
  const spec = await new StateStore(bucketOf(job)).readSpec();
  if (!spec) {
    // The schedule begins before the first deploy has written either.
    if ((await secrets.readIfFilled(Job.parse(job).credentialsArn)) === undefined) return;
    throw new Error('spec.json is missing from the state bucket, so nothing is renewed. Restore its last version.');
  }
  await updateClientSecrets(spec);
  // A new machine needs both, and must not be the first to find one gone.
  const { clientSecretArn, clientChain, peerSecretArn, peerCa } = issuersOf(spec).signer;
  for (const [arn, chain] of [
    [clientSecretArn, clientChain],
    [peerSecretArn, peerCa],
  ] as const) {
    const { cert } = await secrets.read(arn, KeyPair);
    if (cert !== chain)
      throw new Error(`Secret ${arn} no longer holds the CA that members trust. Put its first version back.`);
    const ending = whyEnding(chain, Date.now());
    if (ending) throw new Error(`The CA ${ending}. Rotate it, beginning with certificates.alsoTrust.`);
  }
}
