// Each refusal as each version of etcd gives it, played by a server, since no one version gives them all. The codes and
// texts are those of the releases' source: rpctypes/error.go, what v3rpc/util.go leaves unmapped, and the vendored gRPC.
import { promisify } from 'node:util';
import { Server, ServerCredentials, status, type sendUnaryData, type ServerDuplexStream } from '@grpc/grpc-js';
import { EtcdClient } from '../../lib/etcd/client';
import { Fence } from '../../lib/etcd/fence';
import { ClusterConnection, isRefusal } from '../../lib/etcd/grpc/cluster-connection';
import type { Target } from '../../lib/etcd/grpc/connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { METHODS } from '../../lib/etcd/grpc/protocol';
import { read } from '../../lib/etcd/kv';
import { grantLease, leaseTime } from '../../lib/etcd/leases';
import { exitReason } from '../../lib/etcd/programs/exit-reason';
import { healDamage } from '../../lib/model/agent/decide/replace';
import { hasRisen } from '../../lib/model/agent/decide/roll-back';
import { changeStream } from '../../lib/replication/change-stream';
import { TOO_LARGE, TOO_MANY } from '../../lib/replication/migrate/limits';

const { UNKNOWN, UNAVAILABLE, FAILED_PRECONDITION, INVALID_ARGUMENT, OUT_OF_RANGE, RESOURCE_EXHAUSTED } = status;
type Row = [versions: string, details: string, code: status];

/** An answer that has only a header, with the cluster id 7. */
const HEADER = Buffer.of(0x0a, 0x02, 0x08, 0x07);
const key = Buffer.from('k');

const server = new Server();
let target: Target;
let cluster: ClusterConnection;
let client: EtcdClient;
/** For the next calls of each path. */
let refusals: Record<string, { code: status; details: string }[]>;
let cancelReasons: string[];
let logins: number;

beforeAll(async () => {
  const same = (bytes: Buffer) => bytes;
  const { range, write, grant, revoke, leaseTime, watch } = DATA_METHODS;
  for (const { path } of [range, write, grant, revoke, leaseTime, METHODS.defragment, METHODS.compact, METHODS.login]) {
    const isLogin = path === METHODS.login.path;
    const answer = (_: unknown, reply: sendUnaryData<Buffer>) =>
      reply(refusals[path]?.shift() ?? null, isLogin ? Buffer.of(0x12, 1, 0x30 + ++logins) : HEADER);
    server.register(path, answer, same, same, 'unary');
  }
  const cancel = (call: ServerDuplexStream<Buffer, Buffer>) => {
    const reason = Buffer.from(cancelReasons.shift() ?? 'the test is over');
    call.write(Buffer.concat([Buffer.of(0x20, 1, 0x32, reason.length), reason]));
  };
  server.register(watch.path, cancel, same, same, 'bidi');
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createInsecure());
  target = { url: `http://127.0.0.1:${port}`, login: { name: 'root', password: 'pw' } };
});
afterAll(() => server.forceShutdown());
beforeEach(async () => {
  [refusals, cancelReasons, logins] = [{}, [], 0];
  [cluster, client] = [new ClusterConnection([target], { name: 'the source' }), new EtcdClient(target)];
  await cluster.id();
});
afterEach(() => [cluster, client].forEach((each) => each.close()));

function refuse({ path }: { path: string }, details: string, code: status): void {
  (refusals[path] ??= []).push({ code, details });
}

const STALE_LOGINS: Row[] = [
  ['all', 'etcdserver: invalid auth token', status.UNAUTHENTICATED],
  ['before 3.6, of maintenance', 'auth: invalid auth token', UNKNOWN],
  ['before 3.4.19 and 3.5.2', 'auth: revision in header is old', UNKNOWN],
  ['since 3.4.19 and 3.5.2', 'etcdserver: revision of auth store is old', INVALID_ARGUMENT],
];

test.each(STALE_LOGINS)('a client of one member logs in again (%s: %s)', async (_, details, code) => {
  refuse(METHODS.defragment, details, code);
  logins = 0;
  await client.defragment();
  expect(logins).toBe(2);
});

test.each<Row>([
  ...STALE_LOGINS,
  ['all', 'etcdserver: no leader', UNAVAILABLE],
  ['all', 'etcdserver: too many requests', UNKNOWN],
  ['before 3.7', 'etcdserver: request cancelled', UNKNOWN],
  ['since 3.5', 'etcdserver: request canceled', status.CANCELLED],
  ['some', 'context canceled', UNKNOWN],
  ['some', 'context deadline exceeded', UNKNOWN],
  ['all', 'etcdserver: request timed out, leader transfer took too long', UNKNOWN],
  ['since 3.3.14', 'etcdserver: leader changed', UNAVAILABLE],
  ['since 3.4', 'raft proposal dropped', UNKNOWN],
  ['all', 'not a primary lessor', UNKNOWN],
  ['before 3.6', 'etcdserver: not capable', UNAVAILABLE],
  ['since 3.6', 'etcdserver: not capable', FAILED_PRECONDITION],
  ['3.4 and 3.5', 'etcdserver: rpc not supported for learner', UNAVAILABLE],
  ['since 3.6', 'etcdserver: rpc not supported for learner', FAILED_PRECONDITION],
])('a write is tried again on a new connection (%s: %s)', async (_, details, code) => {
  // Twice, to outlast a connection's own second try.
  for (let times = 0; times < 2; times++) refuse(DATA_METHODS.write, details, code);
  await expect(cluster.call(DATA_METHODS.write, {})).resolves.toBeDefined();
});

test.each<[...Row, RegExp]>([
  ['all', 'etcdserver: request is too large', INVALID_ARGUMENT, TOO_LARGE],
  ['before 3.2.10', 'grpc: received message length 5242880 exceeding the max size 4194304', status.INTERNAL, TOO_LARGE],
  ['since 3.3', 'grpc: received message larger than max (5242880 vs. 2097152)', RESOURCE_EXHAUSTED, TOO_LARGE],
  ['all', 'etcdserver: too many operations in txn request', INVALID_ARGUMENT, TOO_MANY],
])('a write past a limit is known as that, and not repeated (%s: %s)', async (_, details, code, limit) => {
  refuse(DATA_METHODS.write, details, code);
  expect(await cluster.call(DATA_METHODS.write, {}).catch((error) => isRefusal(error, limit))).toBe(true);
});

const COMPACTED = 'etcdserver: mvcc: required revision has been compacted';
const NO_LEASE = 'etcdserver: requested lease not found';
const AUTH_IS_OFF = 'etcdserver: authentication is not enabled';
const WRONG_LOGIN = 'etcdserver: authentication failed, invalid user ID or password';
const reading = () => read(cluster, { key, revision: 9 });
const fenced = () => new Fence(cluster, 'fence').holdsAt(0);
const greeting = () => (cluster.moveOn(), cluster.id());
const anonymous = () => {
  client.close();
  return (client = new EtcdClient({ url: target.url })).isAuthEnabled();
};

test.each<[string, status, { path: string }, () => Promise<unknown>, unknown]>([
  [COMPACTED, OUT_OF_RANGE, DATA_METHODS.range, reading, 'Revision 9 of the source has been compacted.'],
  [COMPACTED, OUT_OF_RANGE, METHODS.compact, () => client.compact(9), undefined],
  [
    'etcdserver: mvcc: required revision is a future revision',
    OUT_OF_RANGE,
    DATA_METHODS.range,
    reading,
    'There is no revision 9 on the source.',
  ],
  ['etcdserver: permission denied', status.PERMISSION_DENIED, DATA_METHODS.range, reading, 'Cannot read the source'],
  [
    'etcdserver: user name is empty',
    INVALID_ARGUMENT,
    DATA_METHODS.range,
    greeting,
    'Cannot read the source: a login is needed',
  ],
  [WRONG_LOGIN, INVALID_ARGUMENT, METHODS.login, greeting, 'Cannot read the source: the login was refused'],
  [AUTH_IS_OFF, FAILED_PRECONDITION, METHODS.login, greeting, '7'],
  [AUTH_IS_OFF, FAILED_PRECONDITION, METHODS.login, anonymous, false],
  [WRONG_LOGIN, INVALID_ARGUMENT, METHODS.login, anonymous, true],
  [NO_LEASE, status.NOT_FOUND, DATA_METHODS.leaseTime, () => leaseTime(cluster, '1'), undefined],
  [
    'etcdserver: lease already exists',
    FAILED_PRECONDITION,
    DATA_METHODS.grant,
    () => grantLease(cluster, '1', 5),
    false,
  ],
  [NO_LEASE, status.NOT_FOUND, DATA_METHODS.revoke, fenced, false],
  ['etcdserver: corrupt cluster', status.DATA_LOSS, DATA_METHODS.revoke, fenced, true],
])('"%s", which no version words otherwise, is understood (%#)', async (details, code, method, call, outcome) => {
  refuse(method, details, code);
  expect(await call().catch(({ message }) => message)).toBe(outcome);
  expect(refusals[method.path]).toEqual([]);
});

describe('a watch', () => {
  const DENIED = 'rpc error: code = PermissionDenied desc = etcdserver: permission denied';
  const watching = () => changeStream(cluster, { after: 1 }).next();

  test.each([
    ['before 3.4.22 and 3.5.6', DENIED],
    ['since', 'rpc error: code = Unauthenticated desc = etcdserver: invalid auth token'],
    ['since', 'rpc error: code = InvalidArgument desc = etcdserver: revision of auth store is old'],
  ])('whose login is stale logs in again (%s: %s)', async (_, reason) => {
    cancelReasons = [reason];
    await expect(watching()).rejects.toThrow('the test is over');
  });

  test('that a new login is denied too ends', async () => {
    cancelReasons = [DENIED, DENIED];
    await expect(watching()).rejects.toThrow(`Cannot watch the source: ${DENIED}`);
  });
});

const logged = (msg: string, error?: string) => JSON.stringify({ level: 'fatal', msg, error });

test.each([
  [
    '3.4.0, and since 3.5',
    logged('invalid downgrade; server version is lower than determined cluster version'),
    'newer',
  ],
  ['3.5', logged('invalid downgrade; server version is not allowed to join when downgrade is enabled'), 'newer'],
  [
    'later 3.4',
    logged('invalid downgrade; (current version: 3.4.45 is lower than determined cluster version: 3.5).'),
    'newer',
  ],
  ['since 3.6', logged('discovery failed', 'version "3.7.0" is not supported'), 'newer'],
  ['all', logged('failed to read WAL, cannot be repaired', 'walpb: crc mismatch'), 'damage'],
  [
    '3.6',
    logged('discovery failed', "walpb: crc mismatch: expected: 1 computed: 2: in file '0.wal' at position: 8"),
    'damage',
  ],
  [
    'all',
    logged(
      'failed to recover v3 backend from snapshot',
      "failed to find database snapshot file (snap: snapshot file doesn't exist)",
    ),
    'damage',
  ],
  [
    'all',
    logged('tocommit(9) is out of range [lastIndex(0)]. Was the raft log corrupted, truncated, or lost?'),
    'damage',
  ],
  ['all', logged('failed to open database', 'invalid database'), 'damage'],
  ['all', logged('failed to open WAL', 'open /data/member/wal/0.wal: permission denied'), 'neither'],
])('an exit is put down to its cause (%s: %s)', (_, output, cause) => {
  const reason = exitReason(output);
  const situation: any = {
    service: { state: 'crashing', reason },
    record: {},
    members: [],
    wanted: {},
    disk: { hasData: true },
  };
  const found = {
    newer: hasRisen(situation, { kind: 'minor' } as any),
    damage: !!healDamage(situation, reason, Infinity),
  };
  expect(found).toEqual({ newer: cause === 'newer', damage: cause === 'damage' });
});
