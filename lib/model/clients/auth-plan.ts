// The calls that take etcd's users and roles to what the template declares.
import { prefixRange } from '../replication/key-range';
import type { DeclaredClient, DeclaredClients } from './config';
import { needsAuth, OWN_PREFIX, SHARED_USER, userOf, usersAmong } from './identity';

const ROOT = 'root';
/** Roles that nobody has. They are notes, and lie in etcd so that they go wherever its users do. */
const TURNED_AUTH_ON = `${OWN_PREFIX}turned-auth-on`;
const REMOVED_SHARED_USER = `${OWN_PREFIX}removed-shared-user`;

export interface Permission {
  readonly access: string;
  readonly key: Buffer;
  readonly rangeEnd: Buffer;
}

/** All that etcd shows of its auth settings. It never shows passwords. */
export interface AuthState {
  readonly enabled: boolean;
  /** Rises with every change, a password's too. From etcd 3.5. */
  readonly revision?: number;
  /** Each user's roles. */
  readonly users: ReadonlyMap<string, readonly string[]>;
  readonly roles: ReadonlyMap<string, readonly Permission[]>;
}

export type AuthChange =
  | { readonly kind: 'enable' | 'disable' }
  | { readonly kind: 'addUser' | 'deleteUser' | 'setPassword'; readonly user: string }
  | { readonly kind: 'addRole' | 'deleteRole'; readonly role: string }
  | { readonly kind: 'grantRole' | 'revokeRole'; readonly user: string; readonly role: string }
  | { readonly kind: 'permit' | 'forbid'; readonly role: string; readonly permission: Permission };

export function isOwn(name: string): boolean {
  return name.startsWith(OWN_PREFIX) || name === ROOT || name === SHARED_USER;
}

/** Those who have gone are shut out first. They need nothing that could fail. */
export function removalsFor(clients: DeclaredClients, { users, roles }: AuthState): AuthChange[] {
  const named = usersAmong(clients);
  const kept = [TURNED_AUTH_ON, REMOVED_SHARED_USER, ...named.filter(isLimited).map(userOf)];
  const isStale = (wanted: string[]) => (name: string) => name.startsWith(OWN_PREFIX) && !wanted.includes(name);
  const staleUsers = [...users.keys()].filter(isStale(named.map(userOf)));
  // A client that becomes an admin keeps its role until it has the other.
  const isHeld = (role: string): boolean => !staleUsers.includes(role) && users.get(role)?.includes(role) === true;
  const staleRoles = [...roles.keys()].filter(isStale(kept)).filter((role) => !isHeld(role));
  return [
    ...staleUsers.map((user): AuthChange => ({ kind: 'deleteUser', user })),
    ...staleRoles.map((role): AuthChange => ({ kind: 'deleteRole', role })),
  ];
}

/** In this order, nobody lacks a right at any point that they have both before and after. */
export function additionsFor(clients: DeclaredClients, state: AuthState, isRollback: boolean): AuthChange[] {
  const turnsOn = needsAuth(clients) && !state.enabled;
  return [
    // The agents are this user.
    ...(turnsOn ? [...withRole(state, ROOT), ...admin(state, ROOT)] : []),
    ...usersAmong(clients).flatMap((client) => forClient(client, state)),
    ...forSharedClient(clients, state, turnsOn),
    ...(turnsOn ? [...withRole(state, TURNED_AUTH_ON), { kind: 'enable' } as const] : []),
    ...(needsAuth(clients) ? [] : afterLastNeed(state, isRollback)),
  ];
}

function isLimited({ rights }: DeclaredClient): boolean {
  return rights === 'limited';
}

function withRole({ roles }: AuthState, role: string): AuthChange[] {
  return roles.has(role) ? [] : [{ kind: 'addRole', role }];
}

function withoutRole({ roles }: AuthState, role: string): AuthChange[] {
  return roles.has(role) ? [{ kind: 'deleteRole', role }] : [];
}

function holding({ users }: AuthState, user: string, role: string): AuthChange[] {
  return [
    ...(users.has(user) ? [] : [{ kind: 'addUser', user } as const]),
    ...(users.get(user)?.includes(role) ? [] : [{ kind: 'grantRole', user, role } as const]),
  ];
}

function admin(state: AuthState, user: string): AuthChange[] {
  return holding(state, user, ROOT);
}

function forClient(client: DeclaredClient, state: AuthState): AuthChange[] {
  const user = userOf(client);
  const role = isLimited(client) ? user : ROOT;
  const others = state.users.get(user)?.filter((each) => each !== role) ?? [];
  return [
    ...(isLimited(client) ? [...withRole(state, role), ...permitting(client, role, state.roles.get(role) ?? [])] : []),
    ...holding(state, user, role),
    ...others.map((other): AuthChange => ({ kind: 'revokeRole', user, role: other })),
  ];
}

function permitting({ read, readWrite }: DeclaredClient, role: string, held: readonly Permission[]): AuthChange[] {
  const accessTo = new Map([
    ...read.map((prefix) => [prefix, 'read'] as const),
    ...readWrite.map((prefix) => [prefix, 'readwrite'] as const),
  ]);
  const wanted = [...accessTo].map(([prefix, access]) => ({ access, ...prefixRange(Buffer.from(prefix)) }));
  const over = (among: readonly Permission[], { key, rangeEnd }: Permission): Permission | undefined =>
    among.find((each) => each.key.equals(key) && each.rangeEnd.equals(rangeEnd));
  return [
    ...wanted
      .filter((permission) => over(held, permission)?.access !== permission.access)
      .map((permission): AuthChange => ({ kind: 'permit', role, permission })),
    ...held
      .filter((permission) => !over(wanted, permission))
      .map((permission): AuthChange => ({ kind: 'forbid', role, permission })),
  ];
}

/** It keeps what it had: everything while auth was off, and otherwise what whoever turned that on gave it. */
function forSharedClient({ shared }: DeclaredClients, state: AuthState, turnsOn: boolean): AuthChange[] {
  if (shared === 'off') {
    const removal = state.users.has(SHARED_USER) ? [{ kind: 'deleteUser', user: SHARED_USER } as const] : [];
    return [...withRole(state, REMOVED_SHARED_USER), ...removal];
  }
  const returns = withoutRole(state, REMOVED_SHARED_USER);
  return turnsOn || returns.length > 0 ? [...admin(state, SHARED_USER), ...returns] : [];
}

/** Users may have been made by hand since, so only the rollback of the deploy that turned auth on turns it off. */
function afterLastNeed(state: AuthState, isRollback: boolean): AuthChange[] {
  const forgetting = withoutRole(state, TURNED_AUTH_ON);
  return isRollback && state.enabled && forgetting.length > 0 ? [{ kind: 'disable' }, ...forgetting] : forgetting;
}

export function describeChange(change: AuthChange): string {
  const { user, role } = change as { user?: string; role?: string };
  const range = 'permission' in change ? JSON.stringify(change.permission.key.toString()) : undefined;
  return [change.kind, user, role, range].filter((part) => part !== undefined).join(' ');
}
