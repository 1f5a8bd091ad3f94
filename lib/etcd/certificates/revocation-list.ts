import 'reflect-metadata';
import { X509Crl, X509CrlGenerator } from '@peculiar/x509';
import { ALGORITHM, generateKeys } from '.';

/** In DER, which is all that 3.6 reads. etcd takes the serial numbers and checks no signature, so no CA's key is needed. */
export async function revocationList(serials: readonly string[]): Promise<Uint8Array> {
  const { privateKey: signingKey } = await generateKeys();
  const entries = serials.map((serialNumber) => ({ serialNumber }));
  const list = await X509CrlGenerator.create({
    issuer: 'CN=cdk-etcd',
    signingAlgorithm: ALGORITHM,
    signingKey,
    // etcd ignores it, and the library misreads a list that has none.
    nextUpdate: new Date('2999-01-01'),
    entries,
  });
  return new Uint8Array(list.rawData);
}

/** Undefined if it is no such list. */
export function serialsIn(list: Uint8Array): string[] | undefined {
  try {
    return new X509Crl(new Uint8Array(list)).entries.map(({ serialNumber }) => serialNumber);
  } catch {
    return undefined;
  }
}
