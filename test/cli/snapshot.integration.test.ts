import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  constants,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { KMS } from '@aws-sdk/client-kms';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { progressLine } from '../../lib/cli/output/progress-bar';
import { until } from '../sandbox';
import { fakeSnapshot } from '../support/fake-snapshot';
import { LocalEtcd } from '../support/local-etcd';
import { startRecordingProxy } from '../support/recording-proxy';
import { BUNDLES, cdkEtcd, run, USER_NODE } from '../support/run';
import { withBuckets } from '../support/s3-bucket';

jest.setTimeout(120_000);

const world = withBuckets();
let etcd: LocalEtcd;
let home: string;
let identity: string;
let recipient: string;
const at = (...path: string[]) => join(home, ...path);

/** With no etcd on the PATH. */
const cli = (...args: string[]) =>
  cdkEtcd({ ...world.sandbox.env, ...etcd.env, PATH: home, TMPDIR: at('tmp') }, 'snapshot', ...args);

async function json(...args: string[]) {
  const result = await cli(...args, '--json');
  if (result.code !== 0) throw new Error(result.stderr);
  return JSON.parse(result.stdout);
}

const save = (to: string, ...args: string[]) => json('save', '--to', to, '--age-recipient', recipient, ...args);

beforeAll(async () => {
  etcd = await LocalEtcd.start({ tls: true });
  for (const key of ['a', 'b', 'c']) await etcd.etcdctl('put', key, 'a-plain-value');
  identity = await generateIdentity();
  recipient = await identityToRecipient(identity);
});
afterAll(() => etcd.stop());
beforeEach(() => {
  home = mkdtempSync(join(world.sandbox.directory, 'home-'));
  mkdirSync(at('tmp'));
  writeFileSync(at('key'), identity);
});

test('saves to S3 past a dead endpoint, and verify restores it or says that it did not', async () => {
  const { KeyMetadata } = await new KMS(world.sandbox.clientConfig).createKey({});
  const location = world.bucket.url('etcd');
  const endpoints = `${etcd.address}:2399, ${etcd.url}/`;
  const saved = await save(location, '--endpoints', endpoints, '--kms-key', KeyMetadata!.KeyId!);
  expect(saved).toMatchObject({ revision: 4, endpoint: etcd.url, encryptedTo: [recipient, KeyMetadata!.Arn] });
  expect((await json('list', location)).snapshots).toMatchObject([{ location: saved.location, revision: 4 }]);

  expect(await json('verify', location, '--etcd-dir', etcd.build.directory)).toMatchObject({
    location: saved.location,
    restored: true,
    revision: 4,
    keys: 3,
  });
  expect(readdirSync(at('tmp'))).toEqual([]);
  expect((await cli('verify', saved.location)).stdout).toContain('Only its digest was checked');
});

test('prunes a directory, sparing pins and what is not ours', async () => {
  const saved = [
    await save(at('b'), '--pin', '--reason', 'audit'),
    await save(at('b')),
    await save(at('b')),
    await save(at('b')),
  ];
  const [pinned, old, held, newest] = saved.map(({ location }) => location);
  const killed = `${old.replace(/Z-\w+/, 'Z-killed')}.77.part`;
  for (const path of [killed, at('b', 'notes.txt')]) {
    writeFileSync(path, '');
    utimesSync(path, 0, 0);
  }
  await json('pin', held);
  const before = readdirSync(at('b'));

  const expected = { removed: [{ location: old }], leftovers: [killed] };
  expect(await json('prune', at('b'), '--keep', '1', '--dry-run')).toMatchObject(expected);
  expect(await cli('prune', at('b'), '--keep', '1')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/deletes 1 of the 4 snapshots.*add --yes/s),
  });
  expect(readdirSync(at('b'))).toEqual(before);
  expect(await json('prune', at('b'), '--keep', '1', '--yes')).toMatchObject(expected);
  expect(readdirSync(at('b'))).toHaveLength(before.length - 3);

  await json('unpin', held);
  await json('prune', at('b'), '--keep', '1', '--yes');
  expect((await json('list', at('b'))).snapshots).toMatchObject([
    { location: newest },
    { location: pinned, pinReason: 'audit' },
  ]);
});

test('an empty etcd on the same address is refused, and once accepted it is the newest but displaces nothing', async () => {
  const other = await LocalEtcd.start();
  try {
    await other.etcdctl('put', 'kept', 'yes');
    const good = await save(at('b'), '--endpoints', other.url);
    await other.kill();
    rmSync(join(other.directory, 'data'), { recursive: true });
    await other.resume();

    const refused = await cli('save', '--to', at('b'), '--no-encryption', '--endpoints', other.url);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/at revision 1, .* is at 2.*--rebuilt/) });
    expect(readdirSync(at('b'))).toHaveLength(2);

    const rebuilt = await save(at('b'), '--endpoints', other.url, '--rebuilt');
    expect((await json('prune', at('b'), '--keep', '1', '--yes')).kept).toMatchObject([
      { location: rebuilt.location, revision: 1 },
      { location: good.location, revision: 2 },
    ]);
  } finally {
    await other.stop();
  }
});

test('a bad newest snapshot is refused by name and cause, and the output is left as it was', async () => {
  const [good, bad] = [await save(at('b')), await save(at('b'))];
  const whole = readFileSync(bad.location);
  const flipped = Buffer.from(whole);
  flipped[whole.length - 40]! ^= 1;
  writeFileSync(at('out.db'), 'earlier');
  const cases: [Buffer, string, string][] = [
    [whole.subarray(0, 400), at('b'), `cut short.*name it: ${good.location} \\(revision 4, taken `],
    [whole.subarray(0, 60), bad.location, 'cut short'],
    [flipped, at('b'), 'damaged'],
    [Buffer.alloc(0), bad.location, 'empty'],
  ];
  for (const [bytes, source, cause] of cases) {
    writeFileSync(bad.location, bytes);
    const result = await cli('fetch', source, '--identity', at('key'), '--out', at('out.db'));
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(`Cannot read ${bad.location}: .*${cause}`) });
  }
  expect(readFileSync(at('out.db'), 'utf8')).toBe('earlier');
  expect(readdirSync(home).sort()).toEqual(['b', 'key', 'out.db', 'tmp']);
});

test("takes another tool's newest, and does not guess between two clusters", async () => {
  await etcd.etcdctl('snapshot', 'save', at('plain.db'));
  const add = (folder: string, bytes: Buffer) => {
    mkdirSync(at('kops', folder), { recursive: true });
    writeFileSync(at('kops', folder, 'etcd.backup.gz'), gzipSync(bytes));
    writeFileSync(at('kops', folder, '_etcd_backup.meta'), '{}');
  };
  add('main/2024-01-02T00:00:00Z-000001', readFileSync(at('plain.db')));
  add('main/2024-01-01T00:00:00Z-000042', fakeSnapshot());
  add('events/2024-01-03T00:00:00Z-000001', fakeSnapshot());

  await json('fetch', at('kops/main'), '--out', at('out.db'));
  expect(readFileSync(at('out.db')).equals(readFileSync(at('plain.db')))).toBe(true);
  expect((await cli('verify', at('kops'))).stderr).toContain(`Choose from: ${at('kops/events/')}, ${at('kops/main/')}`);
  expect(await cli('verify', at('kops/events'), '--etcd-dir', etcd.build.directory)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has a good digest, but'),
  });
});

test('a folder of dated files gives its newest, and one of unknown files names them', async () => {
  mkdirSync(at('dated'));
  mkdirSync(at('unknown'));
  await etcd.etcdctl('snapshot', 'save', at('dated', 'prod-2026-03-02T03:15:00Z.snap'));
  writeFileSync(at('dated', 'prod-2026-03-01T03:15:00Z.snap'), fakeSnapshot());
  writeFileSync(at('unknown', 'monday.bak'), fakeSnapshot());

  expect((await json('verify', at('dated'))).location).toContain('03-02T');
  expect((await cli('verify', at('unknown'))).stderr).toContain(`such as ${at('unknown', 'monday.bak')}`);
});

test('with an etcdctl that cannot restore, verify asks for etcdutl', async () => {
  symlinkSync(join(etcd.build.directory, 'etcd'), at('etcd'));
  writeFileSync(at('etcdctl'), '#!/bin/sh\necho "etcdctl version: 3.6.14"\n', { mode: 0o755 });
  await etcd.etcdctl('snapshot', 'save', at('plain.db'));

  expect(await cli('verify', at('plain.db'))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('with etcdutl'),
  });
});

test('an error names its cause, and with --json is one value on stdout', async () => {
  writeFileSync(at('wide'), Buffer.from(`\uFEFF${identity}`, 'utf16le'));
  const failures = [await cli('verify', home, '--identity', at('wide'), '--json'), await cli('verify', '--json')];

  expect(failures.map(({ code, stdout }) => [code, JSON.parse(stdout)])).toEqual([
    [1, { error: expect.stringContaining(`Save ${at('wide')} as UTF-8`) }],
    [2, { error: expect.stringMatching(/^missing required argument/) }],
  ]);
});

test('a listing that is cut off is named', async () => {
  const server = createServer((_, response) => {
    response.writeHead(200, { 'content-length': 1000 }).write('<ListBucketResult>', () => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { ...world.sandbox.env, AWS_ENDPOINT_URL: url, AWS_ENDPOINT_URL_S3: url };

  const { stderr } = await cdkEtcd(env, 'snapshot', 'list', 's3://bucket/etcd/').finally(() => server.close());

  expect(stderr).toMatch(/Cannot list s3:\/\/bucket\/etcd\/.*: aborted[^]*The connection was cut/);
});

test('calls to AWS go through a proxy unless NO_PROXY names their host, and those to etcd never do', async () => {
  const proxy = await startRecordingProxy();
  const through = (env: object, ...args: string[]) =>
    cdkEtcd({ ...world.sandbox.env, ...etcd.env, ...proxy.env, ...env }, 'snapshot', ...args);
  const secure = { AWS_ENDPOINT_URL: 'https://127.0.0.1:1', AWS_ENDPOINT_URL_S3: 'https://127.0.0.1:1' };
  try {
    const saved = await through(
      { no_proxy: new URL(world.sandbox.env.AWS_ENDPOINT_URL!).hostname },
      'save',
      '--to',
      world.bucket.url(''),
      '--no-encryption',
    );
    expect([saved.code, proxy.received]).toEqual([0, []]);

    expect(await through(secure, 'list', world.bucket.url(''))).toMatchObject({ code: 1 });
    expect(proxy.received).toContain('CONNECT 127.0.0.1:1 HTTP/1.1');
  } finally {
    proxy.close();
  }
});

test("a copy of a member's database opens once its structure is checked, and the user is told", async () => {
  const member = readFileSync(join(etcd.dataDirectory, 'member/snap/db'));
  writeFileSync(at('db'), member);
  // Every page but the two that describe the file.
  writeFileSync(at('ruined'), Buffer.from(member).fill(0, 8192));

  const { stdout, stderr } = await cli('verify', at('db'), '--etcd-dir', etcd.build.directory, '--json');

  expect(JSON.parse(stdout)).toMatchObject({ restored: true, keys: 3, revision: 4 });
  expect(stderr).toMatch(/has no digest.*may lack the member's last writes/s);
  expect((await cli('verify', at('db'))).stdout).toMatch(/has a sound structure.*Only its structure was checked/s);
  const got = await cdkEtcd({ ...world.sandbox.env, TMPDIR: at('tmp') }, 'get', at('db'), 'a');
  expect([got.stdout, got.stderr]).toEqual(['a-plain-value', stderr].map((text) => expect.stringContaining(text)));
  expect(await cli('verify', at('ruined'))).toMatchObject({ code: 1, stderr: expect.stringContaining('is damaged') });
});

test('Ctrl-C in the middle of a fetch leaves no file', async () => {
  await run('mkfifo', [at('slow')]);
  const pipe = await open(at('slow'), constants.O_RDWR);
  await pipe.write(fakeSnapshot(60_000).subarray(0, 30_000));
  const args = [join(BUNDLES, 'cdk-etcd.js'), 'snapshot', 'fetch', at('slow'), '--out', at('tmp', 'out.db')];
  const child = spawn(USER_NODE, args, { env: world.sandbox.env, stdio: 'ignore' });
  const exited = once(child, 'exit');
  await until('the draft', () => readdirSync(at('tmp')).length > 0);
  child.kill('SIGINT');
  await until('the draft to go', () => readdirSync(at('tmp')).length === 0).finally(() => pipe.close());
  expect(await exited).toEqual([130, null]);
  expect(readdirSync(at('tmp'))).toEqual([]);
});

test('opens a snapshot whose name has a series, and sees its pin', async () => {
  const fixture = join(__dirname, '../fixtures/snapshot-series-v1');
  expect((await json('list', fixture)).snapshots).toMatchObject([{ revision: 2, pinReason: 'fixture' }]);
  const key = join(dirname(fixture), 'snapshot-v1/identity.txt');
  await json('fetch', fixture, '--identity', key, '--out', at('out.db'));
  expect(readFileSync(at('out.db')).includes('kept-for-ever')).toBe(true);
});

test('wrong usage exits with 2, says why, and never prints a private key', async () => {
  const cases: [string[], string][] = [
    [['save', '--to', at('b')], 'or else --no-encryption'],
    [['save', '--to', at('b'), '--no-encryption', '--age-recipient', recipient], 'cannot be used with'],
    [['save', '--to', at('b'), '--age-recipient', identity], 'is a private key'],
    [['save', '--to', 's3:/bucket', '--no-encryption'], 'neither s3://bucket/path nor'],
    [['fetch', at('b'), '--out', at('o'), '--identity', identity], 'not the key itself'],
    [['save', 'Main', '--to', at('b')], 'but not both'],
    [['save', '--to', at('b'), '--no-encryption', '--user', 'root'], 'needs a password'],
    [['prune', at('b'), '--keep', '0'], '1 or more'],
    [['prune', at('b'), '--keep', '24h'], 'a count of snapshots'],
    [['verify', at('b'), '--etcd-dir', home], 'does not hold etcd'],
  ];
  for (const [args, reason] of cases) {
    const result = await cli(...args);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(reason) });
    expect(result.stderr).not.toContain(identity);
  }
  expect(readdirSync(home).sort()).toEqual(['key', 'tmp']);
});

test('the progress bar stops at its total, and without one shows what has passed', () => {
  expect(progressLine('Saving', 5e6, 2e7, 2)).toBe(
    'Saving  [######------------------]  25%  5.0 MB of 20.0 MB  2.5 MB/s',
  );
  expect(progressLine('Saving', 3e7, 2e7, 0)).toContain('#] 100%');
  expect(progressLine('Reading', 5e6, undefined, 0)).toBe('Reading  5.0 MB');
});
