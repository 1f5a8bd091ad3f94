import { join } from 'node:path';
import { exitReason } from '../../lib/etcd/exit-reason';
import { etcdEnvironment, etcdFlags } from '../../lib/etcd/flags';
import { ensureTools } from '../sandbox/tools';
import { run } from '../support/run';

function flags(version: string, acceptsClients = true) {
  const tls = { ca: '/nowhere/ca.pem', leaf: '/nowhere/leaf.pem' };
  const config = { version, settings: { quotaBytes: 2 ** 31 }, acceptsClients };
  return etcdFlags({
    name: 'a-0',
    address: '127.0.0.1',
    dataDirectory: '/nowhere',
    serverTls: tls,
    peerTls: tls,
    config,
  });
}

test.each(['3.4', '3.5', 'default'] as const)('the real etcd (%s) knows every flag', async (name) => {
  const { version, directory } = (await ensureTools()).etcd[name];
  const etcd = join(directory, 'etcd');
  expect(await run(etcd, ['--version', ...flags(version)])).toMatchObject({ code: 0 });

  const refused = await run(etcd, ['--version', '--no-such-flag']);
  expect(exitReason(refused.stdout + refused.stderr)).toBe('flag provided but not defined: -no-such-flag');
});

test('a forming cluster listens for agents only', () => {
  expect(flags('3.6.14', false)).toContain('--listen-client-urls=https://127.0.0.1:2378');
  expect(flags('3.6.14')).toContain('--listen-client-urls=https://127.0.0.1:2379,https://127.0.0.1:2378');
});

test('a plain start can never begin a new cluster', () => {
  expect(flags('3.6.14')).toContain('--initial-cluster-state=existing');
});

test('only 3.4 must be talked into running on arm64', () => {
  expect(etcdEnvironment('3.4.45', 'arm64')).toEqual({ ETCD_UNSUPPORTED_ARCH: 'arm64' });
  expect(etcdEnvironment('3.5.33', 'arm64')).toEqual({});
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
  ['Illegal instruction\n', 'Illegal instruction'],
  ['', 'no output'],
])('the reason for an exit is picked out of its output (%#)', (output, reason) => {
  expect(exitReason(output)).toBe(reason);
});
