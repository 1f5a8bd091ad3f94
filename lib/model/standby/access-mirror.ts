// The calls that give a standby its primary's users and roles.
import { createHash } from 'node:crypto';
import type { AuthChange, AuthState, Permission } from '../clients/auth-plan';

const ROOT = 'root';

/** What etcd stores of its auth settings. */
export interface StoredAuth extends AuthState {
  /** By user, in base64. One that has none is known only by its certificate. */
  readonly hashes: ReadonlyMap<string, string>;
}

/** Rights are taken away before any is given, so a standby that is promoted halfway has none that its primary never had. */
export function changesToMatch(have: StoredAuth, want: StoredAuth): AuthChange[] {
  // etcd cannot give a password to a user that was added with none, nor take one away.
  const stays = (user: string): boolean => want.users.has(user) && have.hashes.has(user) === want.hashes.has(user);
  const leavers = [...have.users.keys()].filter((user) => !stays(user));
  const rolesOf = (user: string): readonly string[] => (stays(user) && have.users.get(user)) || [];
  const turnsOff = have.enabled && (!want.enabled || leavers.includes(ROOT));
  return [
    ...(turnsOff ? [{ kind: 'disable' } as const] : []),
    ...leavers.map((user): AuthChange => ({ kind: 'deleteUser', user })),
    ...[...want.users].flatMap(([user, roles]) =>
      without(rolesOf(user), roles).map((role): AuthChange => ({ kind: 'revokeRole', user, role })),
    ),
    ...without([...have.roles.keys()], [...want.roles.keys()]).map((role): AuthChange => ({
      kind: 'deleteRole',
      role,
    })),
    ...[...want.roles].flatMap(([role, permissions]) => forRole(role, have.roles.get(role), permissions)),
    ...[...want.users].flatMap(([user, roles]): AuthChange[] => {
      const hash = want.hashes.get(user);
      return [
        ...(stays(user) && have.users.has(user) ? [] : [{ kind: 'addUser', user } as const]),
        ...(hash === undefined || hash === have.hashes.get(user) ? [] : [{ kind: 'setHash', user, hash } as const]),
        ...without(roles, rolesOf(user)).map((role): AuthChange => ({ kind: 'grantRole', user, role })),
      ];
    }),
    ...(want.enabled && (turnsOff || !have.enabled) ? [{ kind: 'enable' } as const] : []),
  ];
}

function without(names: readonly string[], others: readonly string[]): string[] {
  const known = new Set(others);
  return names.filter((name) => !known.has(name));
}

function rangeOf({ key, rangeEnd }: Permission): string {
  return `${key.toString('base64')} ${rangeEnd.toString('base64')}`;
}

/** Where a role has a key and also a range from that key, etcd adds a permission that is granted again. They all count. */
function byRange(permissions: readonly Permission[] = []): Map<string, Permission> {
  const merged = new Map<string, Permission>();
  for (const each of permissions) {
    const { access = each.access } = merged.get(rangeOf(each)) ?? {};
    merged.set(rangeOf(each), access === each.access ? each : { ...each, access: 'readwrite' });
  }
  return merged;
}

function forRole(role: string, held: readonly Permission[] | undefined, wanted: readonly Permission[]): AuthChange[] {
  const [before, after] = [byRange(held), byRange(wanted)];
  const lacking = (these: Map<string, Permission>, those: Map<string, Permission>): Permission[] =>
    [...these].flatMap(([range, permission]) => (those.get(range)?.access === permission.access ? [] : permission));
  return [
    ...(held ? [] : [{ kind: 'addRole', role } as const]),
    ...lacking(before, after).map((permission): AuthChange => ({ kind: 'forbid', role, permission })),
    ...lacking(after, before).map((permission): AuthChange => ({ kind: 'permit', role, permission })),
  ];
}

/** The same for two clusters that let in the same clients, whatever the order in which they came to. */
export function digestOfAuth({ enabled, users, roles, hashes }: StoredAuth): string {
  const lines = [
    ...[...users].map(([user, held]) => JSON.stringify(['user', user, hashes.get(user), held.toSorted()])),
    ...[...roles].map(([role, permissions]) =>
      JSON.stringify([
        'role',
        role,
        [...byRange(permissions)].map(([range, { access }]) => `${access} ${range}`).sort(),
      ]),
    ),
  ];
  return createHash('sha256')
    .update(JSON.stringify([enabled, lines.sort()]))
    .digest('hex');
}
