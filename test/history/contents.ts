import { isRefusal } from '../../lib/etcd/grpc/cluster-connection';
import type { Connection } from '../../lib/etcd/grpc/connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import type { Method } from '../../lib/etcd/grpc/method';
import { ALL_KEYS } from '../../lib/model/replication/key-range';
import { CALLS } from './etcd-calls';
import { entryOf, type Access, type Contents, type Keys } from './record';

/** Calls etcd once, since a write that is repeated would falsify the record. */
export type Call = <Request, Response>(method: Method<Request, Response>, request: Request) => Promise<Response>;

/** Every password that each user has had. */
export type Passwords = Map<string, string[]>;

export function callerOf(connection: Connection): Call {
  return (method, request) => connection.call(method, request, 60_000);
}

export async function readKeys(call: Call, revision: number): Promise<Keys> {
  return new Map((await call(DATA_METHODS.range, { ...ALL_KEYS, revision })).kvs.map(entryOf));
}

/** Of an etcd that was started at `startedMs` on data at `revision`. */
export async function readContents(
  call: Call,
  { revision, startedMs, passwords }: { revision: number; startedMs: number; passwords: Passwords },
): Promise<Contents> {
  const { leases: listed } = await call(DATA_METHODS.leases, {});
  const times = await Promise.all(listed.map(({ id }) => call(DATA_METHODS.leaseTime, { id, keys: false })));
  const leases = new Map(times.flatMap(({ id, grantedTtl }) => (grantedTtl === '0' ? [] : [[id, Number(grantedTtl)]])));
  const readWithinMs = Date.now() - startedMs;
  return { leases, readWithinMs, keys: await readKeys(call, revision), access: await readAccess(call, passwords) };
}

async function readAccess(call: Call, passwords: Passwords): Promise<Access> {
  const access: Access = { isEnabled: (await tryLogin(call, 'nobody', 'none')) !== 'off', users: {}, roles: {} };
  for (const name of (await call(CALLS.roles, {})).names) {
    const { permissions } = await call(CALLS.role, { name });
    access.roles[name] = Object.fromEntries(permissions.map((each: any) => [each.key, each.access]));
  }
  for (const name of (await call(CALLS.users, {})).names) {
    access.users[name] = { roles: (await call(CALLS.user, { name })).names };
  }
  await withAuthOn(call, access, async () => {
    for (const [name, user] of Object.entries(access.users)) {
      for (const password of passwords.get(name) ?? []) {
        if ((await tryLogin(call, name, password)) === 'accepted') user.password = password;
      }
    }
  });
  return access;
}

function tryLogin(call: Call, name: string, password: string): Promise<'accepted' | 'refused' | 'off'> {
  return call(CALLS.login, { name, password }).then(
    () => 'accepted',
    (error: unknown) => {
      if (isRefusal(error, /authentication is not enabled/)) return 'off';
      if (isRefusal(error, /authentication failed/)) return 'refused';
      throw error;
    },
  );
}

/** Only then does etcd check a password. It leaves access as it found it. */
async function withAuthOn(call: Call, { isEnabled, users }: Access, work: () => Promise<void>): Promise<void> {
  if (isEnabled || Object.keys(users).length === 0) return work();
  const membership = { user: 'root', role: 'root' };
  const lacksRole = !users.root?.roles.includes('root');
  if (!users.root) await call(CALLS.addUser, { name: 'root', password: 'for a moment' });
  if (lacksRole) await call(CALLS.grantRole, membership);
  await call(CALLS.enableAuth, {});
  await work();
  await call(CALLS.disableAuth, {});
  if (lacksRole) await call(CALLS.revokeRole, membership);
  if (!users.root) await call(CALLS.deleteUser, { name: 'root' });
}
