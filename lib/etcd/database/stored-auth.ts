import { parse } from 'protobufjs';
import type { Permission } from '../../model/clients/auth-plan';
import type { Access } from '../../model/history/roster';
import type { StoredAuth } from '../../model/standby/access-mirror';
import { ACCESS } from '../auth';

const TYPES = parse(`
  syntax = "proto3";
  message Options { bool noPassword = 1; }
  message User { bytes password = 2; repeated string roles = 3; Options options = 4; }
  message Permission { int32 access = 1; bytes key = 2; bytes rangeEnd = 3; }
  message Role { repeated Permission permissions = 2; }
`).root;

interface Records {
  User: { password: Buffer; roles: string[]; options: { noPassword: boolean } | null };
  Role: { permissions: { access: number; key: Buffer; rangeEnd: Buffer }[] };
}

/** etcd's own records of users and roles, as what its API would show, with the passwords' hashes. */
export function decodeAccess({ enabled, revision, users, roles }: Access): StoredAuth {
  const decodedUsers = decode('User', users);
  const hashed = decodedUsers.filter(([, { options }]) => !options?.noPassword);
  const permissionsOf = ({ permissions }: Records['Role']): Permission[] =>
    permissions.map((each) => ({ ...each, access: ACCESS[each.access] ?? String(each.access) }));
  return {
    enabled,
    revision,
    users: new Map(decodedUsers.map(([name, user]) => [name, user.roles])),
    hashes: new Map(hashed.map(([name, { password }]) => [name, password.toString('base64')])),
    roles: new Map(decode('Role', roles).map(([name, role]) => [name, permissionsOf(role)])),
  };
}

function decode<Kind extends keyof Records>(kind: Kind, stored: Access['users']): [string, Records[Kind]][] {
  const type = TYPES.lookupType(kind);
  return stored.map(([name, value]) => [
    Buffer.from(name, 'base64').toString(),
    type.toObject(type.decode(Buffer.from(value, 'base64')), { defaults: true }) as Records[Kind],
  ]);
}
