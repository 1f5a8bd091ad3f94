import * as z from 'zod';
import { hasErrorName } from '../aws/client-config';
import { certificatesIn, createAuthority, KeyPair } from '../etcd/certificates';
import { issueCheckedLeaf } from '../etcd/certificates/checked-leaf';
import { parseAuthority, StoredAuthority } from '../etcd/certificates/own-authority';
import { NamedAuthority, type Issuer } from '../model/certificates/trust';
import { messageOf, PermanentError } from '../model/errors';
import { secrets } from './client-secrets';
import { isPartOfRollback } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

/** `source` is the secret of a CA that the user brought. */
const Properties = NamedAuthority.extend({ dnsName: z.string(), source: z.string().optional() });
type Properties = z.infer<typeof Properties>;

/** Fills the two secrets of one CA, once. What a name stands for never changes, since members trust by name. */
export async function handleCertificates(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'certificates' };
  if (event.RequestType === 'Delete' || (await isPartOfRollback(event))) return result;
  const properties = Properties.parse(event.ResourceProperties);
  const { name, source, peerSecretArn, clientSecretArn } = properties;
  const hasNewSource = event.RequestType === 'Update' && event.OldResourceProperties.source !== source;
  await retry(async () => {
    const obtain = (): Promise<StoredAuthority> =>
      source ? readOwn(source, properties) : createAuthority(`cdk-etcd client CA ${name}`);
    const stored = await secrets.fillOnce(clientSecretArn, StoredAuthority, obtain);
    await secrets.fillOnce(peerSecretArn, KeyPair, () => createAuthority(`cdk-etcd peer CA ${name}`));
    if (!hasNewSource) return;
    const { cert, others } = await obtain();
    if (cert === stored.cert && others === stored.others) return;
    throw new PermanentError(
      `The name '${name}' stands for another CA. Put that back, and add this one to certificates.alsoTrust under a new name.`,
    );
  });
  return result;
}

async function readOwn(source: string, { name, dnsName }: Properties): Promise<StoredAuthority> {
  const subject = `Cannot use the CA '${name}'`;
  const { text } = await secrets.readText(source).catch((error: unknown) => {
    const advice = 'If a KMS key of your own encrypts it, give that as the encryptionKey of the secret';
    if (hasErrorName(error, 'ResourceNotFoundException'))
      throw new PermanentError(`${subject}: ${source} does not exist, or is empty`);
    throw new Error(`${subject}: its secret cannot be read. ${advice}`, { cause: error });
  });
  try {
    const authority = parseAuthority(text, Date.now());
    await issueCheckedLeaf(authority, authority.cert, { commonName: 'trial', names: [dnsName], days: 1 });
    return authority;
  } catch (error) {
    throw new PermanentError(`${subject}: ${messageOf(error)}. The secret is ${source}`);
  }
}

/** The public half of a CA, for the spec. */
export async function readIssuer(authority: NamedAuthority): Promise<Issuer> {
  const [peer, { cert, others = '' }] = await Promise.all([
    secrets.read(authority.peerSecretArn, KeyPair),
    secrets.read(authority.clientSecretArn, StoredAuthority),
  ]);
  return { ...authority, peerCa: peer.cert, clientChain: cert, admitted: [certificatesIn(cert)[0], others].join('') };
}
