import type { AuthChange } from '../model/clients/auth-plan';
import { ACCESS } from './auth';
import { isRefusal, type ClusterConnection } from './grpc/cluster-connection';
import { methodsOf } from './grpc/method';
import { METHODS } from './grpc/protocol';

const method = methodsOf<{
  Empty: object;
  Name: { name: string };
  User: { name: string; password?: string; options?: { noPassword: boolean } };
  Hash: { name: string; hash: string };
  Membership: { user: string; role: string };
  Grant: { role: string; permission: { access: number; key: Buffer; rangeEnd: Buffer } };
  Range: { role: string; key: Buffer; rangeEnd: Buffer };
}>(`
  message Empty {}
  message Name { string name = 1; }
  message Options { bool noPassword = 1; }
  message User { string name = 1; string password = 2; Options options = 3; }
  message Hash { string name = 1; string hash = 3; }
  message Membership { string user = 1; string role = 2; }
  message Permission { int32 access = 1; bytes key = 2; bytes rangeEnd = 3; }
  message Grant { string role = 1; Permission permission = 2; }
  message Range { string role = 1; bytes key = 2; bytes rangeEnd = 3; }
`);
const CALLS = {
  enable: method('Auth/AuthEnable', 'Empty', 'Empty'),
  disable: method('Auth/AuthDisable', 'Empty', 'Empty'),
  addUser: method('Auth/UserAdd', 'User', 'Empty'),
  setPassword: method('Auth/UserChangePassword', 'User', 'Empty'),
  setHash: method('Auth/UserChangePassword', 'Hash', 'Empty'),
  deleteUser: method('Auth/UserDelete', 'Name', 'Empty'),
  addRole: method('Auth/RoleAdd', 'Name', 'Empty'),
  deleteRole: method('Auth/RoleDelete', 'Name', 'Empty'),
  grantRole: method('Auth/UserGrantRole', 'Membership', 'Empty'),
  revokeRole: method('Auth/UserRevokeRole', 'Membership', 'Empty'),
  permit: method('Auth/RoleGrantPermission', 'Grant', 'Empty'),
  forbid: method('Auth/RoleRevokePermission', 'Range', 'Empty'),
};

/** A user that is added with no password can log in only by its certificate. */
export function changeAuth(cluster: ClusterConnection, change: AuthChange, password?: string): Promise<unknown> {
  switch (change.kind) {
    case 'enable':
    case 'disable':
      return cluster.call(CALLS[change.kind], {});
    case 'addUser':
      return cluster.call(CALLS.addUser, { name: change.user, password, options: { noPassword: !password } });
    case 'setPassword':
      return cluster.call(CALLS.setPassword, { name: change.user, password });
    case 'setHash':
      return cluster.call(CALLS.setHash, { name: change.user, hash: change.hash });
    case 'deleteUser':
      return cluster.call(CALLS.deleteUser, { name: change.user });
    case 'addRole':
    case 'deleteRole':
      return cluster.call(CALLS[change.kind], { name: change.role });
    case 'grantRole':
      // One that the shared client had may have been deleted by hand since.
      return cluster.call(CALLS.grantRole, change).catch((error: unknown) => {
        if (!isRefusal(error, /role name not found/)) throw error;
      });
    case 'revokeRole':
      return cluster.call(CALLS.revokeRole, change);
    case 'permit': {
      const permission = { ...change.permission, access: ACCESS.indexOf(change.permission.access) };
      return cluster.call(CALLS.permit, { role: change.role, permission });
    }
    case 'forbid':
      return cluster.call(CALLS.forbid, { role: change.role, ...change.permission });
  }
}

/** Only while auth is on. */
export async function takesPassword(cluster: ClusterConnection, name: string, password: string): Promise<boolean> {
  try {
    await cluster.call(METHODS.login, { name, password });
    return true;
  } catch (error) {
    if (isRefusal(error, /authentication failed/)) return false;
    throw error;
  }
}
