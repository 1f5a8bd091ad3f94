import { methodsOf } from '../../lib/etcd/grpc/method';

/** The calls that the test makes itself, so that its record rests on none of the product's readers. */
const method = methodsOf<Record<string, any>>(`
  message Empty {}
  message Header { int64 revision = 3; }
  message Reply { Header header = 1; }
  message KeyValue {
    bytes key = 1; int64 createRevision = 2; int64 modRevision = 3; int64 version = 4; bytes value = 5; int64 lease = 6;
  }
  message Range { bytes key = 1; bytes rangeEnd = 2; }
  message Deleted { Header header = 1; int64 deleted = 2; }
  message WatchCreate { bytes key = 1; bytes rangeEnd = 2; int64 startRevision = 3; }
  message WatchRequest { WatchCreate create = 1; }
  message Event { bool isDelete = 1; KeyValue kv = 2; }
  message WatchResponse { bool canceled = 4; repeated Event events = 11; }

  message Name { string name = 1; }
  message Names { repeated string names = 2; }
  message Password { string name = 1; string password = 2; }
  message Membership { string user = 1; string role = 2; }
  message Permission { int32 access = 1; string key = 2; string rangeEnd = 3; }
  message Grant { string role = 1; Permission permission = 2; }
  message Revocation { string role = 1; string key = 2; string rangeEnd = 3; }
  message Role { repeated Permission permissions = 2; }
`);

export const CALLS = {
  remove: method('KV/DeleteRange', 'Range', 'Deleted'),
  watch: method('Watch/Watch', 'WatchRequest', 'WatchResponse'),
  enableAuth: method('Auth/AuthEnable', 'Empty', 'Reply'),
  disableAuth: method('Auth/AuthDisable', 'Empty', 'Reply'),
  login: method('Auth/Authenticate', 'Password', 'Reply'),
  users: method('Auth/UserList', 'Empty', 'Names'),
  user: method('Auth/UserGet', 'Name', 'Names'),
  addUser: method('Auth/UserAdd', 'Password', 'Reply'),
  deleteUser: method('Auth/UserDelete', 'Name', 'Reply'),
  changePassword: method('Auth/UserChangePassword', 'Password', 'Reply'),
  grantRole: method('Auth/UserGrantRole', 'Membership', 'Reply'),
  revokeRole: method('Auth/UserRevokeRole', 'Membership', 'Reply'),
  roles: method('Auth/RoleList', 'Empty', 'Names'),
  role: method('Auth/RoleGet', 'Name', 'Role'),
  addRole: method('Auth/RoleAdd', 'Name', 'Reply'),
  deleteRole: method('Auth/RoleDelete', 'Name', 'Reply'),
  grantPermission: method('Auth/RoleGrantPermission', 'Grant', 'Reply'),
  revokePermission: method('Auth/RoleRevokePermission', 'Revocation', 'Reply'),
};
