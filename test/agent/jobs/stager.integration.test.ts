import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { create } from 'tar';
import { Database } from '../../../lib/etcd/database';
import { replaceBuckets } from '../../../lib/etcd/database/bolt-writer';
import { DATA_METHODS } from '../../../lib/etcd/grpc/data-protocol';
import { grantLease, leaseTime, listLeases, renewLeases } from '../../../lib/etcd/leases';
import { replayOnto } from '../../../lib/history/replay-onto';
import type { Moment } from '../../../lib/model/history/moment';
import { versionOf } from '../../../lib/model/history/roster';
import { headOf, ofKind } from '../../../lib/model/history/segments';
import { inGroups } from '../../../lib/replication/in-groups';
import { ChangeLog } from '../../../lib/snapshots/change-log';
import { until } from '../../sandbox';
import { ensureTools } from '../../sandbox/tools';
import { BACKUP_PREFIX, BackupAgent } from '../../support/backup-agent';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { LocalEtcd, type LocalEtcdOptions } from '../../support/local-etcd';
import { LONG_RUN } from '../../support/long-run';
import { withBuckets } from '../../support/s3-bucket';

const world = withBuckets();
const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

async function start(options: LocalEtcdOptions) {
  const etcd = await LocalEtcd.start({ flags: QUICK, tls: true, ...options });
  const data = new EtcdData(etcd);
  cleanUp.push(() => (data.close(), etcd.stop()));
  return { etcd, data };
}

/** One etcd, and the agent that backs it up. */
async function cluster(release: 'default' | '3.4' | '3.5' = 'default') {
  const build = (await ensureTools()).etcd[release];
  const { etcd, data } = await start({ build });
  const agent = new BackupAgent(world, { etcd, clusterId: await data.id() });
  cleanUp.push(() => agent.stop());
  const logged = async (key: string) => {
    const revision = await data.put(key, '');
    const head = async () => headOf(await new ChangeLog(world.bucket, BACKUP_PREFIX).all()) ?? 0;
    await until('the log', async () => (await head()) >= revision);
    return revision;
  };
  /** Just after auth is turned on or off, which etcd commits at once. */
  const accessLogged = () =>
    until('the access', async () => {
      const version = versionOf(Database.inDataDirectory(etcd.dataDirectory).read().access);
      const rosters = ofKind(await new ChangeLog(world.bucket, BACKUP_PREFIX).all(), 'roster');
      return rosters.some(({ accessVersion }) => accessVersion === version);
    });
  const restored = async (moment: Moment) => {
    const { dataDirectory } = await agent.stage(build, { source: { location: agent.location, moment } });
    return start({ build, dataDirectory });
  };
  const commands = async (...lines: string[]) => {
    for (const line of lines) await etcd.etcdctl(...line.split(' '));
  };
  return { build, etcd, data, agent, logged, accessLogged, restored, commands };
}

async function leasesOf(data: EtcdData): Promise<Record<string, number | undefined>> {
  const ids = (await listLeases(data))!;
  return Object.fromEntries(
    await Promise.all(ids.map(async (id) => [id, (await leaseTime(data, id))?.grantedSeconds])),
  );
}

const logsIn = (etcd: LocalEtcd, login: string) => {
  const [name, password] = login.split(':') as [string, string];
  const data = new EtcdData({ target: { ...etcd.target, login: { name, password } } });
  const tried = data.attempt((connection) => connection.metadata());
  return tried
    .then(
      () => true,
      (error) => !/authentication failed/.test(String(error.cause)),
    )
    .finally(() => data.close());
};

describe.each(['default', '3.4'] as const)('on etcd %s', (release) => {
  test('a moment has its own leases, with or without keys, and its own users, passwords and auth switch', async () => {
    const { data, agent, logged, accessLogged, restored, commands } = await cluster(release);
    await commands('user add root:pw', 'user grant-role root root', 'user add gone:pw', 'user add ann:old');
    await Promise.all([grantLease(data, '1', 600), grantLease(data, '2', 700), grantLease(data, '-3', 800)]);
    await data.put('held', '', '2');
    await agent.snapshot();
    agent.start();
    await logged('begun');

    await data.call(DATA_METHODS.revoke, { id: '1' });
    await grantLease(data, '4', 900);
    await commands('user del gone', 'user del ann', 'user add ann:new', 'auth enable');
    await accessLogged();
    const revision = await logged('secret');
    await logged('after the moment');
    await data.call(DATA_METHODS.revoke, { id: '2' });
    await commands('auth disable');
    await logged('last');

    const { etcd, data: copy } = await restored({ revision });

    expect(await leasesOf(copy)).toEqual({ 2: 700, '-3': 800, 4: 900 });
    expect(await copy.contents()).toEqual(['begun=@0', 'held=@2', 'secret=@0']);
    expect((await etcd.etcdctl('user', 'list')).split('\n')).toEqual(['ann', 'root']);
    expect([await logsIn(etcd, 'ann:new'), await logsIn(etcd, 'ann:old')]).toEqual([true, false]);
  });
});

const LOCKS = LONG_RUN ? 20_000 : 300;
/** A busy machine can keep the test from renewing it for some seconds. */
const HELD_SECONDS = LONG_RUN ? 20 : 8;

test(`no lease ends during a replay of ${LOCKS} locks, though it outlasts them`, async () => {
  const { build, data, agent, logged } = await cluster();
  await grantLease(data, '1', HELD_SECONDS);
  await data.put('from the snapshot', '', '1');
  const keepAlive = setInterval(() => void renewLeases(data, ['1']).catch(() => undefined), 200);
  cleanUp.push(() => clearInterval(keepAlive));
  await agent.snapshot();
  agent.start();
  const locks = Array.from({ length: LOCKS }, (_, index) => String(100 + index));
  await inGroups(locks, async (id) => {
    await grantLease(data, id, 5);
    await data.put(`lock/${id}`, '', id);
    await data.call(DATA_METHODS.revoke, { id });
  });
  await logged('released');
  const revision = await logged('last');
  expect(await listLeases(data)).toEqual(['1']);
  clearInterval(keepAlive);
  agent.stop();

  // The agent stalls once, for longer than the lease from the snapshot lasts.
  let hasStalled = false;
  const stall = (phase: string, done?: number) => {
    if (hasStalled || !phase.startsWith('replaying') || !done) return;
    hasStalled = true;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, HELD_SECONDS * 1000 + 1_500);
  };
  const { staged, dataDirectory } = await agent.stage(
    build,
    { source: { location: agent.location, moment: { revision } } },
    stall,
  );

  expect([staged.revision, hasStalled]).toEqual([revision, true]);
  expect(Database.inDataDirectory(dataDirectory).leases()).toEqual(new Map([['1', HELD_SECONDS]]));
}, 600_000);

async function savedByEtcdctl(etcd: LocalEtcd): Promise<string> {
  const file = join(etcd.directory, 'etcdctl.db');
  await etcd.etcdctl('snapshot', 'save', file);
  return file;
}

test("etcdctl's snapshot of a newer minor is refused, though it has no manifest", async () => {
  const { etcd, agent } = await cluster('3.5');
  await until(
    'etcd to note its version',
    () => Database.inDataDirectory(etcd.dataDirectory).clusterVersion() === '3.5.0',
  );
  const older = (await ensureTools()).etcd['3.4'];

  await expect(agent.stage(older, { source: { location: await savedByEtcdctl(etcd) } })).rejects.toThrow(
    `etcd ${older.version} must not run on a snapshot from 3.5.0`,
  );
});

test("a tar of a member's directory in S3 is staged, with notes of what it may lack", async () => {
  const { build, etcd, data, agent } = await cluster();
  const revision = await data.put('kept', '');
  await until(
    'the commit',
    () => new Database(join(etcd.dataDirectory, 'member/snap/db')).reach().revision === revision,
  );
  await world.bucket.upload(
    'old/etcd.tgz',
    Readable.from(create({ cwd: etcd.dataDirectory, gzip: { level: 1 } }, ['member'])),
  );

  const { staged } = await agent.stage(build, { source: { location: world.bucket.url('old/etcd.tgz') } });

  const notes = [expect.stringContaining('has no digest'), expect.stringContaining('may hold later writes')];
  expect(staged).toMatchObject({ revision, notes });
});

test('a snapshot that the offline tool takes, and etcd does not start on, is never staged', async () => {
  const { build, etcd, agent } = await cluster();
  const file = await savedByEtcdctl(etcd);
  await replaceBuckets(file, { lease: [{ key: Buffer.alloc(8), value: Buffer.of(0xff) }] });
  appendFileSync(file, createHash('sha256').update(readFileSync(file)).digest());

  await expect(agent.stage(build, { source: { location: file } })).rejects.toThrow('etcd does not start on it');

  expect(existsSync(agent.node.volume.stagingDirectory)).toBe(false);
});

test("a log with a hole, or from another history than the snapshot's, is refused", async () => {
  const { etcd, data } = await cluster();
  const last = await data.put('key', '');
  const replay = async (revision: number, version: string, isDelete = false, key = 'key') => {
    const kv = { key: Buffer.from(key), value: Buffer.of(), lease: '0', version, createRevision: String(last) };
    const changes = [{ isDelete, kv: { ...kv, modRevision: String(revision) } }];
    const log = { changes: Readable.from([[{ revision, atMs: 0, changes, leases: [] }]]) };
    return replayOnto(await savedByEtcdctl(etcd), log, { signal: new AbortController().signal });
  };

  expect(await replay(last + 1, '2')).toMatchObject({ revision: last + 1 });
  await expect(replay(last + 2, '2')).rejects.toThrow(`lack revision ${last + 1}`);
  await expect(replay(last + 1, '3')).rejects.toThrow('does not fit "key"');
  await expect(replay(last + 1, '0', true, 'other')).rejects.toThrow('does not fit "other"');
});

test('a replay that is withdrawn stops, and leaves nothing', async () => {
  const { build, agent, logged } = await cluster();
  await agent.snapshot();
  agent.start();
  for (const key of ['a', 'b', 'c']) await logged(key);
  const [withdrawing, reached] = [new AbortController(), [] as number[]];
  const say = (phase: string, done?: number) => {
    if (!phase.startsWith('replaying') || !done) return;
    reached.push(done);
    withdrawing.abort(new Error('withdrawn'));
  };

  const source = { location: agent.location, moment: { at: 'latest' } };
  await expect(agent.stage(build, { source }, say, withdrawing.signal)).rejects.toThrow('withdrawn');

  expect([reached, existsSync(agent.node.volume.stagingDirectory)]).toEqual([[2], false]);
});
