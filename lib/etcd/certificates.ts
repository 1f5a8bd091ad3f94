import 'reflect-metadata';
import { createPrivateKey, X509Certificate as NodeCertificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import * as z from 'zod';

/** A certificate and its private key, in PEM. A CA's secret holds one. */
export const KeyPair = z.looseObject({ cert: z.string(), key: z.string() });
export type KeyPair = z.infer<typeof KeyPair>;

/** All that a client needs. The client secret holds one. */
export const ClientCredentials = KeyPair.extend({ ca: z.string() });
export type ClientCredentials = z.infer<typeof ClientCredentials>;

export interface LeafRequest {
  readonly commonName: string;
  /** DNS names and addresses. With none, the certificate is for a client and cannot serve. */
  readonly names: readonly string[];
  readonly days: number;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 20 * 365;

/** Starts a day early, so that a machine whose clock is behind accepts it. */
function validity(days: number, now: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(now - DAY_MS), notAfter: new Date(now + days * DAY_MS) };
}

function generateKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

async function toPem(certificate: x509.X509Certificate, keys: CryptoKeyPair): Promise<KeyPair> {
  const key = x509.PemConverter.encode(await crypto.subtle.exportKey('pkcs8', keys.privateKey), 'PRIVATE KEY');
  return { cert: `${certificate.toString('pem')}\n`, key: `${key}\n` };
}

export async function createAuthority(commonName: string, now = Date.now()): Promise<KeyPair> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(AUTHORITY_DAYS, now),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys);
}

export async function issueLeaf(authority: KeyPair, request: LeafRequest, now = Date.now()): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.cert);
  const pkcs8 = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const keys = await generateKeys();
  const serves = request.names.length > 0;
  const names = request.names.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ CN: [request.commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey('pkcs8', new Uint8Array(pkcs8), ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validity(request.days, now),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      // etcd also dials with the certificates that it serves: its peers, and its own HTTP gateway.
      new x509.ExtendedKeyUsageExtension(serves ? [serverAuth, clientAuth] : [clientAuth]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(serves ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return toPem(certificate, keys);
}

/** `due` means that it still works, but has less than a third of its life left. */
export function judgeLeaf(leaf: ClientCredentials, names: readonly string[], now: number): 'good' | 'due' | 'unusable' {
  let certificate: NodeCertificate;
  try {
    certificate = new NodeCertificate(leaf.cert);
    const signed = certificate.verify(new NodeCertificate(leaf.ca).publicKey);
    if (!signed || !certificate.checkPrivateKey(createPrivateKey(leaf.key))) return 'unusable';
  } catch {
    return 'unusable';
  }
  const covered = names.every((name) => (isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name)));
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  if (!covered || now < from || now >= to) return 'unusable';
  return to - now < (to - from) / 3 ? 'due' : 'good';
}
