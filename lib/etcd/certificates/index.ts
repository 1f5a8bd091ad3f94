import 'reflect-metadata';
import { createPrivateKey, X509Certificate as NodeCertificate, type KeyObject } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import * as z from 'zod';
import { PermanentError } from '../../model/errors';
import { pemBlocks } from '../../model/pem';

/**
 * A certificate and its private key, in PEM. `cert` may go on with the certificate's chain. A CA's secret holds one, whose
 * chain ends in a root.
 */
export const KeyPair = z.looseObject({ cert: z.string(), key: z.string() });
export type KeyPair = z.infer<typeof KeyPair>;

/** All that a client needs. The client secret holds one. */
export const ClientCredentials = KeyPair.extend({ ca: z.string() });
export type ClientCredentials = z.infer<typeof ClientCredentials>;

export interface LeafRequest {
  /** With auth on, etcd's JSON gateway refuses a certificate that has one. */
  readonly commonName?: string;
  /** In hexadecimal. Random by default. */
  readonly serial?: string;
  /** DNS names and addresses. With none, the certificate is for a client and cannot serve. */
  readonly names: readonly string[];
  readonly days: number;
}

export type Verdict = 'good' | 'due' | 'unusable';

export const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const CURVES: Readonly<Record<string, typeof ALGORITHM>> = {
  prime256v1: ALGORITHM,
  secp384r1: { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-384' },
  secp521r1: { name: 'ECDSA', namedCurve: 'P-521', hash: 'SHA-512' },
};
const DAY_MS = 86_400_000;
/** How far a machine's clock may be behind its issuer's. */
const SKEW_MS = DAY_MS;
const AUTHORITY_DAYS = 20 * 365;
const AUTHORITY_NOTICE_MS = 90 * DAY_MS;

export function certificatesIn(pem: string): NodeCertificate[] {
  return pemBlocks(pem).flatMap(({ label, text }) => (label === 'CERTIFICATE' ? new NodeCertificate(text) : []));
}

export function endOf(certificate: NodeCertificate): number {
  return Date.parse(certificate.validTo);
}

export function serialIn(pem: string): string {
  return new NodeCertificate(pem).serialNumber.toLowerCase();
}

export function nameOf({ subject = '' }: NodeCertificate): string {
  return `'${subject.replaceAll('\n', ', ')}'`;
}

export function isIssuedBy(certificate: NodeCertificate, issuer: NodeCertificate): boolean {
  return certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
}

/** A chain works until the first of its certificates ends. */
function firstToEnd(chain: string): NodeCertificate {
  return certificatesIn(chain).reduce((first, next) => (endOf(next) < endOf(first) ? next : first));
}

export function describeEnd(certificate: NodeCertificate, now: number): string {
  const verb = now < endOf(certificate) ? 'expires' : 'expired';
  return `${nameOf(certificate)} ${verb} at ${new Date(endOf(certificate)).toISOString()}`;
}

/** Set once a CA has 90 days left, or a third of its life if that is less. */
export function whyEnding(chain: string, now: number): string | undefined {
  const first = firstToEnd(chain);
  const notice = Math.min(AUTHORITY_NOTICE_MS, (endOf(first) - Date.parse(first.validFrom)) / 3);
  return endOf(first) - now < notice ? describeEnd(first, now) : undefined;
}

function validity(from: number, to: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(from - SKEW_MS), notAfter: new Date(to) };
}

export function generateKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

async function toPem(certificate: x509.X509Certificate, keys: CryptoKeyPair): Promise<KeyPair> {
  const key = x509.PemConverter.encode(await crypto.subtle.exportKey('pkcs8', keys.privateKey), 'PRIVATE KEY');
  return { cert: `${certificate.toString('pem')}\n`, key: `${key}\n` };
}

/** Undefined for a key that etcd's clients could not all verify, or that is too weak. */
export function signingAlgorithm({
  asymmetricKeyType,
  asymmetricKeyDetails,
}: KeyObject): { name: string; hash: string } | undefined {
  const { modulusLength = 0, namedCurve = '' } = asymmetricKeyDetails ?? {};
  if (asymmetricKeyType === 'ec') return CURVES[namedCurve];
  return asymmetricKeyType === 'rsa' && modulusLength >= 2048
    ? { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' }
    : undefined;
}

export async function createAuthority(commonName: string, now = Date.now()): Promise<KeyPair> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(now, now + AUTHORITY_DAYS * DAY_MS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys);
}

/** etcd also dials with the certificates that it serves: its peers, and its own HTTP gateway. */
function usagesFor(names: readonly string[]): string[] {
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
  return names.length > 0 ? [serverAuth, clientAuth] : [clientAuth];
}

/** The leaf ends no later than its CA, so that its own date is the one to watch. Its intermediates follow it. */
export async function issueLeaf(authority: KeyPair, request: LeafRequest, now = Date.now()): Promise<KeyPair> {
  const limit = firstToEnd(authority.cert);
  if (now >= endOf(limit)) {
    throw new PermanentError(`the CA ${describeEnd(limit, now)}. Replace it, with certificates.skipStages`);
  }
  const issuer = new x509.X509Certificate(new Uint8Array(new NodeCertificate(authority.cert).raw));
  const issuerKey = createPrivateKey(authority.key);
  const algorithm = signingAlgorithm(issuerKey);
  if (!algorithm) throw new PermanentError("the CA's key is of a kind that cdk-etcd cannot sign with");
  const pkcs8 = new Uint8Array(issuerKey.export({ type: 'pkcs8', format: 'der' }));
  // Tools derive a key's id in different ways, and verifiers compare it.
  const keyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const keys = await generateKeys();
  const names = request.names.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: request.serial,
    subject: [request.commonName === undefined ? { O: ['cdk-etcd'] } : { CN: [request.commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey('pkcs8', pkcs8, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
    ...validity(now, Math.min(now + request.days * DAY_MS, endOf(limit))),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usagesFor(request.names)),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  const { cert, key } = await toPem(certificate, keys);
  const intermediates = certificatesIn(authority.cert).slice(0, -1);
  return { cert: [cert, ...intermediates].join(''), key };
}

/** `ca` is the chain of the CA that must have signed it. */
export function whyUnusable(
  { ca, cert, key }: ClientCredentials,
  names: readonly string[],
  now: number,
): string | undefined {
  try {
    const leaf = new NodeCertificate(cert);
    if (!isIssuedBy(leaf, new NodeCertificate(ca))) return 'its CA did not sign it';
    if (!leaf.checkPrivateKey(createPrivateKey(key))) return 'its key does not match';
    if (now < Date.parse(leaf.validFrom)) return 'it is not valid yet';
    const ended = [leaf, firstToEnd(ca)].find((each) => now >= endOf(each));
    if (ended) return describeEnd(ended, now);
    // etcd resolves a peer's names to check its address, which it cannot do with a wildcard.
    const missing = names.find(
      (name) => !(isIP(name) ? leaf.checkIP(name) : leaf.checkHost(name, { wildcards: false, subject: 'never' })),
    );
    if (missing) return `it does not name ${missing}`;
    return usagesFor(names).every((usage) => leaf.keyUsage?.includes(usage)) ? undefined : 'it lacks a key usage';
  } catch {
    return 'it cannot be read';
  }
}

/** `due` means that it works, but has less than a third of the lifetime left, or more than all of it. */
export function judgeLeaf(
  leaf: ClientCredentials,
  { names, days }: Omit<LeafRequest, 'commonName'>,
  now: number,
): Verdict {
  if (whyUnusable(leaf, names, now)) return 'unusable';
  const [end, lifetime] = [endOf(new NodeCertificate(leaf.cert)), days * DAY_MS];
  if (end - now > lifetime + SKEW_MS) return 'due';
  // Near the CA's own end, a new leaf would last no longer.
  return end - now < lifetime / 3 && end < endOf(firstToEnd(leaf.ca)) ? 'due' : 'good';
}
