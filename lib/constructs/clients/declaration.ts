import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { DeclaredClient } from '../../model/clients/config';
import { invalid } from '../common/validation';
import type { EtcdClientOptions } from './client-options';

/** Each is a call for the agents whenever it changes. */
const MOST_PREFIXES = 100;

/** A client's options, checked and as the spec has them. */
export function declarationOf(
  cluster: Construct,
  name: string,
  options: EtcdClientOptions,
): Pick<DeclaredClient, 'name' | 'revision' | 'rights' | 'read' | 'readWrite' | 'login'> {
  // etcd's user is named in the certificate, which has room for 64 characters.
  if (Token.isUnresolved(name) || !/^[a-z][a-z0-9-]{0,39}$/.test(name)) {
    throw invalid(
      cluster,
      "a client's name",
      name,
      "Give up to 40 lower-case letters, digits and '-', such as 'payments'.",
    );
  }
  const refuse = (prop: string, value: unknown, fix: string): Error =>
    invalid(cluster, `${prop} of '${name}'`, value, fix);
  const [read = [], readWrite = []] = (['read', 'readWrite'] as const).map((prop) => {
    const prefixes = options[prop] ?? [];
    if (!Array.isArray(prefixes) || prefixes.length > MOST_PREFIXES)
      throw refuse(prop, 'no short list', `Give a list of up to ${MOST_PREFIXES} prefixes.`);
    const odd = prefixes.find((prefix) => prefix === '' || prefix !== prefix.trim() || prefix.endsWith('*'));
    if (odd !== undefined)
      throw refuse(prop, odd, "Give how the keys begin, such as '/payments/', with no '*' or space at an end.");
    return [...new Set(prefixes)].sort();
  });
  if (Boolean(options.admin) === read.length + readWrite.length > 0)
    throw refuse('admin', options.admin ?? false, 'Give either admin: true, or prefixes in read or readWrite.');
  const { credentialsRevision: revision = 1 } = options;
  if (Token.isUnresolved(revision) || !Number.isSafeInteger(revision) || revision < 1)
    throw refuse('credentialsRevision', revision, 'Give a whole number from 1.');
  const login = options.password ? 'password' : 'certificate';
  return { name, revision, rights: options.admin ? 'admin' : 'limited', read, readWrite, login };
}
