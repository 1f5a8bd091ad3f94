import { join } from 'node:path';
import semver from 'semver';
import { exitReason } from '../../../lib/etcd/programs/exit-reason';
import { etcdEnvironment, etcdFlags } from '../../../lib/etcd/programs/flags';
import { flagsFor, whyFlagsRefused } from '../../../lib/model/flags/extra-flags';
import { ETCD_SETTINGS, settingNamed, whyReserved } from '../../../lib/model/flags/flag-table';
import type { EtcdConfig } from '../../../lib/model/machine/volume-note';
import { Settings } from '../../../lib/model/state/spec';
import { ensureTools } from '../../sandbox/tools';
import { LocalEtcd } from '../../support/local-etcd';
import { run } from '../../support/run';

function flags(version: string, acceptsClients = true, more: Partial<EtcdConfig> = {}) {
  const tls = { ca: '/nowhere/ca.pem', leaf: '/nowhere/leaf.pem' };
  const config = { version, settings: { quotaBytes: 2 ** 31 }, acceptsClients, ...more };
  return etcdFlags({
    name: 'a-0',
    address: '127.0.0.1',
    dataDirectory: '/nowhere',
    serverTls: tls,
    peerTls: tls,
    config,
  });
}

// As CloudFormation hands them over.
const settings = Settings.parse({
  quotaBytes: '2147483648',
  heartbeatMs: '50',
  electionMs: '500',
  extraFlags: {
    'experimental-initial-corrupt-check': 'true',
    'snapshot-count': '5000',
    'watch-progress-notify-interval': '7s',
  },
});

test.each(['3.4', '3.5', 'default'] as const)('the real etcd (%s) knows every flag', async (name) => {
  const { version, directory } = (await ensureTools()).etcd[name];
  const etcd = join(directory, 'etcd');
  expect(await run(etcd, ['--version', ...flags(version, true, { settings, forcesRaftSnapshot: true })])).toMatchObject(
    { code: 0 },
  );

  const refused = await run(etcd, ['--version', '--no-such-flag']);
  expect(exitReason(refused.stdout + refused.stderr)).toBe('flag provided but not defined: -no-such-flag');
});

test.each(['3.4', '3.5', 'default'] as const)('the table of flags matches the real etcd (%s)', async (name) => {
  const { version, directory } = (await ensureTools()).etcd[name];
  const etcd = (...args: string[]) => run(join(directory, 'etcd'), args);
  const help = await etcd('--help');
  const listed = [...(help.stdout + help.stderr).matchAll(/^ +--([a-z0-9-]+)/gm)].map((match) => match[1]!);
  expect(listed.length).toBeGreaterThan(70);
  expect(listed.filter((flag) => !settingNamed(flag) && !whyReserved(flag) && flag !== 'feature-gates')).toEqual([]);

  // Some flags are missing from the help, so etcd is asked about each. It also checks the type of the value.
  const samples = { boolean: 'true', integer: '7', duration: '1m30s', text: 'http://127.0.0.1:1' };
  const sample = (flag: string) => (flag === 'v2-deprecation' ? 'write-only' : samples[settingNamed(flag)!.type]);
  const spellings = ETCD_SETTINGS.flatMap((setting) => setting.spellings).filter(({ isGate }) => !isGate);
  const known = spellings.filter(({ releases }) => semver.satisfies(version, releases));
  const accepted = await etcd('--version', ...known.map(({ name }) => `--${name}=${sample(name)}`));
  expect(accepted).toMatchObject({ code: 0 });
  for (const { name } of spellings.filter((spelling) => !known.includes(spelling))) {
    expect((await etcd('--version', `--${name}`)).stderr).toContain(`flag provided but not defined: -${name}\n`);
  }
});

test.each(['3.4', '3.5'] as const)('the real etcd (%s) serves with flags that were written for 3.7', async (name) => {
  const build = (await ensureTools()).etcd[name];
  const extra = { 'feature-gates': 'InitialCorruptCheck=true', 'corrupt-check-time': '1h', 'max-txn-ops': '512' };
  const args = Object.entries(flagsFor(extra, build.version)).map(([flag, value]) => `--${flag}=${value}`);
  const etcd = await LocalEtcd.start({ build, flags: args });
  try {
    expect(await etcd.etcdctl('put', 'a', 'b')).toBe('OK');
  } finally {
    await etcd.stop();
  }
});

test.each([
  ['3.4.24', '--experimental-initial-corrupt-check=true', '--experimental-watch-progress-notify-interval=7s'],
  ['3.5.33', '--experimental-initial-corrupt-check=true', '--experimental-watch-progress-notify-interval=7s'],
  ['3.6.14', '--feature-gates=InitialCorruptCheck=true', '--watch-progress-notify-interval=7s'],
  ['3.7.1', '--feature-gates=InitialCorruptCheck=true', '--watch-progress-notify-interval=7s'],
])('%s gets the settings in its own spelling', (version, ...renamed) => {
  const added = flags(version, true, { settings }).filter((flag) => !flags(version).includes(flag));
  const timings = ['--heartbeat-interval=50', '--election-timeout=500'];
  expect(added.sort()).toEqual([...renamed, ...timings, '--snapshot-count=5000'].sort());
});

test("a forced raft snapshot overrides the user's count", () => {
  const forced = flags('3.6.14', true, { settings, forcesRaftSnapshot: true });
  expect(forced.filter((flag) => flag.startsWith('--snapshot-count'))).toEqual(['--snapshot-count=1']);
});

test('no flag that cdk-etcd sets, other than its two defaults, can be given as an extra one', () => {
  const own = flags('3.4.24', true, { settings: { ...settings, extraFlags: undefined } });
  const defaults = ['--experimental-watch-progress-notify-interval=5s', '--snapshot-count=10000'];
  expect(own).toEqual(expect.arrayContaining(defaults));
  for (const [, name] of own.filter((flag) => !defaults.includes(flag)).map((flag) => /^--([^=]+)/.exec(flag)!)) {
    expect(whyFlagsRefused({ [name!]: '1' }, [])).toContain('belongs to cdk-etcd');
  }
});

test('a forming cluster listens for agents only', () => {
  expect(flags('3.6.14', false)).toContain('--listen-client-urls=https://127.0.0.1:2378');
  expect(flags('3.6.14')).toContain('--listen-client-urls=https://127.0.0.1:2379,https://127.0.0.1:2378');
});

test('a plain start can never begin a new cluster', () => {
  expect(flags('3.6.14')).toContain('--initial-cluster-state=existing');
});

test('only 3.4 must be talked into running on arm64', () => {
  expect(etcdEnvironment('3.4.45', 'arm64')).toHaveProperty('ETCD_UNSUPPORTED_ARCH', 'arm64');
  expect(etcdEnvironment('3.5.33', 'arm64')).not.toHaveProperty('ETCD_UNSUPPORTED_ARCH');
});

test.each([
  [
    '{"level":"fatal","msg":"discovery failed","error":"bind: address in use"}\n{"level":"info","msg":"bye"}',
    'bind: address in use',
  ],
  [
    'panic: tocommit(108) is out of range\n\ngoroutine 1 [running]:\nmain.main()',
    'panic: tocommit(108) is out of range',
  ],
  ['{"level":"panic","msg":"failed to open","error":"invalid database"}\npanic: failed to open', 'invalid database'],
  ['Illegal instruction\n', 'Illegal instruction'],
  ['', 'no output'],
])('the reason for an exit is picked out of its output (%#)', (output, reason) => {
  expect(exitReason(output)).toBe(reason);
});
