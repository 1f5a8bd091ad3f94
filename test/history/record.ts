import { createHash } from 'node:crypto';
import type { KeyValue } from '../../lib/etcd/grpc/data-protocol';

/** Something happened between these times: for a write, when it was sent and when it was acknowledged. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

export interface Entry {
  readonly lease: string;
  /** Everything about the key, with a digest for its value. */
  readonly facts: string;
}

/** By key, in Latin-1. */
export type Keys = Map<string, Entry>;

export interface Access {
  isEnabled: boolean;
  users: Record<string, { password?: string; roles: string[] }>;
  /** Each role's kind of access, by key. */
  roles: Record<string, Record<string, number>>;
}

/** All that an etcd holds. */
export interface Contents {
  readonly keys: Keys;
  /** Granted TTLs by id. */
  readonly leases: Map<string, number>;
  readonly access: Access;
  /** How long etcd had run when its leases had been read. A shorter one may have ended by then. */
  readonly readWithinMs: number;
}

export interface Revision extends Span {
  readonly revision: number;
  readonly what: string;
  /** A deleted key has no entry. */
  readonly changes: readonly (readonly [string, Entry | undefined])[];
}

export interface Lease {
  readonly id: string;
  /** Unknown for one that was restored, and ended before it could be read. */
  readonly seconds?: number;
  readonly granted: Span;
  ended?: Span;
}

export interface AccessChange extends Span {
  readonly what: string;
  /** Every higher revision was written after it. */
  readonly afterRevision: number;
  readonly access: Access;
}

/** What the test knows of one generation, which served for the span. */
export interface Life extends Span {
  readonly number: number;
  /** Without a hole. The first puts every key that the generation started with. */
  readonly revisions: readonly Revision[];
  readonly leases: readonly Lease[];
  /** The first is what it started with. */
  readonly accessChanges: readonly AccessChange[];
  readonly troubles: readonly Trouble[];
  readonly compactions: readonly Span[];
  readonly snapshots: readonly (Span & { readonly wasAskedFor: boolean })[];
  readonly maxDelayMs: number;
  /** Set if its log was given the time to reach this write. */
  readonly settledRevision?: number;
}

export interface Trouble extends Span {
  /** The shipper saw nothing, or could upload nothing, or the stand-in was away. */
  readonly kind: 'blind' | 's3' | 'standIn';
  readonly what: string;
}

export function entryOf({ key, value, version, createRevision, modRevision, lease }: KeyValue): [string, Entry] {
  const digest = createHash('sha256').update(value).digest('hex').slice(0, 12);
  const facts = `${value.length} bytes ${digest}, version ${version}, created ${createRevision}, modified ${modRevision}, lease ${lease}`;
  return [key.toString('latin1'), { lease, facts }];
}

export function apply(keys: Keys, { changes }: Pick<Revision, 'changes'>): void {
  for (const [key, entry] of changes) {
    if (entry) keys.set(key, entry);
    else keys.delete(key);
  }
}

export function keysAt({ revisions }: Pick<Life, 'revisions'>, revision: number): Keys {
  const keys: Keys = new Map();
  for (const each of revisions) if (each.revision <= revision) apply(keys, each);
  return keys;
}

export function keyDifferences(actual: Keys, expected: Keys): string[] {
  return [...new Set([...actual.keys(), ...expected.keys()])].flatMap((key) => {
    const [is, was] = [actual, expected].map((keys) => keys.get(key)?.facts ?? 'absent');
    return is === was ? [] : `${JSON.stringify(key)} is (${is}), and was (${was})`;
  });
}

/** Equal for equal access. */
export function showAccess({ isEnabled, users, roles }: Access): string {
  const list = <T>(named: Record<string, T>, show: (each: T) => string): string =>
    Object.entries(named)
      .map(([name, each]) => `${name}(${show(each)})`)
      .sort()
      .join(' ');
  const shownUsers = list(users, (user) => [user.password ?? 'no known password', ...user.roles.toSorted()].join(' '));
  return `auth ${isEnabled ? 'on' : 'off'}; users ${shownUsers}; roles ${list(roles, (role) => list(role, String))}`;
}

export function overlap(one: Span, other: Span): boolean {
  return one.fromMs <= other.toMs && other.fromMs <= one.toMs;
}

export function widen({ fromMs, toMs }: Span, beforeMs: number, afterMs = beforeMs): Span {
  return { fromMs: fromMs - beforeMs, toMs: toMs + afterMs };
}

export function instant(atMs: number): Span {
  return { fromMs: atMs, toMs: atMs };
}

export async function timed<T>(work: () => Promise<T>): Promise<[T, Span]> {
  const fromMs = Date.now();
  return [await work(), { fromMs, toMs: Date.now() }];
}
