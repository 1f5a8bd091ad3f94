// The calls that take etcd's users and roles to what the template declares.
import { createHash } from 'node:crypto';
import { prefixRange } from '../replication/key-range';
import type { DeclaredClient, DeclaredClients, Revocation } from './config';
import { clientNameIn, isUserWith, needsAuth, OWN_PREFIX, serialOf, SHARED_USER, userOf, usersAmong } from './identity';

const ROOT = 'root';
/** Roles that nobody has. They are notes, and lie in etcd so that they go wherever its users do. */
const TURNED_AUTH_ON = `${OWN_PREFIX}turned-auth-on`;
/** The name of a role follows. No client's name has an underscore. */
const SHARED_USER_HAD = `${OWN_PREFIX}shared_user_had.`;
/** A mark of the cluster and a certificate's serial number follow. A standby that trusts the same CA learns from this to refuse it. */
const REVOKED = `${OWN_PREFIX}revoked_`;
/** The serial number of a client that the primary has removed follows, and the other stack's user of that name. Neither gives it rights. */
const SHUT_OUT = `${OWN_PREFIX}shut_out_`;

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
  | { readonly kind: 'setHash'; readonly user: string; readonly hash: string }
  | { readonly kind: 'addRole' | 'deleteRole'; readonly role: string }
  | { readonly kind: 'grantRole' | 'revokeRole'; readonly user: string; readonly role: string }
  | { readonly kind: 'permit' | 'forbid'; readonly role: string; readonly permission: Permission };

/**
 * Users may have been made by hand since auth went on, so only the rollback of that very deploy turns it off. That is
 * over once the connections of its clients are closed, which would otherwise have every right.
 */
export type AuthOccasion = 'deployed' | 'rolling back' | 'rolled back';

export function isOwn(name: string): boolean {
  return name.startsWith(OWN_PREFIX) || name === ROOT || name === SHARED_USER;
}

/** What the cluster's own past adds to what its template declares. */
export interface ClientHistory {
  readonly owner: string;
  readonly revoked?: readonly Revocation[];
  /** It has been promoted, so it also has the users of another stack's clients. They get the rights of its own of that name. */
  readonly hasInherited?: boolean;
}

const NO_HISTORY: ClientHistory = { owner: '' };

function revocationsOf(owner: string): string {
  return `${REVOKED}${createHash('sha256').update(owner).digest('hex').slice(0, 8)}_`;
}

/** The serial numbers that other clusters than this one have revoked. */
export function revokedByOthers({ roles }: Pick<AuthState, 'roles'>, owner: string): string[] {
  const notes = [...roles.keys()].filter((role) => role.startsWith(REVOKED) && !role.startsWith(revocationsOf(owner)));
  return [...new Set(notes.flatMap((role) => /_([0-9a-f]{1,40})$/.exec(role)?.[1] ?? []))].sort();
}

/** Those who have gone are shut out first. They need nothing that could fail. */
export function removalsFor(clients: DeclaredClients, { users, roles }: AuthState, history = NO_HISTORY): AuthChange[] {
  const named = usersAmong(clients);
  const revoked = history.revoked?.map(({ serial }) => serial) ?? [];
  const ownNote = revocationsOf(history.owner);
  const revocations = revoked.map((serial) => ownNote + serial);
  const kept = [
    TURNED_AUTH_ON,
    ...notesOfSharedUser({ roles }),
    ...revocations,
    ...named.filter(isLimited).map(userOf),
    ...named.flatMap((client) => notesShuttingOut(userOf(client), { roles })),
  ];
  const serials = [...revoked, ...named.map(serialOf)];
  const isOurs = (name: string): boolean =>
    name.startsWith(OWN_PREFIX) &&
    (!history.hasInherited || name.startsWith(ownNote) || serials.some((serial) => isUserWith(serial, name)));
  const isStale = (wanted: string[]) => (name: string) => isOurs(name) && !wanted.includes(name);
  const staleUsers = [...users.keys()].filter(isStale(named.map(userOf)));
  // A client that becomes an admin keeps its role until it has the other.
  const isHeld = (role: string): boolean => !staleUsers.includes(role) && users.get(role)?.includes(role) === true;
  const staleRoles = [...roles.keys()].filter(isStale(kept)).filter((role) => !isHeld(role));
  return [
    ...staleUsers.map((user): AuthChange => ({ kind: 'deleteUser', user })),
    ...staleRoles.map((role): AuthChange => ({ kind: 'deleteRole', role })),
    ...inheritedUsers(clients, { users }, history).flatMap((user): AuthChange[] => {
      // Only as the removal is first carried out. The other stack may later issue new credentials under the name.
      const removal = history.revoked?.find(
        ({ serial, client, mayReturn }) => client === clientNameIn(user) && !mayReturn && !roles.has(ownNote + serial),
      );
      const notes =
        removal && !named.some(({ name }) => name === removal.client) ? [`${SHUT_OUT}${removal.serial}_${user}`] : [];
      const isShut = [...notes, ...notesShuttingOut(user, { roles })].some((note) => !isRolledBack(note, named));
      const held = isShut ? (users.get(user) ?? []) : [];
      return [
        ...notes.flatMap((note) => withRole({ roles }, note)),
        ...held.map((role): AuthChange => ({ kind: 'revokeRole', user, role })),
      ];
    }),
    ...revocations.flatMap((note) => withRole({ roles }, note)),
  ];
}

function notesShuttingOut(user: string, { roles }: Pick<AuthState, 'roles'>): string[] {
  return [...roles.keys()].filter((role) => role.startsWith(SHUT_OUT) && role.endsWith(`_${user}`));
}

/** Only a rollback declares the very same credentials again. A new client with the old name does not. */
function isRolledBack(note: string, named: readonly DeclaredClient[]): boolean {
  return named.some((client) => note.startsWith(`${SHUT_OUT}${serialOf(client)}_`));
}

/** The users of the other stack's clients. They are never deleted, since a rollback could not bring their passwords back. */
function inheritedUsers(
  clients: DeclaredClients,
  { users }: Pick<AuthState, 'users'>,
  history: ClientHistory,
): string[] {
  const serials = [...(history.revoked ?? []).map(({ serial }) => serial), ...usersAmong(clients).map(serialOf)];
  const isTheirs = (user: string): boolean =>
    clientNameIn(user) !== undefined && !serials.some((serial) => isUserWith(serial, user));
  return history.hasInherited ? [...users.keys()].filter(isTheirs) : [];
}

/** In this order, nobody lacks a right at any point that they have both before and after. */
export function additionsFor(
  clients: DeclaredClients,
  state: AuthState,
  occasion: AuthOccasion,
  history = NO_HISTORY,
): AuthChange[] {
  const { owner, hasInherited } = history;
  const named = usersAmong(clients);
  const turnsOn = needsAuth(clients) && !state.enabled;
  // The other stack may be the one that has shut the shared client out.
  const keepsShut =
    hasInherited &&
    clients.shared === 'on' &&
    notesOfSharedUser(state).length > 0 &&
    revokedByOthers(state, owner).length > 0;
  return [
    // The agents are this user.
    ...(turnsOn ? [...withRole(state, ROOT), ...holding(state, ROOT, ROOT)] : []),
    ...named.flatMap((client) =>
      notesShuttingOut(userOf(client), state).length > 0 ? [] : forClient(client, userOf(client), state),
    ),
    ...inheritedUsers(clients, state, history).flatMap((user) => {
      const client = named.find(({ name }) => name === clientNameIn(user));
      const notes = notesShuttingOut(user, state);
      if (!client || !notes.every((note) => isRolledBack(note, named))) return [];
      return [...forClient(client, user, state), ...notes.flatMap((note) => withoutRole(state, note))];
    }),
    ...(keepsShut ? [] : forSharedClient(clients, state, turnsOn)),
    ...(turnsOn ? [...withRole(state, TURNED_AUTH_ON), { kind: 'enable' } as const] : []),
    ...(needsAuth(clients) || hasInherited ? [] : afterLastNeed(state, occasion)),
  ];
}

function isLimited({ rights }: DeclaredClient): boolean {
  return rights === 'limited';
}

function withRole({ roles }: Pick<AuthState, 'roles'>, role: string): AuthChange[] {
  return roles.has(role) ? [] : [{ kind: 'addRole', role }];
}

function withoutRole({ roles }: AuthState, role: string): AuthChange[] {
  return roles.has(role) ? [{ kind: 'deleteRole', role }] : [];
}

function holding({ users }: AuthState, user: string, ...roles: string[]): AuthChange[] {
  const lacking = roles.filter((role) => !users.get(user)?.includes(role));
  return [
    ...(users.has(user) || lacking.length === 0 ? [] : [{ kind: 'addUser', user } as const]),
    ...lacking.map((role): AuthChange => ({ kind: 'grantRole', user, role })),
  ];
}

function forClient(client: DeclaredClient, user: string, state: AuthState): AuthChange[] {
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

function notesOfSharedUser({ roles }: Pick<AuthState, 'roles'>): string[] {
  return [...roles.keys()].filter((role) => role.startsWith(SHARED_USER_HAD));
}

/** It has what it had: everything while auth was off, and otherwise what whoever turned that on gave it. */
function forSharedClient({ shared }: DeclaredClients, state: AuthState, turnsOn: boolean): AuthChange[] {
  const user = SHARED_USER;
  if (shared === 'on') {
    const notes = notesOfSharedUser(state);
    const roles = [...notes.map((note) => note.slice(SHARED_USER_HAD.length)), ...(turnsOn ? [ROOT] : [])];
    return [...holding(state, user, ...new Set(roles)), ...notes.flatMap((note) => withoutRole(state, note))];
  }
  const held = state.users.get(user) ?? [];
  return [
    ...[...new Set(turnsOn ? [...held, ROOT] : held)].flatMap((role) => withRole(state, SHARED_USER_HAD + role)),
    ...held.map((role): AuthChange => ({ kind: 'revokeRole', user, role })),
  ];
}

function afterLastNeed(state: AuthState, occasion: AuthOccasion): AuthChange[] {
  const forgetting = occasion === 'rolling back' ? [] : withoutRole(state, TURNED_AUTH_ON);
  const turnsOff = occasion === 'rolled back' && state.enabled && forgetting.length > 0;
  return turnsOff ? [{ kind: 'disable' }, ...forgetting] : forgetting;
}

export function describeChange(change: AuthChange): string {
  const { user, role } = change as { user?: string; role?: string };
  const range = 'permission' in change ? JSON.stringify(change.permission.key.toString()) : undefined;
  return [change.kind, user, role, range].filter((part) => part !== undefined).join(' ');
}
