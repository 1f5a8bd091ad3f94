import { X509Certificate } from 'node:crypto';
import { pemBlocks } from '../pem';
import type { Figures } from './metrics';

const DAY_MS = 86_400_000;

/**
 * For a member's leaves, and the CAs from each up to its root. A CA that is merely trusted is left out: it may be one that
 * a rotation has already replaced.
 */
export function expiryFigures(held: readonly { readonly ca: string; readonly cert: string }[], nowMs: number): Figures {
  const parse = (pem: string): X509Certificate[] =>
    pemBlocks(pem)
      .filter(({ label }) => label === 'CERTIFICATE')
      .map(({ text }) => new X509Certificate(text));
  const leaves = held.flatMap(({ cert }) => parse(cert).slice(0, 1));
  const known = held.flatMap(({ ca, cert }) => [...parse(cert).slice(1), ...parse(ca)]);
  const issuers = new Set<X509Certificate>();
  for (let children = leaves; children.length > 0;) {
    const signed = (ca: X509Certificate): boolean =>
      !issuers.has(ca) && children.some((child) => child.checkIssued(ca) && child.verify(ca.publicKey));
    children = known.filter(signed);
    for (const ca of children) issuers.add(ca);
  }
  const daysLeft = (certificates: X509Certificate[]): number | undefined =>
    certificates.length === 0
      ? undefined
      : (Math.min(...certificates.map(({ validTo }) => Date.parse(validTo))) - nowMs) / DAY_MS;
  return { CertificateDaysLeft: daysLeft(leaves), AuthorityDaysLeft: daysLeft([...issuers]) };
}
