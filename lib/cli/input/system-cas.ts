import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';
import { pemBlocks } from '../../model/pem';

/** Where Go, and so etcdctl, looks on Linux. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];

/** What etcdctl trusts without `--cacert`, and what Node does. As both do, it passes over what it cannot read. */
export async function systemCas(): Promise<string[]> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const paths = [...(SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES), ...(NODE_EXTRA_CA_CERTS ? [NODE_EXTRA_CA_CERTS] : [])];
  for (const folder of SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : FOLDERS) {
    for (const name of await readdir(folder).catch(() => [])) paths.push(join(folder, name));
  }
  // macOS and Windows keep theirs in no file. Node 20 cannot ask them.
  const texts = process.platform !== 'linux' && 'getCACertificates' in tls ? [...tls.getCACertificates('system')] : [];
  for (const path of paths) texts.push(await readFile(path, 'utf8').catch(() => ''));
  const blocks = [...tls.rootCertificates, ...texts].flatMap(pemBlocks);
  // One each, since Node stops reading a text at its first bad certificate.
  return [...new Set(blocks.filter(({ label }) => label === 'CERTIFICATE').map(({ text }) => text))];
}
