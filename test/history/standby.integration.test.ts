// A real etcd follows the backups of another, by the shipped code on both sides.
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { readAuth } from '../../lib/etcd/auth';
import { changeAuth, takesPassword } from '../../lib/etcd/auth-changes';
import { Database } from '../../lib/etcd/database';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, leaseTime, listLeases } from '../../lib/etcd/leases';
import { replayOnto } from '../../lib/history/replay-onto';
import { SegmentReader } from '../../lib/history/segment-reader';
import { countKeys, digestOfKeys } from '../../lib/history/standby/digest';
import { LogFollower, type FollowerParts } from '../../lib/history/standby/follower';
import { currentAuth, currentLeases } from '../../lib/history/standby/roster';
import { proveLevel } from '../../lib/history/standby/take-over';
import { versionOf } from '../../lib/model/history/roster';
import { ofKind, type Segment } from '../../lib/model/history/segments';
import { digestOfAuth } from '../../lib/model/standby/access-mirror';
import type { Offer, Survey } from '../../lib/model/standby/handover';
import { compareClusters } from '../../lib/replication/compare';
import { Catalogue } from '../../lib/snapshots/catalogue';
import { until } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { LoggedEtcd } from '../support/logged-etcd';
import { printedBy, run } from '../support/run';

const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

async function pair(release: 'default' | '3.4' = 'default', standbyFlags: string[] = []) {
  const { etcd: builds } = await ensureTools();
  const etcd = await LocalEtcd.start({ build: builds[release], tls: true, flags: QUICK });
  const primary = await LoggedEtcd.start(etcd);
  cleanUp.push(
    () => etcd.stop(),
    () => primary.stop(),
  );
  const [file, dataDirectory] = [join(etcd.directory, 'base.db'), join(etcd.directory, 'standby')];
  await etcd.etcdctl('snapshot', 'save', file);
  printedBy(
    await run(join(builds.default.directory, 'etcdutl'), ['snapshot', 'restore', file, `--data-dir=${dataDirectory}`]),
  );
  const standby = await LocalEtcd.start({ tls: true, flags: [...QUICK, ...standbyFlags], dataDirectory });
  const data = new EtcdData(standby);
  cleanUp.push(() => (data.close(), standby.stop()));
  const origin = {
    token: '',
    source: '',
    sha256: '',
    revision: 1,
    firstRevision: 1,
    sourceClusterId: await primary.data.id(),
  };

  const follow = async (more: Partial<FollowerParts> = {}) => {
    const follower = await LogFollower.start({
      ...{ cluster: data, database: Database.inDataDirectory(dataDirectory), origin, owner: 'standby' },
      ...{ catalogue: new Catalogue(primary.store, ''), identities: [primary.identity], delayMs: 0, compacts: true },
      ...{
        hurry: async () => ({ id: 'r1', kind: 'catchUp' as const }),
        onNews() {},
        signal: NEVER,
        quotaBytes: 2 ** 31,
      },
      ...more,
    });
    const ended = follower.run();
    const stop = () => (follower.stop(), ended);
    cleanUp.push(() => stop().catch(() => undefined));
    return { follower, ended, stop };
  };
  const commands = async (...lines: string[]) => {
    for (const line of lines) await etcd.etcdctl(...line.split(' '));
  };
  const own = { cluster: primary.data, database: Database.inDataDirectory(etcd.dataDirectory) };
  return { primary, own, standby, data, follow, commands, base: file };
}

const NEVER = new AbortController().signal;
const untilAt = (data: EtcdData, revision: number) =>
  until(`revision ${revision}`, async () => (await currentRevision(data)) >= revision);

test('it has the same keys, revisions and leases, also across a stop', async () => {
  const { primary, data, follow } = await pair();
  const first = await follow();
  await Promise.all([
    grantLease(primary.data, '1', 300),
    grantLease(primary.data, '2', 400),
    grantLease(primary.data, '3', 500),
  ]);
  await primary.data.put('leased', 'x', '1');
  await primary.data.put('ends', 'x', '2');
  await untilAt(data, await primary.untilShipped());
  await first.stop();

  await primary.data.call(DATA_METHODS.revoke, { id: '2' });
  await primary.data.fill('many/', 300);
  await follow();

  const revision = await primary.untilShipped();
  await untilAt(data, revision);
  await until('the leases', async () => (await compareClusters(primary.data, data, revision)) === undefined);
  expect((await listLeases(data))!.sort()).toEqual(['1', '3']);
});

test.each(['default', '3.4'] as const)(
  'it takes each change to the users and roles of a primary on %s, with their passwords',
  async (release) => {
    const { primary, own, data, follow, commands } = await pair(release);
    const { follower } = await follow();
    const after = async (...lines: string[]) => {
      await commands(...lines);
      // 3.4 tells no auth revision, so only a later write shows that its file has them.
      const mark = await primary.data.put('mark', '');
      await until('a commit', () => own.database.read().revision >= mark);
      await until(
        'the access',
        async () => follower.rosters.accessDigest === digestOfAuth(await currentAuth(own, NEVER)),
      );
      return readAuth(data);
    };

    await after(
      'user add root:secret',
      'user grant-role root root',
      'user add app:first',
      'user add cert --no-password',
      'role add r',
    );
    const granted = await after(
      'role grant-permission r read a',
      'role grant-permission r write a c',
      'user grant-role app r',
      'auth enable',
    );
    expect(granted).toMatchObject({ enabled: true });
    expect(granted.roles.get('r')).toHaveLength(2);
    expect(await takesPassword(data, 'app', 'first')).toBe(true);

    await after(
      'role revoke-permission r a',
      'role grant-permission r write a',
      'role revoke-permission r a c',
      'role grant-permission r read a c',
    );
    await changeAuth(own.cluster, { kind: 'setPassword', user: 'app' }, 'second');
    const narrowed = await after('role revoke-permission r a c', 'user delete cert', 'user add cert:third');
    expect(narrowed.roles.get('r')).toHaveLength(1);
    const logins = [
      ['app', 'first'],
      ['app', 'second'],
      ['cert', 'third'],
    ] as const;
    expect(await Promise.all(logins.map(([name, password]) => takesPassword(data, name, password)))).toEqual([
      false,
      true,
      true,
    ]);

    expect((await after('role delete r', 'auth disable', 'user delete root')).users).toEqual(
      new Map([
        ['app', []],
        ['cert', []],
      ]),
    );
  },
);

test('a permission that etcd has stored twice gives the same rights, and the same digest', async () => {
  const { own, data, follow, commands } = await pair();
  const { follower } = await follow();
  const setUp = ['role grant-permission r readwrite /app', 'role grant-permission r read /app --prefix'];
  const after = async (...lines: string[]) => {
    await commands(...lines);
    await until(
      'the access',
      async () => follower.rosters.accessDigest === digestOfAuth(await currentAuth(own, NEVER)),
    );
    return (await readAuth(data)).roles.get('r')!.map(({ access, rangeEnd }) => `${access} ${rangeEnd}`);
  };
  await after('role add r', ...setUp);

  expect((await after(...setUp)).sort()).toEqual(['read /apq', 'readwrite ']);
  expect((await readAuth(own.cluster)).roles.get('r')!.length).toBeGreaterThan(2);
  expect((await after('role grant-permission r write /app --prefix')).sort()).toEqual(['readwrite ', 'readwrite /apq']);
});

test('a lease that had no key when the standby was staged gets its own time', async () => {
  const { primary, data, follow } = await pair();
  await grantLease(primary.data, '7', 3600);
  await primary.data.put('lock', 'x', '7');
  await primary.data.removeUnder('lock');
  const first = await follow();
  await untilAt(data, await primary.untilShipped());
  await first.stop();
  await data.call(DATA_METHODS.revoke, { id: '7' });
  await primary.data.put('lock', 'again', '7');
  const revision = await primary.untilShipped();

  await follow();

  await untilAt(data, revision);
  expect(await leaseTime(data, '7')).toMatchObject({ grantedSeconds: 3600 });
});

test('a transaction that etcd took and will not take again has it start again, and goes into a staged file', async () => {
  const { primary, follow, base } = await pair();
  await primary.data.put('a', 'first');
  await primary.data.put('b', 'first');
  const [key, value] = [Buffer.from('a'), Buffer.from('second')];
  const replaceAll = [{ remove: { key, rangeEnd: Buffer.from([0]) } }, { put: { key, value } }];
  await primary.data.call(DATA_METHODS.write, { compare: [], success: replaceAll } as any);
  const revision = await primary.untilShipped();

  expect(await (await follow()).ended).toMatch(/^Revision 4, of 3 keys, both deletes and writes one key/);

  const segments = ofKind(await primary.log.all(), 'changes');
  const changes = new SegmentReader(primary.store, [primary.identity]).revisions(segments, {
    after: 1,
    last: Infinity,
  });
  expect(await replayOnto(base, { changes }, { signal: NEVER })).toMatchObject({ revision });
});

test('a backlog of several times its quota is applied, and the revision to be compared stays readable', async () => {
  const quotaBytes = 16 * 2 ** 20;
  const { primary, data, follow } = await pair('default', [`--quota-backend-bytes=${quotaBytes}`]);
  const overwrite = async (times: number) => {
    for (let left = times; left > 0; left--) {
      await primary.data.put('key', String(left).padEnd(100_000));
      // A segment is applied whole, and one of full size is half this quota.
      if (left % 20 === 0) await primary.untilShipped();
    }
    return primary.untilShipped();
  };
  const keepsFrom = await overwrite(500);
  const revision = await overwrite(50);

  const { follower, stop } = await follow({
    quotaBytes,
    hurry: async () => ({ id: 'r1', kind: 'takeOver', keepsFrom }),
  });

  await until('the backlog', () => follower.isStopped || follower.progress?.applied?.revision === revision);
  await stop();
  expect(await currentRevision(data)).toBe(revision);
  expect(await countKeys(data, keepsFrom)).toBe(1);
});

test('a delay holds a write back, and not the removal of a user', async () => {
  const { primary, data, follow, commands } = await pair();
  const { follower } = await follow({ delayMs: 3_600_000, hurry: async () => undefined });
  await commands('user add app:secret', 'put held back');
  await until('the user', async () => (await readAuth(data)).users.has('app'));

  await commands('user delete app');

  await until('the user to go', async () => !(await readAuth(data)).users.has('app'));
  const revision = await primary.untilShipped();
  await until('the log to be seen', () => follower.progress?.logged?.revision === revision);
  expect(await currentRevision(data)).toBe(revision - 1);
});

describe('two leases that end while no agent runs', () => {
  async function verdictAfter(...lines: string[]) {
    const { primary, data, follow, commands } = await pair();
    await Promise.all([grantLease(primary.data, '1', 300), grantLease(primary.data, '2', 300)]);
    await commands('put k1 x --lease 1', 'put k2 x --lease 1', 'put last x --lease 2');
    const first = await follow();
    await untilAt(data, await primary.untilShipped());
    await first.stop();
    for (const id of ['1', '2']) await data.call(DATA_METHODS.revoke, { id });
    await commands(...lines, 'put next x');
    const revision = await primary.untilShipped();
    const { follower, stop } = await follow();
    await until('a verdict', () => follower.isStopped || follower.progress?.applied?.revision === revision);
    return stop();
  }

  test.each([
    ['put other x', 'put another x'],
    ['put other x', 'del last'],
    ['del k1', 'del last'],
  ])("are not taken for the primary's %s and %s", async (...lines) => {
    expect(await verdictAfter(...lines)).toMatch(/not the primary's/);
  });

  test('do no harm if they have also ended on the primary', async () => {
    expect(await verdictAfter('lease revoke 1', 'lease revoke 2')).toBeUndefined();
  });
});

describe('taking over', () => {
  async function ready() {
    const sides = await pair();
    const { primary, own, follow } = sides;
    await grantLease(primary.data, '1', 300);
    const revision = await primary.data.put('key', 'value', '1');
    const survey = {
      clusterId: await primary.data.id(),
      revision,
      digest: await digestOfKeys(primary.data, revision, NEVER),
    };
    const running = await follow({ hurry: async () => ({ id: 'r1', kind: 'takeOver' }) });
    const offer = async (): Promise<Offer> => {
      await grantLease(primary.data, '2', 20);
      const last = await primary.data.put('last', 'write');
      const [keys, leases] = [await countKeys(primary.data, last), [...(await currentLeases(own, NEVER))]];
      return { revision: last, keys, leases, access: digestOfAuth(await currentAuth(own, NEVER)) };
    };
    const prove = (given: Survey, change: Partial<Offer> = {}) =>
      proveLevel(running.follower, given, {
        signal: NEVER,
        say() {},
        awaitOffer: async () => ({ ...(await offer()), ...change }),
      });
    return { ...sides, ...running, survey, prove };
  }

  test('it ends level, with the last write and the last lease, and stops following', async () => {
    const { primary, data, survey, prove, ended } = await ready();
    const revision = await prove(survey);
    expect(await ended).toBeUndefined();
    expect(revision).toBe(await currentRevision(primary.data));
    expect(await compareClusters(primary.data, data, revision)).toBeUndefined();
  });

  test('one whose keys differ refuses, and starts again', async () => {
    const { survey, prove, ended } = await ready();
    await expect(prove({ ...survey, digest: 'another' })).rejects.toThrow(/differs from the primary/);
    expect(await ended).toMatch(/differs/);
  });

  test('a lease with keys and another time has it start again', async () => {
    const { survey, prove, ended } = await ready();
    await expect(prove(survey, { leases: [['1', 900]] })).rejects.toThrow(/Lease 1 has another TTL/);
    expect(await ended).toMatch(/another TTL/);
  });

  test.each([
    [{ keys: 7 }, /has 7 keys/],
    [{ leases: [] }, /Lease 1 has keys/],
  ])('an offer with %j is refused, and it follows on', async (change, message) => {
    const { survey, prove, follower } = await ready();
    await expect(prove(survey, change)).rejects.toThrow(message);
    expect(follower.isStopped).toBe(false);
  });
});

test('a damaged segment has it start again, once a snapshot is past that', async () => {
  const { primary, follow } = await pair();
  await primary.data.put('key', 'value');
  await primary.untilShipped();
  const [{ key }] = ofKind(await primary.log.all(), 'changes') as [Segment];
  truncateSync(primary.store.url(key), 220);

  await expect((await follow()).ended).rejects.toThrow(/Cannot read/);
  await primary.snapshot();
  expect(await (await follow()).ended).toMatch(/Cannot read/);
});

test('a damaged roster of leases holds up no write', async () => {
  const { primary, data, follow } = await pair();
  const rosterAfterGranting = async (id: string) => {
    const known = (await primary.log.all()).map(({ key }) => key);
    await grantLease(primary.data, id, 300);
    const isNew = ({ key }: Segment) => !known.includes(key);
    return until('a roster', async () => ofKind(await primary.log.all(), 'roster').find(isNew));
  };
  await rosterAfterGranting('1');
  for (const { key } of ofKind(await primary.log.all(), 'roster')) truncateSync(primary.store.url(key), 220);
  await primary.data.put('key', 'value');
  await rosterAfterGranting('2');

  await follow();

  await untilAt(data, await primary.untilShipped());
  await until('the leases', async () => (await listLeases(data))!.length === 2);
});

test('a damaged roster of users has it start again, once a snapshot has them', async () => {
  const { primary, own, follow, commands } = await pair();
  await commands('user add app:secret');
  const accessVersion = await until('the file', () => {
    const { access } = own.database.read();
    return access.users.length > 0 && versionOf(access);
  });
  const { key } = await until('the roster', async () =>
    (await primary.log.all()).find((each) => each.accessVersion === accessVersion),
  );
  truncateSync(primary.store.url(key), 220);

  await expect((await follow()).ended).rejects.toThrow(/Cannot read/);
  await primary.snapshot({ accessVersion });
  expect(await (await follow()).ended).toMatch(/Cannot read/);
});
