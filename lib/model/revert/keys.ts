import { createHash } from 'node:crypto';
import { nameOf, type KeyName } from '../history/selection';
import { isEncrypted, objectIn, type KubernetesObject } from '../kubernetes/object';
import type { PresentKey } from './messages';

interface Stored {
  readonly key: Buffer;
  readonly value: Buffer;
  readonly lease: string;
  readonly createRevision: string;
  readonly modRevision: string;
}

/** A key as it was at the moment. */
export interface PastKey {
  readonly name: KeyName;
  readonly digest: string;
  readonly lease: string;
  readonly createRevision: number;
  readonly object?: KubernetesObject;
  readonly isEncrypted: boolean;
}

export function digestOf({ value, lease }: Pick<Stored, 'value' | 'lease'>): string {
  return createHash('sha256').update(`${lease} `).update(value).digest('base64');
}

/** An object elsewhere is only a copy, on which no controller acts. */
function objectAt(registry: KeyName, { key, value }: Stored): KubernetesObject | undefined {
  return nameOf(key).startsWith(registry) ? objectIn(value) : undefined;
}

export function pastKeyOf(registry: KeyName, kv: Stored): PastKey {
  const { key, value, lease, createRevision } = kv;
  return {
    name: nameOf(key),
    digest: digestOf(kv),
    lease,
    createRevision: Number(createRevision),
    object: objectAt(registry, kv),
    isEncrypted: isEncrypted(value),
  };
}

export function presentKeyOf(registry: KeyName, kv: Stored): PresentKey {
  const object = objectAt(registry, kv);
  return {
    name: nameOf(kv.key),
    createRevision: Number(kv.createRevision),
    modRevision: Number(kv.modRevision),
    digest: digestOf(kv),
    uid: object?.uid,
    isTerminating: object && object.deletedAt !== undefined,
    hasFinalizers: object?.hasFinalizers,
  };
}
