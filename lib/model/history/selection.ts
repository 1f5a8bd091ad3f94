import { namespaceKey, namespaceOf } from '../kubernetes/keys';

/** A key with one character for each byte. As strings, these sort as etcd sorts the keys. */
export type KeyName = string;

export function nameOf(key: Buffer): KeyName {
  return key.toString('latin1');
}

export function keyOf(name: KeyName): Buffer {
  return Buffer.from(name, 'latin1');
}

export function nameOfText(text: string): KeyName {
  return nameOf(Buffer.from(text));
}

/** The keys that any part of it names. */
export interface Selection {
  readonly keys: KeyName[];
  readonly prefixes: KeyName[];
  /** Of Kubernetes: each with its objects. */
  readonly namespaces: string[];
  /** The API server's `--etcd-prefix`, with a slash at its end. */
  readonly registry: KeyName;
}

export function isSelected({ keys, prefixes, namespaces, registry }: Selection, name: KeyName): boolean {
  return (
    keys.includes(name) ||
    prefixes.some((prefix) => name.startsWith(prefix)) ||
    namespaces.some((each) => name === namespaceKey(registry, each) || namespaceOf(registry, name) === each)
  );
}
