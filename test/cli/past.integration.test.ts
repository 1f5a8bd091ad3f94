// history, get, diff and usage, on the backups of an etcd that is gone.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { grantLease } from '../../lib/etcd/leases';
import { ofKind } from '../../lib/model/history/segments';
import { commandLine } from '../../lib/model/shell';
import { until } from '../sandbox/until';
import { QUICK } from '../support/etcd-data';
import { protobufObject } from '../support/kubernetes-values';
import { LocalEtcd } from '../support/local-etcd';
import { LoggedEtcd } from '../support/logged-etcd';
import { BUNDLES, cdkEtcd, printedBy, run, USER_NODE } from '../support/run';

const HOSTILE = Buffer.concat([Buffer.from('\x1b[2J\u009b\u202e\r'), Buffer.of(0, 0xff)]);
const POD = protobufObject('Pod', { name: 'api', namespace: 'payments', uid: 'u1' });

let logged: LoggedEtcd;
let temporary: string;
const at = {} as Record<'first' | 'second' | 'deleted' | 'last', number>;
let timeBetween: string;

async function recordHistory() {
  logged = await LoggedEtcd.start(await LocalEtcd.start({ flags: QUICK }));
  const { data, etcd } = logged;
  mkdirSync((temporary = join(etcd.directory, 'temporary')));
  await grantLease(data, '255', 600);
  await data.put('/config/leased', 'mine', '255');
  await data.put(Buffer.concat([Buffer.from('/odd/'), HOSTILE]), HOSTILE);
  await data.put('/odd/text\u009b', '\x1b]0;title\x07');
  await data.put('/odd/json', '{"a\u009b":"\u009b1"}');
  await data.put('/registry/pods/payments/api', POD);
  await data.put('/registry/example.com/widgets/payments/big', `{"filling":"${'x'.repeat(50_000)}"}`);
  at.first = await data.put('/config/app', '{"replicas":2,"labels":{"a/b":"old"},"gone":null}');
  await logged.untilShipped();
  const shippedAtMs = Date.now();
  // Times are good to a second.
  await until('a second to pass', () => Date.now() > shippedAtMs + 1_100);
  timeBetween = new Date().toISOString();
  await until('another', () => Date.now() > Date.parse(timeBetween) + 1_100);
  at.second = await data.put('/config/app', '{"labels":{"a/b":"new"},"replicas":2,"ports":[80]}');
  await data.put('/odd/json', '{"a\u009b":"\u009b2"}');
  await logged.untilShipped();
  at.deleted = await data.removeUnder('/config/');
  await logged.untilShipped();
  for (let count = 0; count < 20; count++) await data.put('/registry/leases/kube-system/lock', 'y'.repeat(1000));
  await logged.untilShipped();
  await logged.snapshot();
  at.last = await data.put('/config/new', 'two\nlines');
  await logged.untilShipped();
  await logged.stop();
  await etcd.kill();
}

beforeAll(async () => {
  // A stall of this machine has the shipper see a write late, and the commands then rightly hedge.
  await until('a history in which each write was seen at once', async () => {
    await logged?.etcd.stop();
    await recordHistory();
    const { events } = await json('history', '/', '--prefix');
    return events.every(({ wasSeenLate }: any) => !wasSeenLate);
  });
}, 120_000);
afterAll(() => logged.etcd.stop());

const env = () => ({ TMPDIR: temporary });
const cliOn = (source: string, command: string, ...args: string[]) =>
  cdkEtcd(env(), command, source, `--identity=${logged.keyFile}`, ...args);
const cli = (command: string, ...args: string[]) => cliOn(logged.location, command, ...args);
const text = async (command: string, ...args: string[]) => printedBy(await cli(command, ...args));
const json = async (command: string, ...args: string[]) => JSON.parse(await text(command, ...args, '--json'));
const wordsOf = (command: string, ...args: string[]) => [
  USER_NODE,
  join(BUNDLES, 'cdk-etcd.js'),
  command,
  logged.location,
  `--identity=${logged.keyFile}`,
  ...args,
];
const onTerminal = async (command: string, ...args: string[]) =>
  printedBy(
    await run('script', ['--quiet', '--return', '--command', commandLine(wordsOf(command, ...args)), '/dev/null'], {
      ...env(),
      NO_COLOR: '1',
    }),
  );

/** A copy of the backups, in which the segment with the deletion has met with something. */
async function spoiled(spoil: (path: string) => void): Promise<string> {
  const copy = mkdtempSync(join(logged.etcd.directory, 'copy-'));
  cpSync(logged.location, copy, { recursive: true });
  spoil(join(copy, ofKind(await logged.log.all(), 'changes').find(({ last }) => last === at.deleted)!.key));
  return copy;
}

describe('history', () => {
  test('lists each put and delete of a key, with its time and revision', async () => {
    const { stdout, stderr } = await cli('history', '/config/app');

    expect(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => line.replace(/^\d{4}-\S+Z {2}/, '')),
    ).toEqual([
      `${at.first}  PUT     /config/app  {"replicas":2,"labels":{"a/b":"old"},"gone":null}`,
      `${at.second}  PUT     /config/app  {"labels":{"a/b":"new"},"replicas":2,"ports":[80]}`,
      `${at.deleted}  DELETE  /config/app`,
    ]);
    expect(stderr).toMatch(new RegExp(`^Searched revisions 2 \\(.*\\) to ${at.last} \\(`));
  });

  test('keeps to a period', async () => {
    const revisionsOf = async (...period: string[]) =>
      (await json('history', '/config/app', ...period)).events.map(({ revision }: any) => revision);

    expect(await revisionsOf('--until', timeBetween)).toEqual([at.first]);
    expect(await revisionsOf('--since', timeBetween, '--until', 'latest')).toEqual([at.second, at.deleted]);
    expect(await revisionsOf('--since', '1 hour ago')).toHaveLength(3);
    expect(await revisionsOf('--until', '1h ago')).toEqual([]);
  });

  test('gives the fields of a put and of a deletion alike', async () => {
    const { events, missing } = await json('history', '/config/l', '--prefix');

    const key = { key: Buffer.from('/config/leased').toString('base64'), keyText: '/config/leased' };
    const when = {
      clusterId: expect.stringMatching(/^[0-9a-f]+$/),
      time: expect.stringMatching(/Z$/),
      wasSeenLate: false,
      object: null,
      ...key,
    };
    expect([events, missing]).toEqual([
      [
        {
          ...when,
          type: 'PUT',
          revision: 2,
          value: 'bWluZQ==',
          createRevision: 2,
          modRevision: 2,
          version: 1,
          lease: 'ff',
        },
        {
          ...when,
          type: 'DELETE',
          revision: at.deleted,
          value: null,
          createRevision: null,
          modRevision: null,
          version: null,
          lease: null,
        },
      ],
      [],
    ]);
  });

  test('of one file gives what it has not had compacted, with no times', async () => {
    const file = join(
      logged.location,
      readdirSync(logged.location)
        .filter((name) => name.endsWith('.age'))
        .sort()
        .at(-1)!,
    );

    expect(printedBy(await cliOn(file, 'history', '/config/leased'))).toBe(
      `-  2  PUT     /config/leased  mine\n-  ${at.deleted}  DELETE  /config/leased\n`,
    );
    expect(await cliOn(file, 'history', '/config/app', '--since', '1h ago')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('etcd keeps no times'),
    });
  });

  test('names what the log lacks, and does not exit with 0', async () => {
    const { code, stdout, stderr } = await cliOn(await spoiled(rmSync), 'history', '/config/app');

    expect([code, stdout.includes('DELETE')]).toEqual([1, false]);
    expect(stderr).toContain(`Revisions ${at.deleted} to ${at.deleted} are not in the change log`);
  });
});

describe('get', () => {
  test('reads a time, a revision and the latest write', async () => {
    expect(await text('get', '/config/', '--prefix', '--keys-only', '--at', timeBetween)).toBe(
      '/config/app\n/config/leased\n',
    );
    expect(await text('get', '/config/leased', '--revision', String(at.deleted - 1))).toBe('/config/leased\nmine\n');
    expect(await cli('get', '/config/', '--prefix')).toEqual({
      code: 0,
      stdout: '/config/new\ntwo\nlines\n',
      stderr: expect.stringContaining(`1 key at revision ${at.last} (20`),
    });
    expect(await json('get', '/config/app')).toEqual({
      kvs: [],
      count: 0,
      revision: at.last,
      time: expect.stringMatching(/Z$/),
    });
  });

  test("shows a Kubernetes object's kind and name, and pipes its very bytes", async () => {
    const [program, ...args] = wordsOf('get', '/registry/pods/payments/api', '--print-value-only');

    expect(await text('get', '/registry/pods/', '--prefix')).toBe(
      `/registry/pods/payments/api\n<v1 Pod payments/api, ${POD.length} B>\n`,
    );
    expect(execFileSync(program!, args, { stdio: ['ignore', 'pipe', 'ignore'] })).toEqual(POD);
  });

  test('keeps every byte in its JSON', async () => {
    const [{ key, keyText, value }] = (await json('get', '/odd/', '--prefix')).kvs;

    expect([Buffer.from(key, 'base64').subarray(5), keyText, Buffer.from(value, 'base64')]).toEqual([
      HOSTILE,
      null,
      HOSTILE,
    ]);
  });

  test('ends quietly when its reader leaves', async () => {
    const script = `set -o pipefail; ${commandLine(wordsOf('get', '', '--prefix'))} | head -c 1`;

    expect(await run('bash', ['-c', script])).toMatchObject({ code: 0, stdout: '/' });
  });

  test.each([
    [['--at', '10m'], 2, "and then ago: '10m ago'"],
    [['--at', '2026-03-01 14:05'], 2, 'Add a zone'],
    [['--at', '1d ago'], 1, 'there is no snapshot from before it'],
    [['--at', '1ms ago'], 1, 'nothing shows that no write followed'],
    [['--revision', '9999'], 1, 'the log does not go on from'],
  ])('refuses %j', async (args, code, message) => {
    expect(await cli('get', '/config/app', ...args)).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  test('refuses a time that the log has lost, and takes a revision from the snapshot after it', async () => {
    const [copy, time] = [await spoiled(rmSync), (await json('history', '/config/app')).events.at(-1).time];

    expect(await cliOn(copy, 'get', '/config/app', '--at', time)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('Cannot read'),
    });
    expect(await cliOn(copy, 'get', '/config/app', `--revision=${at.deleted}`)).toMatchObject({ code: 0, stdout: '' });
  });

  test('refuses a damaged segment, and names the key that it lacks', async () => {
    const copy = await spoiled((path) => writeFileSync(path, readFileSync(path).subarray(0, -1)));

    expect(await cliOn(copy, 'get', '/config/app', `--revision=${at.deleted}`)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/\.log\.zst\.age: it is/),
    });
    expect(await cdkEtcd(env(), 'get', logged.location, '/config/app')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('It is encrypted to age1'),
    });
  });
});

describe('diff', () => {
  test('compares JSON as JSON', async () => {
    expect(await text('diff', '--from', timeBetween, '--to', String(at.second), '--prefix', '/config/')).toBe(
      '~ /config/app\n    .labels["a/b"]: "old" -> "new"\n    .gone: null -> (none)\n    .ports: (none) -> [80]\n',
    );
  });

  test('goes to the latest write, for several prefixes', async () => {
    const { stdout, stderr } = await cli('diff', `--from=${at.second}`, '--prefix=/config/l', '--prefix=/config/n');

    expect(stdout).toBe("- /config/leased  mine\n+ /config/new  $'two\\nlines'\n");
    expect(stderr.replace(/ \(.*?\)/g, '')).toBe(
      `From revision ${at.second} to revision ${at.last}: 1 created, 0 changed, 1 deleted.\n`,
    );
  });
});

describe('usage', () => {
  test('counts each resource, with its old revisions and its writes', async () => {
    const { prefixes, largestKeys, revision, since } = await json('usage');
    const rowOf = (prefix: string) => prefixes.find(({ keyText }: any) => keyText === prefix);
    const lockBytes = '/registry/leases/kube-system/lock'.length + 1000;

    expect([revision, prefixes[0].keyText, largestKeys[0].keyText]).toEqual([
      at.last,
      '/registry/example.com/widgets/',
      '/registry/example.com/widgets/payments/big',
    ]);
    expect(rowOf('/registry/leases/')).toMatchObject({ keys: 1, liveBytes: lockBytes, oldBytes: 19 * lockBytes });
    expect(rowOf('/config/')).toMatchObject({ keys: 1, liveBytes: '/config/newtwo\nlines'.length });
    expect(rowOf('/registry/leases/').writesPerSecond / rowOf('/registry/pods/').writesPerSecond).toBeCloseTo(20);
    expect(Date.parse(since)).toBeLessThan(Date.parse(timeBetween));
  });

  test('draws bars only on a terminal', async () => {
    const args = ['--depth', '3', '--quota', '1 MiB'];

    expect(await onTerminal('usage', ...args)).toMatch(
      /\/registry\/example.com\/widgets\/payments\/ +1 +50 kB +0 B .* \[#+-+\]/,
    );
    expect(await text('usage', ...args)).toMatch(/^Database +\d+ kB of 1.0 MB \(\d+% of the quota\)\n[^#]*$/);
  });
});

test.each([
  ['get', '/odd/', '--prefix'],
  ['get', '/odd/', '--prefix', '--print-value-only'],
  ['get', '/odd/', '--prefix', '--json'],
  ['history', '/odd/', '--prefix'],
  ['diff', '--from=2'],
  ['diff', '--from=6', '--json'],
  ['usage', '--depth=9'],
])('no control character reaches a terminal from %s %s %s', async (command, ...args) => {
  const ownLines = /\r\n|\r\x1b\[K/g; // eslint-disable-line no-control-regex
  const printed = await onTerminal(command, ...args);

  expect(printed).toMatch(/\\x1b|\\u009b/);
  expect(printed.replace(ownLines, '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});

test('no plain data has been left on disk', () => {
  expect(readdirSync(temporary)).toEqual([]);
});
