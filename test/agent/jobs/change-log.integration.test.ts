import { Readable } from 'node:stream';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { BusyDatabaseError, Database } from '../../../lib/etcd/database';
import { currentRevision } from '../../../lib/etcd/kv';
import { checkLog } from '../../../lib/history/check-log';
import { accessAfter } from '../../../lib/history/latest-access';
import { Lookout } from '../../../lib/history/lookout';
import { PointInTime } from '../../../lib/history/point-in-time';
import type { Moment } from '../../../lib/model/history/moment';
import { RosterJournal } from '../../../lib/model/history/roster-journal';
import { ofKind } from '../../../lib/model/history/segments';
import { Catalogue } from '../../../lib/snapshots/catalogue';
import { ChangeLog } from '../../../lib/snapshots/change-log';
import { prune } from '../../../lib/snapshots/prune';
import { CALLS } from '../../history/etcd-calls';
import { until } from '../../sandbox';
import { BackupAgent } from '../../support/backup-agent';
import { SHIPPING } from '../../support/backup-rounds';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { startLocalCluster } from '../../support/local-cluster';
import { LocalEtcd } from '../../support/local-etcd';
import { withBuckets } from '../../support/s3-bucket';
import { changesOf, history, randomWorkload } from '../../support/workload';
import { withClockAhead } from '../../support/wrong-clock';

const world = withBuckets();
let cluster: Awaited<ReturnType<typeof startLocalCluster>>;
let etcd: EtcdData;
let [identity, recipient, clusterId] = ['', '', ''];
const agents: BackupAgent[] = [];

beforeAll(async () => {
  cluster = await startLocalCluster();
  etcd = new EtcdData(...cluster.members.slice(1));
  clusterId = await etcd.id();
  recipient = await identityToRecipient((identity = await generateX25519Identity()));
});
afterEach(() => {
  agents.splice(0).forEach((each) => each.stop());
  jest.restoreAllMocks();
});
afterAll(() => (etcd.close(), cluster.stop()));

/** a-0 is the first to ship. */
function agent(index: number, { healthy = [0, 1, 2] } = {}) {
  const encryption = [{ type: 'age', recipient }];
  const made = new BackupAgent(world, {
    etcd: cluster.members[1 + (index % 2)]!,
    clusterId,
    index,
    healthy,
    encryption,
  });
  agents.push(made);
  return made;
}

const segments = async () => ofKind(await new ChangeLog(world.bucket, 'etcd/').all(), 'changes', 'gap');
/** A lease that ends can take the log further at any time. */
const untilLogged = (revision: number) =>
  until('the log', async () => ((await segments()).at(-1)?.last ?? 0) >= revision);
const rosters = async () => ofKind(await new ChangeLog(world.bucket, 'etcd/').all(), 'roster');
const untilRoster = () => until('a roster', async () => (await rosters()).length > 0);
const catalogue = () => new Catalogue(world.bucket, 'etcd/', 'state');

async function replayed(moment: Moment) {
  const { changes = [] } = await (await PointInTime.find(catalogue(), moment)).replay([identity]);
  return (await Array.fromAsync(changes)).flat();
}

async function damage(key: string): Promise<void> {
  const bytes = Buffer.concat(await (await world.bucket.download(key)).toArray());
  await world.bucket.upload(key, Readable.from([bytes.subarray(0, -1)]));
}

/** A time more than the log's precision after all that has happened, and before all that will. */
async function aClearMoment(): Promise<string> {
  const atMs = Date.now() + 1_100;
  await until('the clock to move', () => Date.now() > atMs);
  return new Date(atMs).toISOString();
}

test("the log has each revision once, through its shipper's death, an S3 outage and a change of leader", async () => {
  const [first, standIn, successor] = [agent(0), agent(1), agent(2, { healthy: [2] })];
  const { revision: from } = (await first.snapshot()).manifest;
  first.start();
  standIn.start();

  await randomWorkload(etcd, 7, async (step) => {
    if (step % 100 === 0 && step > 0) await untilLogged(await currentRevision(etcd));
    if (step === 120) first.stop();
    if (step === 220) await cluster.members[0]!.group.kill();
    if (step === 320) {
      const mend = world.sandbox.failRequests(({ method }) => method === 'PUT', { status: 503, code: 'SlowDown' });
      await etcd.put('during', 'the outage');
      const hasWaited = () => standIn.chores.news.changeLogError && standIn.chores.news.unshippedSeconds! > 0.2;
      await until('the failure', hasWaited).finally(mend);
      successor.start();
    }
  });

  await until('the leases to end', async () => (await etcd.all('/expiring/')).length === 0);
  const last = await currentRevision(etcd);
  await untilLogged(last);
  const logged = await replayed({ at: 'latest' });
  expect(changesOf(logged)).toEqual(changesOf(await history(etcd, from, last)));
  expect(logged.flatMap(({ leases }) => leases)).toContainEqual({ id: '100', time: { grantedSeconds: 8 } });
  await until('the failure to be forgotten', () => standIn.chores.news.changeLogError === undefined);
});

test('a moment takes what was written by then, and a damaged segment is refused by name', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  await etcd.put('a', '');
  await untilLogged(await etcd.put('b', ''));
  const at = new Date().toISOString();
  await until('the clock to move', () => Date.now() > Date.parse(at));
  const [c, d] = [await etcd.put('c', ''), await etcd.put('d', '')];
  await untilLogged(d);
  const keysAt = async (moment: Moment) => (await replayed(moment)).map(({ changes }) => changes[0]!.kv.key).join('');

  expect([await keysAt({ at }), await keysAt({ revision: c })]).toEqual(['ab', 'abc']);

  const { key } = (await segments()).at(-1)!;
  await damage(key);
  await expect(keysAt({ revision: d })).rejects.toThrow(`${key}: it is cut short`);
});

test('a time at which no agent was looking is refused, and not rounded down', async () => {
  const only = agent(0);
  await only.snapshot();
  const unseen = await etcd.put('while', 'it was down');
  const at = await aClearMoment();
  only.start();
  await untilLogged(unseen);

  await expect(replayed({ at })).rejects.toThrow(`no agent saw when revision ${unseen} was written`);
  expect(await replayed({ revision: unseen })).toHaveLength(1);
});

test('when compaction overtakes it, it takes a snapshot and records the gap, and its successor goes on', async () => {
  const only = agent(0, { healthy: [0] });
  const { revision: before } = (await only.snapshot()).manifest;
  await etcd.put('lost', 'to the log');
  await etcd.compact();
  only.start();
  await untilLogged(before + 2);
  await until('the snapshot', async () => (await catalogue().list()).length === 2);

  expect(await segments()).toMatchObject([{ first: before + 1, last: before + 2, kind: 'gap' }]);
  await expect(replayed({ revision: before + 1 })).rejects.toThrow(/does not go on from/);
  await untilLogged(await etcd.put('logged', 'again'));
  expect(await replayed({ at: 'latest' })).toMatchObject([{ revision: before + 3 }]);

  // The shipper's successor finds the log whole, and has nothing to add until the next write.
  only.stop();
  agent(1, { healthy: [1] }).start();
  await untilLogged(await etcd.put('and', 'again'));
  expect((await segments()).map(({ first }) => first - before)).toEqual([1, 3, 4]);

  await only.snapshot();
  await untilLogged(await etcd.put('kept', ''));
  await prune(catalogue(), { last: 1, hourly: 0, daily: 1, monthly: 0 });
  expect((await segments()).map(({ first }) => first - before)).toEqual([5]);
});

test('under a client that keeps compacting at the head, a gap costs one snapshot and the log goes on', async () => {
  const only = agent(0, { healthy: [0] });
  await only.snapshot();
  const compacted = () => etcd.compact().then(() => etcd.put('after', 'compacting'));
  await compacted();
  // The client also compacts during every snapshot.
  const { publish } = Catalogue.prototype;
  let published = 0;
  jest.spyOn(Catalogue.prototype, 'publish').mockImplementation(async function (this: Catalogue, ...args) {
    const snapshot = await publish.apply(this, args);
    await compacted().finally(() => published++);
    return snapshot;
  });
  only.start();
  await until('the snapshot', () => published > 0);

  for (let round = 0; round < 3; round++) await untilLogged(await compacted());

  expect(await catalogue().list()).toHaveLength(2);
  expect(ofKind(await segments(), 'gap')).toHaveLength(1);
  expect((await replayed({ at: 'latest' })).at(-1)).toMatchObject({ revision: await currentRevision(etcd) });
});

test('a shipper that returns after a compaction takes no snapshot for what its stand-in still holds', async () => {
  const [returning, standIn] = [agent(0), agent(1)];
  await returning.snapshot();
  standIn.start();
  await untilLogged(await etcd.put('stood', 'in'));
  const { add } = ChangeLog.prototype;
  const uploads = jest.spyOn(ChangeLog.prototype, 'add').mockImplementation(async function (this: ChangeLog, ...args) {
    if (args[0].kind === 'changes') await until('the gap', async () => ofKind(await segments(), 'gap').length > 0);
    return add.apply(this, args);
  });
  await etcd.put('held', 'by the stand-in');
  await etcd.put('and', 'compacted');
  await until('its upload', () => uploads.mock.calls.some(([{ kind }]) => kind === 'changes'));
  await etcd.put('while', 'it waits');
  await etcd.compact();

  returning.start();

  await until('the gap to be looked at', () => returning.chores.done.includes('bridge'));
  expect(await catalogue().list()).toHaveLength(1);
  const last = await etcd.put('and', 'on');
  await untilLogged(last);
  expect((await replayed({ at: 'latest' })).at(-1)).toMatchObject({ revision: last });
});

test('a time after the last write is refused until something shows that the cluster was idle', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  const last = await etcd.put('the last', 'write');
  await untilLogged(last);
  const at = await aClearMoment();

  await expect(replayed({ at })).rejects.toThrow(
    `nothing shows that no write followed. For that end, give revision ${last}`,
  );

  const looks = jest.spyOn(RosterJournal.prototype, 'note');
  await until('a later look', () => looks.mock.calls.some(([{ floor }]) => floor.atMs > Date.parse(at) + 1_100));
  only.stop();
  expect(await until("the shipper's last word", () => replayed({ at }))).toMatchObject([{ revision: last }]);
});

test('a restored cluster that cannot save a snapshot does not leave the one before it as the latest', async () => {
  await agent(0).snapshot();
  const next = await LocalEtcd.start({ flags: QUICK });
  const data = new EtcdData(next);
  const mend = world.sandbox.failRequests(({ path }) => path.includes('.db.zst'), { status: 503, code: 'SlowDown' });
  try {
    const restored = new BackupAgent(world, { etcd: next, clusterId: await data.id(), generation: 2 });
    await expect(restored.snapshot()).rejects.toThrow();
  } finally {
    mend();
    data.close();
    await next.stop();
  }

  await expect(replayed({ at: 'latest' })).rejects.toThrow('has had no snapshot since it was last restored');
  await expect(replayed({ at: await aClearMoment() })).rejects.toThrow('nothing shows that no write followed');
});

test('a check finds a damaged segment and a missing one, also from before the newest snapshot', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  for (const key of ['a', 'b', 'c']) await untilLogged(await etcd.put(key, ''));
  const { manifest } = await only.snapshot();
  const last = await etcd.put('d', '');
  await untilLogged(last);
  const check = (readAfter = 0) => checkLog(catalogue(), manifest, [identity], { readAfter });
  const { key, first } = (await segments())[1]!;
  expect(await check()).toMatchObject({ revision: last, unopened: 0 });

  await damage(key);
  await expect(check()).rejects.toThrow(`${key}: it is cut short`);
  expect(await check(first + 1)).toMatchObject({ revision: last });

  await world.bucket.remove(key);
  await expect(check(last)).rejects.toThrow(`the change log has lost revisions ${first}.`);
});

test('keys that open only the snapshot check it alone, where that is allowed', async () => {
  const only = agent(0);
  const { manifest } = await only.snapshot();
  only.start();
  await untilLogged(await etcd.put('a', ''));
  only.stop();
  const other = [await generateX25519Identity()];

  const checked = await checkLog(catalogue(), manifest, other, { mayLackKeys: true });

  expect(checked).toMatchObject({ revision: manifest.revision, unopened: checked.segments });
  expect(await Array.fromAsync(checked.changes)).toEqual([]);
  const strict = async () => Array.fromAsync((await checkLog(catalogue(), manifest, other)).changes);
  await expect(strict()).rejects.toThrow('Cannot read');
});

test('a roster from before the snapshot is not needed', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  await untilRoster();
  const snapshot = await only.snapshot();

  for (const { key } of await rosters()) await damage(key);

  expect(await replayed({ at: 'latest' })).toEqual([]);
  expect(await accessAfter(catalogue(), snapshot, [identity])).toBeUndefined();
});

test('a change of access that no look saw puts the writes after it in doubt', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  await untilLogged(await etcd.put('public', ''));
  jest.spyOn(RosterJournal.prototype, 'note').mockImplementation(() => {
    throw new BusyDatabaseError();
  });

  const file = Database.inDataDirectory(cluster.members[1]!.dataDirectory);
  const { revision } = await until('the access', () => file.read().access);
  await etcd.call(CALLS.addRole, { name: 'unseen' });
  await until('the role to be in the file', () => file.read().access.revision > revision);
  await untilLogged(await etcd.put('secret', ''));

  await expect(replayed({ at: 'latest' })).rejects.toThrow('Cannot restore the access of the latest write');
});

test('a segment whose shipper kept no rosters is restored with a note', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  const notes = async () => (await (await PointInTime.find(catalogue(), { at: 'latest' })).replay([identity])).notes;
  await untilRoster();
  await untilLogged(await etcd.put('a', ''));
  expect((await notes()).join()).not.toContain('no record of users');
  jest.spyOn(Lookout.prototype, 'lookPast').mockResolvedValue(undefined);

  await untilLogged(await etcd.put('b', ''));

  expect((await notes()).join()).toContain('no record of users');
});

test('a member that holds no key reports a hole, and takes a snapshot past it', async () => {
  const only = agent(0);
  await only.snapshot();
  only.start();
  for (const key of ['a', 'b', 'c']) await untilLogged(await etcd.put(key, ''));
  const { key, first } = (await segments())[1]!;
  await world.bucket.remove(key);
  await expect(replayed({ at: 'latest' })).rejects.toThrow('the log has a gap');

  only.chores.kinds = [...SHIPPING, 'audit'];

  await until('the latest write to be within reach', () => replayed({ at: 'latest' }));
  expect(only.chores.news.changeLogLoss).toBe(`the change log has lost revisions ${first}`);
});

test('the log goes on when the clock is set back, with revisions still to ship', async () => {
  const only = agent(0);
  const { chores } = only;
  await only.snapshot();
  const mend = world.sandbox.failRequests(({ method }) => method === 'PUT', { status: 403, code: 'AccessDenied' });
  await withClockAhead(async () => {
    await etcd.put('written', 'ten minutes from now');
    only.start();
    await until('the failure', () => chores.news.changeLogError);
  });

  await until('the delay to show', () => chores.news.unshippedSeconds! > 0.1).finally(mend);

  await untilLogged(await currentRevision(etcd));
});
