import { join } from 'node:path';
import { readAuth } from '../../lib/etcd/auth';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, listLeases } from '../../lib/etcd/leases';
import { OfflineTool } from '../../lib/etcd/programs/offline';
import { changeStream } from '../../lib/replication/change-stream';
import { compareAuth, compareClusters, compareKeys, compareLeases } from '../../lib/replication/compare';
import { mirrorCompaction } from '../../lib/replication/copy/mirror-compaction';
import { LeaseKeeper } from '../../lib/replication/lease-keeper';
import { DivergedError, Replayer } from '../../lib/replication/replayer';
import type { Parameters } from '../sandbox/parameters';
import { ensureOldEtcd, ensureTools } from '../sandbox/tools';
import { until } from '../sandbox/until';
import { EtcdData, QUICK } from '../support/etcd-data';
import { startLocalCluster } from '../support/local-cluster';
import { LocalEtcd } from '../support/local-etcd';
import { run } from '../support/run';
import { changesOf, history, randomWorkload } from '../support/workload';

const SEED = 6;
const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

function connect(name: string, ...members: Pick<LocalEtcd, 'target'>[]): EtcdData {
  const data = Object.assign(new EtcdData(...members), { name });
  cleanUp.push(() => data.close());
  return data;
}

async function start(name: string, options: Parameters<typeof LocalEtcd.start>[0] = {}) {
  const etcd = await LocalEtcd.start({ flags: QUICK, ...options });
  cleanUp.push(() => etcd.stop());
  return { etcd, data: connect(name, etcd) };
}

/** Restores a member's snapshot, with no bump, and starts etcd on it. */
async function restoredCopy(url: string, directory: string) {
  const programs = (await ensureTools()).etcd.default.directory;
  const [file, dataDirectory] = [join(directory, 'snapshot.db'), join(directory, 'copy')];
  expect(await run(join(programs, 'etcdctl'), ['--endpoints', url, 'snapshot', 'save', file])).toMatchObject({
    code: 0,
  });
  const founder = { name: 'default', peerUrl: 'http://127.0.0.1:2380', token: 'copy' };
  await new OfflineTool(join(programs, 'etcdutl')).restore(file, dataDirectory, founder);
  return start('the copy', { dataDirectory, flags: [...QUICK, '--max-txn-ops=100000'] });
}

async function replayer(copy: EtcdData): Promise<Replayer> {
  const leases = new LeaseKeeper(copy);
  await leases.start();
  cleanUp.push(() => leases.stop());
  return Replayer.start(copy, leases);
}

test('source and copy agree at every revision, across restarts of the replayer and a change of leader', async () => {
  const cluster = await startLocalCluster();
  cleanUp.push(() => cluster.stop());
  const source = connect('the source', ...cluster.members);
  const writer = connect('the writer', ...cluster.members.slice(1));
  await grantLease(writer, '1', 600);
  await writer.put('/kept', 'from before the snapshot', '1');
  const { data: copy } = await restoredCopy(cluster.members[0]!.target.url, cluster.directory);
  const first = await currentRevision(copy);

  // Each life of the replayer ends with no warning, its calls still under way.
  let [lives, failure]: [number, unknown] = [0, undefined];
  const done = new AbortController();
  const following = (async () => {
    while (!done.signal.aborted) {
      const connection = connect('the copy', copy.targets.map((target) => ({ target }))[0]!);
      const leases = new LeaseKeeper(connection);
      await leases.start();
      const life = await Replayer.start(connection, leases);
      const after = life.revision;
      let isKilled = false;
      try {
        for await (const revisions of changeStream(source, { after, signal: done.signal })) {
          if (life.revision > after + 40) setImmediate(() => ((isKilled = true), connection.close()));
          await life.apply(revisions);
        }
      } catch (error) {
        if (!isKilled || error instanceof DivergedError) throw error;
      } finally {
        await leases.stop();
      }
      lives++;
    }
  })().catch((error) => (failure = error));
  cleanUp.push(() => (done.abort(), following));

  await randomWorkload(writer, SEED, (step) => step === 250 && cluster.members[0]!.group.kill());
  await grantLease(writer, '2', 700);
  await until('the leases to end', async () => (await listLeases(writer))!.length === 2);
  const last = await writer.put('/last', '');
  await until('the copy to catch up', async () => failure ?? (await currentRevision(copy)) >= last);
  done.abort();
  await following;
  expect(failure).toBeUndefined();
  expect(lives).toBeGreaterThan(2);

  const [theirs, ours] = await Promise.all([history(source, first, last), history(copy, first, last)]);
  expect(theirs.some(({ changes }) => changes.length === 1000)).toBe(true);
  expect(changesOf(ours)).toEqual(changesOf(theirs));
  for (let revision = first; revision < last; revision += 25) {
    expect(await compareKeys(source, copy, revision)).toBeUndefined();
  }
  expect(await compareLeases(source, copy)).toMatchObject({ kind: 'lease' });
  const keeper = new LeaseKeeper(copy);
  await keeper.learn();
  await keeper.reconcile(source);
  expect(await currentRevision(copy)).toBe(last);
  expect(await compareClusters(source, copy, last)).toBeUndefined();
}, 120_000);

test('from etcd 3.1: a gap, a limit and another writer each stop a replay with their reason', async () => {
  const [{ data: source }, { data: copy }] = await Promise.all([
    start('the source', { build: await ensureOldEtcd('3.1.12') }),
    start('the copy'),
  ]);
  await grantLease(source, '3', 600);
  await source.put('/leased', '', '3');
  await source.fill('/a/', 200);
  const revisions = await history(source, 1, await source.removeUnder('/a/'));

  const [replay, stale] = [await replayer(copy), await replayer(copy)];
  await expect(replay.apply(revisions.slice(1))).rejects.toThrow(/lack revision 2/);
  await replay.apply(revisions.slice(0, 3));
  // As after a lost answer: what is there already is not applied twice.
  await stale.apply(revisions.slice(0, 3));
  expect([stale.revision, await currentRevision(copy)]).toEqual([4, 4]);
  expect(await compareClusters(source, copy, 4)).toBeUndefined();
  await expect(replay.apply(revisions)).rejects.toThrow(/Revision 5, of 200 keys, needs a higher --max-txn-ops/);

  await copy.put('/stray', '');
  await expect(replay.checkUntouched()).rejects.toThrow(DivergedError);
  const one = { ...revisions[3]!, changes: revisions[3]!.changes.slice(0, 1) };
  await expect(replay.apply([one])).rejects.toThrow(/revision 5 became 6/);
});

test("a copy's leases outlive a clock that is set back", async () => {
  const { data: copy } = await start('the copy');
  await grantLease(copy, '1', 8);
  await replayer(copy);
  const realNow = Date.now;
  const clock = jest.spyOn(Date, 'now').mockImplementation(() => realNow() - 20 * 60_000);
  cleanUp.push(() => clock.mockRestore());

  // Nobody renews this one, so its end shows that the other would have ended too.
  await grantLease(copy, '2', 8);
  await until('the later lease to end', async () => !(await listLeases(copy))!.includes('2'));
  expect(await listLeases(copy)).toEqual(['1']);
});

test('a copy is compacted as far as its source, and never past what it has', async () => {
  const [{ data: source }, { data: copy }] = await Promise.all([start('the source'), start('the copy')]);
  for (const side of [source, copy]) await side.fill('/k/', 9, 'v', 1);
  const oldest = async () => {
    const reads = Array.from({ length: 10 }, (_, index) =>
      copy.all('', index + 1).then(
        () => true,
        () => false,
      ),
    );
    return (await Promise.all(reads)).indexOf(true) + 1;
  };
  const mirrored = (upTo: number) => mirrorCompaction(source, copy, upTo).then(oldest);

  expect(await mirrored(10)).toBe(1);
  await source.call(DATA_METHODS.compact, { revision: 7 });
  expect([await mirrored(4), await mirrored(10), await mirrored(10)]).toEqual([4, 7, 7]);
});

test('a comparison names the first difference of each kind', async () => {
  const [a, b] = await Promise.all([start('A'), start('B')]);
  const both = (command: string) => Promise.all([a, b].map(({ etcd }) => etcd.etcdctl(...command.split(' '))));
  const keys = async (revision: number) => (await compareKeys(a.data, b.data, revision))?.message;
  const auth = async () => (await compareAuth(a.data, b.data))?.message;

  await Promise.all([a.data.put('k', '1'), b.data.put('k', '2')]);
  await Promise.all([a.data.put('k', '3'), b.data.put('j', '')]);
  await Promise.all([a.data.put('j', ''), b.data.put('k', '3')]);
  expect(await Promise.all([1, 2, 3, 4].map(keys))).toEqual([
    undefined,
    'Key "k" has one value on A and another on B.',
    'Key "j" is only on B.',
    'Key "j" has version 1 (created at 4, changed at 4) on A, and version 1 (created at 3, changed at 3) on B.',
  ]);

  await Promise.all([grantLease(a.data, '255', 100), grantLease(b.data, '255', 200)]);
  expect((await compareLeases(a.data, b.data))?.message).toBe(
    'Lease ff has a TTL of 100 s on A, and a TTL of 200 s on B.',
  );
  await b.data.call(DATA_METHODS.revoke, { id: '255' });
  expect((await compareLeases(a.data, b.data))?.message).toBe('Lease ff is only on A.');

  await both('user add root:pw');
  await both('role add r');
  expect(await auth()).toBeUndefined();
  await a.etcd.etcdctl('user', 'grant-role', 'root', 'root');
  expect(await auth()).toBe('User root has roles [root] on A, and roles [] on B.');
  await b.etcd.etcdctl('user', 'grant-role', 'root', 'root');
  await a.etcd.etcdctl('role', 'grant-permission', 'r', 'read', 'k');
  expect(await auth()).toBe('Role r has permissions [read "k"] on A, and permissions [] on B.');
  await a.etcd.etcdctl('role', 'revoke-permission', 'r', 'k');
  expect(await auth()).toMatch(/^Auth, perhaps a password, has revision \d+ on A/);
  await a.etcd.etcdctl('auth', 'enable');
  const asRoot = connect('A', { target: { ...a.etcd.target, login: { name: 'root', password: 'pw' } } });
  expect((await compareAuth(asRoot, b.data))?.message).toBe('Auth has been enabled on A, and been disabled on B.');
});

test.each(['3.1.12', '3.2.21', '3.3.15'] as const)(
  'etcd %s has no call for its auth switch, yet it is read',
  async (version) => {
    const { etcd, data } = await start('old', { build: await ensureOldEtcd(version) });
    expect(await readAuth(data)).toMatchObject({ enabled: false });
    for (const command of ['user add root:pw', 'role add root', 'user grant-role root root', 'auth enable']) {
      await etcd.etcdctl(...command.split(' '));
    }
    const asRoot = connect('old', { target: { ...etcd.target, login: { name: 'root', password: 'pw' } } });
    expect(await readAuth(asRoot)).toMatchObject({ enabled: true, users: new Map([['root', ['root']]]) });
  },
);
