// The secrets that clients read: the shared one, and each named client's.
import { randomBytes } from 'node:crypto';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { clientConfig } from '../aws/client-config';
import { Secrets } from '../aws/secrets';
import { judgeLeaf, KeyPair, serialIn, type LeafRequest } from '../etcd/certificates';
import { issueCheckedLeaf } from '../etcd/certificates/checked-leaf';
import { DEFAULT_LIFETIME_DAYS } from '../model/certificates/defaults';
import { issuersFor, type Issuers } from '../model/certificates/trust';
import { ClientSecret, type DeclaredClient } from '../model/clients/config';
import { serialOf, SHARED_USER, userOf } from '../model/clients/identity';
import { PermanentError } from '../model/errors';
import { pemBundle } from '../model/pem';
import type { DesiredCluster, Spec } from '../model/state/spec';

export const secrets = new Secrets(new SecretsManagerClient(clientConfig()));

export function issuersOf(spec: Spec): Issuers {
  const issuers = issuersFor(spec, spec);
  if (!issuers) throw new PermanentError('The spec lacks its CAs. Deploy the stack again.');
  return issuers;
}

/** Brings each to the spec's stage, and renews it if that is due. Members at a neighbouring stage accept it too. */
export async function updateClientSecrets(spec: Spec): Promise<void> {
  // One that fails must not keep the others from being renewed.
  const outcomes = await Promise.allSettled([
    spec.clients?.shared === 'off' ? undefined : updateShared(spec),
    ...(spec.clients?.named ?? []).map(async (client) => {
      if ((await read(client.secretArn)).cert) await updateNamed(spec, client);
    }),
  ]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}

export async function updateNamed(spec: Spec, client: DeclaredClient): Promise<void> {
  const serial = serialOf(client);
  const hasPassword = client.login === 'password';
  const { username, password, ...held } = await read(client.secretArn);
  const request = { serial, commonName: hasPassword ? undefined : userOf(client) };
  const renewed = await renewal(spec, held, request);
  if (renewed) await write(client.secretArn, { ...renewed, ...(hasPassword && { username, password }) });
}

async function updateShared(spec: Spec): Promise<void> {
  const arn = sharedArnOf(spec);
  const renewed = await renewal(spec, await read(arn), { commonName: SHARED_USER });
  if (renewed) await write(arn, renewed);
}

/** Of the certificate in the shared secret, if it has one. */
export async function sharedSerialOf(request: DesiredCluster): Promise<string | undefined> {
  const { cert } = await read(sharedArnOf(request));
  return cert && serialIn(cert);
}

/** Before the spec that names them, since the agents make the users from these. */
export async function stockPasswords({ clients }: DesiredCluster): Promise<void> {
  for (const client of clients?.named.filter(({ login }) => login === 'password') ?? []) {
    const held = await read(client.secretArn);
    const username = userOf(client);
    if (held.username !== username || !held.password)
      await write(client.secretArn, { ...held, username, password: randomBytes(24).toString('hex') });
  }
}

/** Undefined if what is held will do. */
async function renewal(
  spec: Spec,
  held: ClientSecret,
  identity: Pick<LeafRequest, 'commonName' | 'serial'>,
): Promise<ClientSecret | undefined> {
  const issuers = issuersOf(spec);
  const { clientChain, clientSecretArn } = issuers.signer;
  const ca = pemBundle(issuers.trusted.map((issuer) => issuer.clientChain));
  const request = { ...identity, names: [], days: spec.authorities.clientDays ?? DEFAULT_LIFETIME_DAYS.client };
  const { cert = '', key = '' } = held;
  const isOwn = (pem: string): boolean => identity.serial === undefined || serialIn(pem) === identity.serial;
  if (judgeLeaf({ cert, key, ca: clientChain }, request, Date.now()) === 'good' && isOwn(cert))
    return held.ca === ca ? undefined : { ca, cert, key };
  return { ca, ...(await issueCheckedLeaf(await secrets.read(clientSecretArn, KeyPair), clientChain, request)) };
}

function sharedArnOf({ authorities: { credentialsArn } }: DesiredCluster): string {
  if (!credentialsArn) throw new PermanentError('The spec names no client secret. Deploy the stack again.');
  return credentialsArn;
}

/** One that has been overwritten with something else counts as empty. */
async function read(arn: string): Promise<ClientSecret> {
  const text = (await secrets.readIfFilled(arn)) ?? '{}';
  try {
    return ClientSecret.parse(JSON.parse(text));
  } catch {
    return {};
  }
}

function write(arn: string, secret: ClientSecret): Promise<void> {
  return secrets.write(arn, JSON.stringify(secret));
}
