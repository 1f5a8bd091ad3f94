import { readAuth } from '../etcd/auth';
import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import type { KeyValue } from '../etcd/grpc/data-protocol';
import { scan } from '../etcd/kv';
import { leaseTime, listLeases, showLease } from '../etcd/leases';
import type { AuthState, Permission } from '../model/clients/auth-plan';
import { ALL_KEYS, showKey } from '../model/replication/key-range';
import { NO_LEASE } from '../model/replication/migration';
import { inGroups } from './in-groups';
import { pairKeys } from './pair-keys';

export interface Difference {
  readonly kind: 'key' | 'lease' | 'user' | 'role' | 'auth';
  /** One sentence, which never quotes a value. */
  readonly message: string;
}

type Sides = readonly [ClusterConnection, ClusterConnection];
/** What each side has of one thing, in words. Undefined if it lacks it. */
type Described = readonly (string | undefined)[];

/**
 * The first difference between two clusters, or undefined. Keys are compared at `revision`. etcd keeps no history of
 * leases and auth, so those are compared as they are now.
 */
export async function compareClusters(
  a: ClusterConnection,
  b: ClusterConnection,
  revision: number,
): Promise<Difference | undefined> {
  const attached = new Set<string>();
  return (await compareKeys(a, b, revision, attached)) ?? (await compareLeases(a, b, attached)) ?? compareAuth(a, b);
}

/** Adds the leases that it meets to `attached`. */
export async function compareKeys(
  a: ClusterConnection,
  b: ClusterConnection,
  revision: number,
  attached = new Set<string>(),
  signal?: AbortSignal,
): Promise<Difference | undefined> {
  for await (const pairs of pairKeys(scan(a, ALL_KEYS, revision), scan(b, ALL_KEYS, revision))) {
    signal?.throwIfAborted();
    for (const { key, left, right } of pairs) {
      const described = [left, right].map((kv) => kv && describeKey(kv));
      if (described[0] !== described[1]) return difference([a, b], 'key', `Key ${showKey(key)}`, described);
      if (left && right && !left.value.equals(right.value)) {
        return { kind: 'key', message: `Key ${showKey(key)} has one value on ${a.name} and another on ${b.name}.` };
      }
      if (left && left.lease !== NO_LEASE) attached.add(left.lease);
    }
  }
  return undefined;
}

/** Ids and granted times. If a side cannot list its leases, as before etcd 3.3, only `attached` are compared. */
export async function compareLeases(
  a: ClusterConnection,
  b: ClusterConnection,
  attached: Iterable<string> = [],
): Promise<Difference | undefined> {
  const [left, right] = await Promise.all([listLeases(a), listLeases(b)]);
  const ids = [...new Set(left && right ? [...left, ...right] : attached)].sort();
  const described = new Map<string, Described>();
  await inGroups(ids, async (id) => {
    const times = await Promise.all([leaseTime(a, id), leaseTime(b, id)]);
    described.set(
      id,
      times.map((time) => time && `a TTL of ${time.grantedSeconds} s`),
    );
  });
  return firstOf(ids, (id) => difference([a, b], 'lease', `Lease ${showLease(id)}`, described.get(id) ?? []));
}

/** A changed password shows only if both sides are etcd 3.5 or later. */
export async function compareAuth(a: ClusterConnection, b: ClusterConnection): Promise<Difference | undefined> {
  const states = await Promise.all([readAuth(a), readAuth(b)]);
  const check = (
    kind: Difference['kind'],
    what: string,
    describe: (state: AuthState) => string | undefined,
  ): Difference | undefined => difference([a, b], kind, what, states.map(describe));
  const names = (of: 'users' | 'roles'): string[] =>
    [...new Set(states.flatMap((each) => [...each[of].keys()]))].sort();
  const hasRevisions = states.every(({ revision }) => revision !== undefined);
  return (
    check('auth', 'Auth', ({ enabled }) => `been ${enabled ? 'enabled' : 'disabled'}`) ??
    firstOf(names('users'), (name) => check('user', `User ${name}`, ({ users }) => listOf('roles', users.get(name)))) ??
    firstOf(names('roles'), (name) =>
      check('role', `Role ${name}`, ({ roles }) => listOf('permissions', roles.get(name)?.map(describePermission))),
    ) ??
    check('auth', 'Auth, perhaps a password,', ({ revision }) => (hasRevisions ? `revision ${revision}` : undefined))
  );
}

function difference(
  [a, b]: Sides,
  kind: Difference['kind'],
  what: string,
  [left, right]: Described,
): Difference | undefined {
  if (left === right) return undefined;
  if (left === undefined || right === undefined) {
    return { kind, message: `${what} is only on ${(left === undefined ? b : a).name}.` };
  }
  return { kind, message: `${what} has ${left} on ${a.name}, and ${right} on ${b.name}.` };
}

function firstOf(names: readonly string[], check: (name: string) => Difference | undefined): Difference | undefined {
  return names.map(check).find(Boolean);
}

function describeKey({ createRevision, modRevision, version, lease }: KeyValue): string {
  const leased = lease === NO_LEASE ? '' : ` with lease ${showLease(lease)}`;
  return `version ${version} (created at ${createRevision}, changed at ${modRevision})${leased}`;
}

function describePermission({ access, key, rangeEnd }: Permission): string {
  return `${access} ${showKey(key)}${rangeEnd.length > 0 ? ` to ${showKey(rangeEnd)}` : ''}`;
}

function listOf(noun: string, items: readonly string[] | undefined): string | undefined {
  return items && `${noun} [${items.toSorted().join(', ')}]`;
}
