import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createAuthority, issueLeaf } from '../../lib/etcd/certificates';
import type { Finding } from '../../lib/model/diagnosis';
import { isLoopback } from '../../lib/model/examination';
import { Fence } from '../../lib/etcd/fence';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureOldEtcd, ensureTools } from '../sandbox/tools';
import { until } from '../sandbox/until';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd, type LocalEtcdOptions } from '../support/local-etcd';
import { cdkEtcd, run } from '../support/run';

const cleanUps: (() => Promise<unknown>)[] = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

async function start(options?: LocalEtcdOptions) {
  const etcd = await LocalEtcd.start(options);
  cleanUps.push(() => etcd.stop());
  return etcd;
}

async function doctor(env: Record<string, string>, ...args: string[]) {
  const { code, stdout, stderr } = await cdkEtcd(env, 'doctor', '--json', ...args);
  expect(stderr).toBe('');
  const report = JSON.parse(stdout) as { findings: Finding[]; unchecked: string[] };
  expect(code).toBe(report.findings.length > 0 ? 1 : 0);
  return { ...report, ids: report.findings.map(({ id }) => id).sort() };
}

test('a sound member has no findings, until a learner sticks or auth shuts the door', async () => {
  const etcd = await start();
  expect(await doctor(etcd.env)).toMatchObject({ ids: [], unchecked: [] });
  await etcd.etcdctl('member', 'add', 'late', '--learner', `--peer-urls=http://${etcd.address}:2390`);
  expect((await cdkEtcd(etcd.env, 'doctor')).stdout).toMatch(/stuck-learner: .*\n.*never started.*\n +Fix: /);
  await etcd.etcdctl('user', 'add', 'root:secret');
  await etcd.etcdctl('auth', 'enable');
  const shutOut = await cdkEtcd(etcd.env, 'doctor');
  expect(shutOut.stdout + shutOut.stderr).toContain('Give --user');
  expect(await doctor(etcd.env, '--user=root:secret')).toMatchObject({ ids: ['stuck-learner'], unchecked: [] });
});

test('it ends though a machine never answers', async () => {
  // Linux ignores a connection to a port whose backlog is full, as a machine that is gone does.
  const listen = `const server = net.createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
    fs.writeSync(1, String(server.address().port));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600_000);
  })`;
  const deaf = spawn(process.execPath, ['-e', listen]);
  cleanUps.push(async () => deaf.kill());
  const port = Number(await once(deaf.stdout, 'data'));
  const backlog = [connect(port, '127.0.0.1'), connect(port, '127.0.0.1')];
  await Promise.all(backlog.map((socket) => once(socket, 'connect')));
  for (const socket of backlog) socket.destroy();

  const { code, stdout, stderr } = await cdkEtcd({}, 'doctor', `--endpoints=http://127.0.0.1:${port}`);

  expect({ code, said: stdout + stderr }).toEqual({ code: 1, said: expect.stringContaining('no answer within 5 s') });
}, 60_000);

test('etcd 3.1, advertising localhost', async () => {
  const flags = ['--advertise-client-urls=http://localhost:2379'];
  const etcd = await start({ build: await ensureOldEtcd('3.1.12'), flags });
  expect((await doctor(etcd.env)).ids).toEqual(['bad-version', 'loopback-only']);
});

test('a certificate that expires tomorrow, and then one for localhost alone', async () => {
  const etcd = await start({ tls: true });
  expect(await doctor(etcd.env)).toMatchObject({ ids: ['certificate-expiring'], unchecked: [] });
  const authority = await createAuthority('other CA');
  const leaf = await issueLeaf(authority, { commonName: 'root', names: ['localhost'], days: 365 });
  for (const [name, pem] of Object.entries({ ca: authority.cert, ...leaf })) {
    writeFileSync(join(etcd.directory, `${name}.pem`), pem);
  }
  expect((await doctor(etcd.env)).ids).toEqual(['certificate-lacks-address', 'refused']);
});

test.each(['3.4', 'default'] as const)(
  'a certificate that etcd %s refuses is told from a dead member',
  async (build) => {
    const etcd = await start({ tls: true, build: (await ensureTools()).etcd[build] });
    const stranger = await issueLeaf(await createAuthority('other CA'), { commonName: 'root', names: [], days: 365 });
    const file = join(etcd.directory, 'stranger.pem');
    writeFileSync(file, stranger.cert + stranger.key);
    const env = { ...etcd.env, ETCDCTL_CERT: file, ETCDCTL_KEY: file };

    const { ids, findings } = await doctor(env);

    expect(ids).toContain('refused');
    expect(findings.map(({ fix }) => fix).join()).not.toContain('remove');
    await etcd.kill();
    expect((await doctor(env)).ids).toEqual(['unreachable']);
  },
);

test('a full database, and an endpoint of another cluster', async () => {
  const [etcd, other] = await Promise.all([start({ flags: ['--quota-backend-bytes=16384'] }), start()]);
  await expect(etcd.etcdctl('put', 'a', 'b')).rejects.toThrow(/space exceeded/);
  const { ids } = await doctor({}, '--endpoints', `${etcd.url},${other.url}`);
  expect(ids).toEqual(['alarm-nospace', 'foreign-endpoint', 'quota-use']);
});

test('a fence is not taken for corruption', async () => {
  const etcd = await start();
  const data = new EtcdData(etcd);
  await new Fence(data, 'cutover').raise().finally(() => data.close());
  expect((await doctor(etcd.env)).ids).toEqual(['fenced']);
});

test('from one endpoint it finds the other member, with another version and other data, and then its loss', async () => {
  const { etcd: builds } = await ensureTools();
  const source = await start({ build: builds['3.4'] });
  const network = `127.${randomInt(1, 255)}.${randomInt(0, 256)}`;
  const url = (index: number, port: number) => `http://${network}.${index + 2}:${port}`;
  const members: ProcessGroup[] = [];
  for (const [index, build] of [builds['3.4'], builds['3.5']].entries()) {
    const origin = index === 0 ? source : await start({ build: builds['3.4'] });
    const snapshot = join(origin.directory, 'snapshot');
    const identity = [
      `--name=m${index}`,
      `--data-dir=${snapshot}.data`,
      `--initial-advertise-peer-urls=${url(index, 2380)}`,
    ];
    await origin.etcdctl('put', 'key', `value ${index}`);
    await origin.etcdctl('snapshot', 'save', snapshot);
    await origin.etcdctl(
      'snapshot',
      'restore',
      snapshot,
      ...identity,
      `--initial-cluster=m0=${url(0, 2380)},m1=${url(1, 2380)}`,
    );
    const urls = [`--listen-peer-urls=${url(index, 2380)}`, `--listen-client-urls=${url(index, 2379)}`];
    const args = [...identity, ...urls, `--advertise-client-urls=${url(index, 2379)}`];
    const member = new ProcessGroup(join(build.directory, 'etcd'), args, { env: {}, stdio: 'ignore' });
    cleanUps.unshift(() => member.kill());
    members.push(member);
  }
  const health = ['endpoint', 'health', `--endpoints=${url(0, 2379)},${url(1, 2379)}`];
  await until('quorum', async () => (await run(join(source.build.directory, 'etcdctl'), health)).code === 0);

  const env = { ETCDCTL_ENDPOINTS: url(0, 2379) };
  expect((await doctor(env)).ids).toEqual(['diverged', 'mixed-versions']);
  await members[1]!.kill();
  expect((await doctor(env)).ids).toEqual(['no-quorum', 'unreachable']);
});

test.each([
  ['https://localhost:2379', 'http://127.0.0.2:2379', true],
  ['https://127.0.0.1:2379', 'http://127.0.0.1:2379', true],
  ['https://[::1]:2379', 'http://192.0.2.1:2379', true],
  ['https://127.0.1.1:2379', 'http://192.0.2.1:2379', true],
  ['https://127.0.0.3:2379', 'http://127.0.0.2:2379', false],
  ['https://192.0.2.2:2379', 'http://127.0.0.1:2379', false],
])('%s, seen from %s, is loopback: %s', (url, endpoint, expected) => {
  expect(isLoopback(url, [endpoint])).toBe(expected);
});
