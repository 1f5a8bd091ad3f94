import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Each DNS name's addresses, in the order that a resolver gives them. */
export type Names = Record<string, readonly string[]>;

/** The sandbox serves no DNS. A command that follows these words has a hosts file of its own, which takes root. */
export function resolving(parent: string, names: Names): string[] {
  const lines = Object.entries(names).flatMap(([name, addresses]) => addresses.map((address) => `${address} ${name}`));
  const hosts = join(mkdtempSync(join(parent, 'names-')), 'hosts');
  writeFileSync(hosts, ['127.0.0.1 localhost', ...lines, ''].join('\n'));
  return ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', hosts];
}
