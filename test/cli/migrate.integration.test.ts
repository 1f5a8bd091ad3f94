import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { terminalLine } from '../../lib/cli/commands/migrate/progress';
import { Fence } from '../../lib/etcd/fence';
import { ALARM_ACTIONS, ALARM_KINDS, METHODS } from '../../lib/etcd/grpc/protocol';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, leaseTime, listLeases } from '../../lib/etcd/leases';
import { readProgress } from '../../lib/heartbeat/progress-line';
import { ensureOldEtcd } from '../sandbox/tools';
import { until } from '../sandbox/until';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { opensslCertificate } from '../support/openssl-ca';
import { BUNDLES, cdkEtcd, USER_NODE } from '../support/run';

const started: { stop(): Promise<void> }[] = [];
async function start(options: Parameters<typeof LocalEtcd.start>[0] = {}) {
  const etcd = await LocalEtcd.start({ ...options, flags: [...QUICK, ...(options.flags ?? [])] });
  const data = new EtcdData(etcd);
  started.push({ stop: () => (data.close(), etcd.stop()) });
  return Object.assign(etcd, { data });
}
type Etcd = Awaited<ReturnType<typeof start>>;

let source: Etcd;
let target: Etcd;
beforeAll(async () => ([source, target] = await Promise.all([start({ flags: ['--enable-v2'] }), start()])));
afterAll(() => Promise.all(started.map((each) => each.stop())));
beforeEach(() => Promise.all([source, target].map(({ data }) => data.removeUnder(''))));

const migrate = (from: Etcd, to: Etcd, ...args: string[]) =>
  cdkEtcd({}, 'migrate', '--from', from.url, '--to', to.url, ...args);

async function migrated(from: Etcd, to: Etcd, ...args: string[]) {
  const { code, stdout, stderr } = await migrate(from, to, '--json', ...args);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

const failure = (reason: RegExp, code = 1) => ({ code, stderr: expect.stringMatching(reason) });

test('binary keys, the largest values and leases arrive, the source is untouched, and a second run does nothing', async () => {
  await source.data.fill('/small/', 3000);
  // After many small keys, so that a page of them is too large to take.
  await source.data.fill('/then-large/', 14, 'x'.repeat(1_400_000), 1);
  await source.data.put('/u', randomBytes(1_572_864 - 40));
  await source.data.put(Buffer.of(0), '');
  await source.data.put(Buffer.of(0xff, 0xff, 0, 0xc3), Buffer.of(0, 0xfe));
  await grantLease(source.data, '9007199254740993', 500);
  await source.data.put('/leased', 'a', '9007199254740993');
  const revision = await currentRevision(source.data);

  expect(await migrated(source, target)).toMatchObject({ revision, keys: 3018, written: 3018, leases: 1, others: 0 });
  expect((await target.data.contents()).join() === (await source.data.contents()).join()).toBe(true);
  const [there, here] = await Promise.all([source, target].map(({ data }) => leaseTime(data, '9007199254740993')));
  expect(here!.secondsLeft - there!.secondsLeft).toBeGreaterThanOrEqual(0);
  expect(here!.secondsLeft - there!.secondsLeft).toBeLessThanOrEqual(2);
  expect(await currentRevision(source.data)).toBe(revision);
  expect(await migrated(source, target)).toMatchObject({ keys: 3018, written: 0 });
});

test('only the prefix is copied, and a key with another value stops it before any is written', async () => {
  await source.data.fill('/a/', 300);
  await source.data.put('/b', 'outside');
  await target.data.put('/a/00299', 'theirs');
  await target.data.put('/a/only-theirs', 'kept');
  const before = await target.data.contents();

  expect(await migrate(source, target, '--prefix', '/a/')).toMatchObject(failure(/"\/a\/00299".*--overwrite/));
  expect(await target.data.contents()).toEqual(before);

  const { stdout } = await migrate(source, target, '--prefix', '/a/', '--overwrite');
  expect(stdout).toMatch(/Wrote 300 keys.*\nVerified 300 keys .*\nLeft alone 1 key that/);
  expect(await target.data.contents()).toEqual([...(await source.data.contents('/a/')), '/a/only-theirs=kept@0']);
});

describe('going back to a target that has gone its own way', () => {
  const PREFIX = '--prefix=/a/';
  beforeEach(async () => {
    for (const [key, value] of Object.entries({ '/a/changed': 'new', '/a/new\x1b': '1', '/a/same': '1' })) {
      await source.data.put(key, value);
    }
    for (const [key, value] of Object.entries({ '/a/changed': 'old', '/a/gone': '1', '/a/same': '1', '/b': '1' })) {
      await target.data.put(key, value);
    }
  });

  test('--dry-run lists what would be done, exits 1 where a run would stop, and writes nothing', async () => {
    const revision = await currentRevision(target.data);
    expect(await migrate(source, target, PREFIX, '--dry-run')).toMatchObject({
      ...failure(/create 1, change 0 and delete 0 .* 1 that only the target has would stay.\n.*--overwrite/),
      stdout: "! /a/changed\n+ $'/a/new\\x1b'\n",
    });
    expect(await migrated(source, target, PREFIX, '--dry-run', '--overwrite', '--delete')).toMatchObject({
      actions: [
        { type: 'change', keyText: '/a/changed' },
        { type: 'delete', keyText: '/a/gone' },
        { type: 'create', keyText: '/a/new\x1b' },
      ],
      counts: { create: 1, change: 1, delete: 1, conflict: 0, same: 1, leave: 0 },
    });
    expect(await currentRevision(target.data)).toBe(revision);
  });

  test('--dry-run gives no totals for a list that its reader left', async () => {
    await source.data.fill('/a/many/', 20_000);
    const args = [join(BUNDLES, 'cdk-etcd.js'), 'migrate', '--from', source.url, '--to', target.url, '--dry-run'];
    const child = spawn(USER_NODE, [...args, '--overwrite'], { env: {} });
    child.stdout.destroy();

    const [printed, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);

    expect([code, printed]).toEqual([1, expect.stringContaining('there are no totals')]);
  });

  test('--delete leaves under the prefix exactly what the source has, and deletes nothing while a key conflicts', async () => {
    const before = await target.data.contents();
    expect(await migrate(source, target, PREFIX, '--delete')).toMatchObject(failure(/--overwrite/));
    expect(await target.data.contents()).toEqual(before);

    await target.data.fill('/a/many/', 3000);
    const result = await migrated(source, target, PREFIX, '--delete', '--overwrite');
    expect(result).toMatchObject({ keys: 3, written: 2, deleted: 3001, others: 0 });
    expect(await target.data.contents()).toEqual([...(await source.data.contents()), '/b=1@0']);
  });

  test('--delete is refused with an empty --prefix', async () => {
    const before = await target.data.contents();
    const result = await migrate(source, target, '--prefix', '', '--overwrite', '--delete');
    expect(result).toMatchObject(failure(/--prefix is empty/, 2));
    expect(await target.data.contents()).toEqual(before);
  });

  test("--delete is refused if the source has no such keys, or only a ledger's", async () => {
    const before = await target.data.contents();
    await source.data.put('/cdk-etcd-migrate/0123456789abcdef/holder', '');
    await source.data.put('/moved/cdk-etcd-migrate/0123456789abcdef/holder', '');
    await source.data.removeUnder('/a/');
    expect(await migrate(source, target, '--overwrite', '--delete')).toMatchObject(failure(/would delete all/));
    expect(await migrate(source, target, '--prefix=/b', '--delete')).toMatchObject(failure(/would delete all/));
    expect(await target.data.contents()).toEqual(before);
  });
});

test("a target's low limits are found, and a value past them is named", async () => {
  const small = await start({ flags: ['--max-txn-ops=7', '--max-request-bytes=20000'] });
  await source.data.fill('/a/', 50);
  await source.data.fill('/b/', 20, 'x'.repeat(9000));
  await migrated(source, small);
  expect(await small.data.contents()).toEqual(await source.data.contents());

  await source.data.put('/c', 'x'.repeat(30_000));
  expect(await migrate(source, small)).toMatchObject(
    failure(/"\/c", whose value has 30000 bytes.*--max-request-bytes/),
  );
});

test('following reports progress, resumes after a kill and a compaction, and ends verified on Ctrl-C', async () => {
  const file = join(source.directory, 'progress');
  const follow = () =>
    spawn(
      USER_NODE,
      [join(BUNDLES, 'cdk-etcd.js'), 'migrate', '--from', source.url, '--to', target.url, '--follow', '--json'],
      {
        env: { CDK_ETCD_PROGRESS: file, AWS_EC2_METADATA_DISABLED: 'true' },
        stdio: ['ignore', 'pipe', 'inherit'],
      },
    );
  const reached = (revision: number) =>
    until('the follower', async () => readFileSync(file, 'utf8').startsWith(`follow ${revision}/`), 20_000);
  await source.data.fill('/a/', 1000);
  await source.data.fill('/b/', 10);

  let child = follow();
  try {
    await reached(await currentRevision(source.data));
    const revision = await source.data.removeUnder('/a/');
    await reached(revision);
    expect(await readProgress(file)).toEqual({ phase: 'follow', done: revision, total: revision, detail: 'revisions' });
    expect(await target.data.contents('/a/')).toEqual([]);
    child.kill('SIGKILL');
    await once(child, 'close');

    await source.data.removeUnder('/b/00001');
    await source.data.put('/b/00002', 'changed');
    await source.data.compact();
    await target.data.put('theirs', 'kept');
    const { counts } = await migrated(source, target, '--dry-run');
    expect(counts).toEqual({ create: 1, change: 1, delete: 1, conflict: 0, same: 8, leave: 1 });
    child = follow();
    await reached(await currentRevision(source.data));
    await source.data.put('/last', 'word');
    child.kill('SIGINT');
    const [printed, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    expect({ code, ...JSON.parse(printed) }).toMatchObject({
      code: 0,
      resumed: true,
      written: 3,
      deleted: 1,
      others: 1,
    });
    expect(await target.data.contents()).toEqual([...(await source.data.contents()), 'theirs=kept@0']);
  } finally {
    child.kill('SIGKILL');
  }
});

test('a rerun after the source has lost its disk is refused, dry or not', async () => {
  const lost = await start();
  await lost.data.put('/a', '1');
  const args = [join(BUNDLES, 'cdk-etcd.js'), 'migrate', '--from', lost.url, '--to', target.url, '--follow'];
  const child = spawn(USER_NODE, args, { env: {}, stdio: 'ignore' });
  const closed = once(child, 'close');
  await until('the copy', async () => (await target.data.all('/a')).length > 0).finally(() => child.kill('SIGTERM'));
  await closed;
  await lost.kill();
  rmSync(lost.dataDirectory, { recursive: true });
  await lost.resume();

  const refusal = failure(/not the source that it copied: it is at revision 1, .* \/cdk-etcd-migrate\/\w{16}\/ on/);
  const reruns = await Promise.all([migrate(lost, target), migrate(lost, target, '--dry-run', '--delete')]);
  expect(reruns).toMatchObject([refusal, refusal]);
  expect(await target.data.contents('/a')).toEqual(['/a=1@0']);
});

test('each side has its own TLS and login, and a refused login or certificate is the reason given', async () => {
  const locked = await start({ tls: true });
  await locked.data.put('/app/a', '1');
  const setup = ['user add root:r', 'user grant-role root root', 'role add reader', 'user add reader:secret'];
  const grants = ['role grant-permission reader --prefix read /app/', 'user grant-role reader reader', 'auth enable'];
  for (const command of [...setup, ...grants]) await locked.etcdctl(...command.split(' '));
  const tls = (side: string) =>
    ['cacert', 'cert', 'key'].flatMap((name) => [`--${side}-${name}`, locked.env[`ETCDCTL_${name.toUpperCase()}`]!]);
  const from = [...tls('from'), '--from-user'];

  expect(await migrate(locked, target)).toMatchObject(failure(/Cannot reach the source.*certificate/));
  expect(await migrate(locked, target, ...from, 'reader:wrong')).toMatchObject(
    failure(/source: the login was refused/),
  );
  expect(await migrate(locked, target, ...from, 'reader:secret')).toMatchObject(failure(/source.*permission denied/));
  expect(await target.data.contents()).toEqual([]);
  expect(await migrated(locked, target, ...from, 'reader:secret', '--prefix', '/app/')).toMatchObject({ keys: 1 });
  const asReader = await migrate(source, locked, ...tls('to'), '--to-user', 'reader:secret', '--prefix', '/app/');
  expect(asReader).toMatchObject(failure(/target's user must be able to read and write/));
  const dry = await migrate(source, locked, ...tls('to'), '--to-user=reader:secret', '--prefix=/app/', '--dry-run');
  expect(dry).toMatchObject(failure(/target's user must be able to read and write .*--state-prefix/));
});

test('a dead endpoint is passed over, and a dead source, one cluster twice and wrong usage are refused', async () => {
  const dead = `http://${source.address}:1`;
  const run = (from: string, to: string, ...args: string[]) =>
    cdkEtcd({}, 'migrate', '--from', from, '--to', to, ...args);
  expect(await run(`${dead}, ${source.address}/`, target.url)).toMatchObject({ code: 0 });
  expect(await run(dead, target.url)).toMatchObject(failure(/Cannot reach the source: .*ECONNREFUSED/));
  const revision = await currentRevision(source.data);
  expect(await run(source.url, source.address)).toMatchObject(failure(/the same cluster/));
  expect(await run(source.url, source.address, '--dry-run')).toMatchObject(failure(/the same cluster/));
  expect(await run(source.url, source.address, '--v2')).toMatchObject(failure(/the same cluster/));
  expect(await currentRevision(source.data)).toBe(revision);
  expect(await run('ftp://x', target.url)).toMatchObject(failure(/--from: 'ftp:\/\/x' is not an endpoint/, 2));
  expect(await run(source.url, target.url, '--v2', '--follow')).toMatchObject(failure(/cannot be used with/, 2));
  expect(await run(source.url, target.url, '--v2', '--v2-hidden', '/a')).toMatchObject(failure(/start with _/, 2));
});

test('two etcds that have one cluster id and one revision by chance are told apart, and an alarm is explained', async () => {
  const peer = 'http://localhost:2380';
  const flags = [`--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`];
  const [one, other] = await Promise.all([start({ flags }), start({ flags })]);
  await Promise.all([one.data.put('one', ''), other.data.put('other', '')]);
  expect(await one.data.id()).toBe(await other.data.id());

  const fence = new Fence(other.data, 'test');
  await fence.raise();
  // A fenced target refuses even a lease, so this shows that a dry run asks for none.
  expect(await migrated(one, other, '--dry-run')).toMatchObject({ notes: [expect.stringContaining('one cluster id')] });
  expect(await migrate(one, other)).toMatchObject(failure(/The target has a CORRUPT alarm.*alarm disarm/));
  await fence.lift();
  const full = { memberId: '1', alarm: ALARM_KINDS.indexOf('NOSPACE') };
  await other.data.call(METHODS.alarm, { ...full, action: ALARM_ACTIONS.raise });
  expect(await migrate(one, other)).toMatchObject(failure(/The target is full/));
  await other.data.call(METHODS.alarm, { ...full, action: ALARM_ACTIONS.disarm });

  expect(await migrated(one, other)).toMatchObject({ written: 1, others: 1 });
  expect(await listLeases(other.data)).toEqual([]);
});

test('a --cacert that holds only the intermediate is enough, as it is for etcdctl', async () => {
  const intermediate = opensslCertificate('intermediate', { parent: opensslCertificate('root') });
  const etcd = await start({ tls: true, authority: intermediate, flags: ['--enable-v2'] });
  await etcd.etcdctl('put', 'key', 'value');
  const tls = ['cacert', 'cert', 'key'].flatMap((name) => [
    `--from-${name}`,
    etcd.env[`ETCDCTL_${name.toUpperCase()}`]!,
  ]);

  expect(await migrated(etcd, target, ...tls)).toMatchObject({ written: 1 });
  expect(await migrated(etcd, target, ...tls, '--v2')).toMatchObject({ written: 0 });
  const saved = await cdkEtcd(etcd.env, 'snapshot', 'save', '--to', join(etcd.directory, 'b'), '--no-encryption');
  expect(saved).toMatchObject({ code: 0 });
});

describe.each(['3.1.12', 'default'] as const)('from etcd %s', (version) => {
  let old: Etcd;
  beforeAll(async () => (old = version === 'default' ? source : await start({ build: await ensureOldEtcd(version) })));

  test('v3 keys and leases arrive', async () => {
    await old.data.fill('/v3/', 500);
    await grantLease(old.data, '77', 600);
    await old.data.put('/v3/leased', 'a', '77');
    await migrated(old, target);
    expect(await target.data.contents()).toEqual(await old.data.contents());
  });

  test('a v2 tree arrives whole, and what cannot is named', async () => {
    const set = async (path: string, fields: Record<string, string>) => {
      const response = await fetch(`${old.url}/v2/keys${path}`, { method: 'PUT', body: new URLSearchParams(fields) });
      expect(response.status).toBe(201);
    };
    await set('/app/deep/er/key', { value: 'a&b=c\n' });
    await set('/app/ключ/日本 %3F', { value: 'größe 🙂' });
    await set('/app/blank', { value: '' });
    await set('/app/timed', { value: 't', ttl: '300' });
    await set('/app/folder', { dir: 'true', ttl: '100' });
    await set('/app/folder/child', { value: 'c', ttl: '900' });
    await set('/app/empty', { dir: 'true' });
    await set('/app/_hidden/key', { value: 'h' });
    await set('/app/_unnamed', { value: 'u' });

    await migrated(old, target, '--v2', '--prefix', 'app/folder/child');
    const { notes, written } = await migrated(old, target, '--v2', '--v2-hidden', '/app/_hidden/');
    expect(written).toBe(5);
    expect(notes).toEqual([expect.stringContaining('start with _'), expect.stringContaining('"/app/empty"')]);
    const rows = (await target.data.all()).map(async ({ key, value, lease }) => {
      const seconds = (await leaseTime(target.data, lease))?.secondsLeft;
      return [key.toString(), value.toString(), seconds && Math.round(seconds / 50) * 50];
    });
    expect(await Promise.all(rows)).toEqual([
      ['/app/_hidden/key', 'h', undefined],
      ['/app/blank', '', undefined],
      ['/app/deep/er/key', 'a&b=c\n', undefined],
      ['/app/folder/child', 'c', 100],
      ['/app/timed', 't', 300],
      ['/app/ключ/日本 ?', 'größe 🙂', undefined],
    ]);
    expect(await migrate(old, target, '--v2', '--prefix', '/none')).toMatchObject(failure(/no v2 key \/none/));
  });
});

test('a source without the v2 API says so', async () => {
  expect(await migrate(target, source, '--v2')).toMatchObject(failure(/does not serve the v2 API/));
});

test('a terminal gets a bar', () => {
  expect(terminalLine({ phase: 'copy', done: 1, total: 4 })).toBe(
    'copy    [######------------------]  25%  1 of 4 keys',
  );
});
