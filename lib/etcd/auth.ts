import { status } from '@grpc/grpc-js';
import type { AuthState, Permission } from '../model/clients/auth-plan';
import { PermanentError } from '../model/errors';
import { minorOf } from '../model/upgrades/version';
import { ClusterConnection, isRefusal } from './grpc/cluster-connection';
import { EtcdError } from './grpc/connection';
import { methodsOf } from './grpc/method';
import { METHODS } from './grpc/protocol';

/** In the order of etcd's numbers for them. */
export const ACCESS = ['read', 'write', 'readwrite'];

const method = methodsOf<{
  Empty: object;
  Name: { name: string };
  Names: { names: string[] };
  Role: { permissions: { access: number; key: Buffer; rangeEnd: Buffer }[] };
  Status: { enabled: boolean; revision: string };
}>(`
  message Empty {}
  message Name { string name = 1; }
  message Names { repeated string names = 2; }
  message Permission { int32 access = 1; bytes key = 2; bytes rangeEnd = 3; }
  message Role { repeated Permission permissions = 2; }
  message Status { bool enabled = 2; uint64 revision = 3; }
`);
const AUTH_STATUS = method('Auth/AuthStatus', 'Empty', 'Status');
const USERS = method('Auth/UserList', 'Empty', 'Names');
const USER = method('Auth/UserGet', 'Name', 'Names');
const ROLES = method('Auth/RoleList', 'Empty', 'Names');
const ROLE = method('Auth/RoleGet', 'Name', 'Role');

/** With auth on, it needs the root role. Each user and role that is wanted costs a call. */
export async function readAuth(
  cluster: ClusterConnection,
  isWanted: (name: string) => boolean = () => true,
): Promise<AuthState> {
  const users = new Map<string, string[]>();
  for (const name of (await cluster.call(USERS, {})).names.filter(isWanted)) {
    users.set(name, (await cluster.call(USER, { name })).names);
  }
  const roles = new Map<string, Permission[]>();
  for (const name of (await cluster.call(ROLES, {})).names.filter(isWanted)) {
    const { permissions } = await cluster.call(ROLE, { name });
    roles.set(
      name,
      permissions.map((each) => ({ ...each, access: ACCESS[each.access] ?? String(each.access) })),
    );
  }
  return { ...(await readSwitch(cluster)), users, roles };
}

async function readSwitch(cluster: ClusterConnection): Promise<Pick<AuthState, 'enabled' | 'revision'>> {
  try {
    const { enabled, revision } = await cluster.call(AUTH_STATUS, {});
    return { enabled, revision: Number(revision) };
  } catch (error) {
    if (!(error instanceof EtcdError) || error.code !== status.UNIMPLEMENTED) throw error;
  }
  // Before 3.5 only a login tells. One with no name cannot succeed, and its refusal says which it is.
  try {
    await cluster.call(METHODS.login, { name: '', password: '' });
  } catch (error) {
    if (isRefusal(error, /authentication is not enabled/)) return { enabled: false };
    if (!isRefusal(error, /authentication failed/)) throw error;
  }
  // etcd 3.1 looks for the user first. It takes no user from a certificate, so a read without a token tells.
  if (minorOf((await cluster.call(METHODS.status, {})).version) > 1) return { enabled: true };
  const targets = cluster.targets.map((target) => ({ ...target, login: undefined }));
  const anonymous = new ClusterConnection(targets, cluster.options);
  try {
    await anonymous.id();
    return { enabled: false };
  } catch (error) {
    if (error instanceof PermanentError && error.cause instanceof EtcdError) return { enabled: true };
    throw error;
  } finally {
    anonymous.close();
  }
}
