import type { Random } from '../simulation/random';
import type { Passwords } from './contents';
import { CALLS } from './etcd-calls';
import { timed, type Access } from './record';
import type { Recorder } from './recorder';

const USERS = ['ann', 'bob', 'cat'];
const ROLES = ['readers', 'writers'];
const KEYS = ['/a', '/b'];

interface Change {
  readonly call: keyof typeof CALLS;
  readonly request: object;
}

/** Makes one change that etcd will accept. root keeps its role, since the agents and the test are root. */
export async function changeAccess(recorder: Recorder, random: Random, passwords: Passwords): Promise<void> {
  const access = structuredClone(recorder.accessChanges.at(-1)!.access);
  const { call, request } = choose(access, random, (name) => {
    const known = passwords.get(name) ?? [];
    passwords.set(name, [...known, `password-${known.length}`]);
    return `password-${known.length}`;
  });
  const [{ header }, span] = await timed(() => recorder.call(CALLS[call], request));
  const what = `${call} ${JSON.stringify(request)}`;
  recorder.accessChanges.push({ ...span, what, afterRevision: Number(header.revision), access });
}

/** It amends `access` to match. */
function choose(access: Access, random: Random, newPassword: (name: string) => string): Change {
  const { users, roles } = access;
  const addUser = (name: string): Change => {
    users[name] = { password: newPassword(name), roles: [] };
    return { call: 'addUser', request: { name, password: users[name].password } };
  };
  const toggleRole = (user: string, role: string): Change => {
    const held = users[user]!.roles;
    users[user]!.roles = held.includes(role) ? held.filter((each) => each !== role) : [...held, role];
    return { call: held.includes(role) ? 'revokeRole' : 'grantRole', request: { user, role } };
  };
  if (!users.root) return addUser('root');
  if (!users.root.roles.includes('root')) return toggleRole('root', 'root');

  const [name, role, key] = [random.pick(USERS), random.pick(ROLES), random.pick(KEYS)];
  const subject = random.pick(['switch', 'password', 'user', 'membership', 'role'] as const);
  if (subject === 'switch') {
    access.isEnabled = !access.isEnabled;
    return { call: access.isEnabled ? 'enableAuth' : 'disableAuth', request: {} };
  }
  if (subject === 'password') {
    const owner = random.pick(Object.keys(users));
    const password = (users[owner]!.password = newPassword(owner));
    return { call: 'changePassword', request: { name: owner, password } };
  }
  if (subject !== 'role' && !users[name]) return addUser(name);
  if (subject === 'user') {
    delete users[name];
    return { call: 'deleteUser', request: { name } };
  }
  const permissions = roles[role];
  if (!permissions) {
    roles[role] = {};
    return { call: 'addRole', request: { name: role } };
  }
  if (subject === 'membership') return toggleRole(name, role);
  if (random.chance(0.2)) {
    delete roles[role];
    for (const user of Object.values(users)) user.roles = user.roles.filter((each) => each !== role);
    return { call: 'deleteRole', request: { name: role } };
  }
  if (key in permissions) {
    delete permissions[key];
    return { call: 'revokePermission', request: { role, key } };
  }
  permissions[key] = random.pick([0, 1, 2]);
  return { call: 'grantPermission', request: { role, permission: { key, access: permissions[key] } } };
}
