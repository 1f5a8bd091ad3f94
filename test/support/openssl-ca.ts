import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { KeyPair } from '../../lib/etcd/certificates';

export const KEY_KINDS = {
  rsa: ['-newkey', 'rsa:2048'],
  weakRsa: ['-newkey', 'rsa:1024'],
  p256: ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256'],
  p384: ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-384'],
  p521: ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-521'],
  ed25519: ['-newkey', 'ed25519'],
};

export const CA_EXTENSIONS = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign,cRLSign'];

interface Options {
  readonly kind?: keyof typeof KEY_KINDS;
  readonly parent?: KeyPair;
  readonly extensions?: readonly string[];
  readonly days?: number;
  /** To issue the same CA again. */
  readonly key?: string;
}

/** A certificate as users make them, by a tool that shares no code with the product. By default it is a root CA. */
export function opensslCertificate(commonName: string, options: Options = {}): KeyPair {
  const { kind = 'p256', parent, extensions = CA_EXTENSIONS, days = 3650, key } = options;
  const cwd = mkdtempSync(join(tmpdir(), 'openssl-'));
  try {
    const files = { 'parent.crt': parent?.cert, 'parent.key': parent?.key, 'own.key': key };
    for (const [name, text = ''] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    const args = [
      ...['req', '-x509', '-config', '/dev/null', '-out', 'own.crt', '-days', String(days)],
      ...['-utf8', '-subj', `/C=DE/O=Müller/CN=${commonName}`],
      ...(key ? ['-key', 'own.key'] : [...KEY_KINDS[kind], '-noenc', '-keyout', 'own.key']),
      ...(parent ? ['-CA', 'parent.crt', '-CAkey', 'parent.key'] : []),
      ...extensions.flatMap((extension) => ['-addext', extension]),
    ];
    execFileSync('openssl', args, { cwd, stdio: 'pipe' });
    return { cert: readFileSync(join(cwd, 'own.crt'), 'utf8'), key: readFileSync(join(cwd, 'own.key'), 'utf8') };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export function opensslClient(parent: KeyPair): KeyPair {
  return opensslCertificate('an app', {
    parent,
    extensions: ['basicConstraints=CA:FALSE', 'extendedKeyUsage=clientAuth'],
  });
}
