import { ClusterConnection } from '../../lib/etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { CompactedError, currentRevision, scan } from '../../lib/etcd/kv';
import { grantLease, renewLeases } from '../../lib/etcd/leases';
import { ALL_KEYS } from '../../lib/model/replication/key-range';
import { changeStream, type Revision } from '../../lib/replication/change-stream';
import { openSides } from '../../lib/replication/migrate/comparison';
import { Ledger } from '../../lib/replication/migrate/ledger';
import { migrate, type MigrationOptions, type MigrationProgress } from '../../lib/replication/migrate/migration';
import { v2Source, v3Source, type Source, type View } from '../../lib/replication/migrate/source';
import { until } from '../sandbox/until';
import { EtcdData, QUICK } from '../support/etcd-data';
import { startLocalCluster } from '../support/local-cluster';
import { LocalEtcd } from '../support/local-etcd';

const OPTIONS: MigrationOptions = {
  overwrite: false,
  deleteOthers: false,
  statePrefix: '/',
  onProgress: () => undefined,
};

const PEER = 'http://localhost:2380';
const TWIN = [...QUICK, '--enable-v2', `--initial-advertise-peer-urls=${PEER}`, `--initial-cluster=default=${PEER}`];

let etcds: LocalEtcd[];
let from: EtcdData;
let to: EtcdData;
/** Has the cluster id of `from`. */
let twin: EtcdData;
beforeAll(async () => {
  etcds = await Promise.all([TWIN, QUICK, TWIN].map((flags) => LocalEtcd.start({ flags })));
  [from, to, twin] = [new EtcdData(etcds[0]!), new EtcdData(etcds[1]!), new EtcdData(etcds[2]!)];
});
afterAll(() => (from.close(), to.close(), twin.close(), Promise.all(etcds.map((etcd) => etcd.stop()))));
beforeEach(() => Promise.all([from.removeUnder(''), to.removeUnder('')]));

/** The real source, with something done before each reading of it goes on to its second page. */
function interrupted(meanwhile: (reading: number) => Promise<unknown> | undefined): Source {
  const source = v3Source(from, ALL_KEYS);
  let reading = 0;
  async function* pages(view: View) {
    let page = 0;
    for await (const each of view.pages()) {
      if (page++ === 1) await meanwhile(++reading);
      yield each;
    }
  }
  return { ...source, view: () => source.view().then((view) => ({ ...view, pages: () => pages(view) })) };
}

test('lengths and ids at the edges of their encodings come back', async () => {
  const leases = ['0', '2147483648', '4294967296', '9223372036854775807', '-5'];
  await Promise.all(leases.slice(1).map((id) => grantLease(from, id, 600)));
  const puts = [0, 1, 118, 119, 127, 128, 16_383, 16_384].map((length, index) => ({
    key: Buffer.alloc(1 + index * 20, index),
    value: Buffer.alloc(length, 'v'),
    lease: leases[index % leases.length]!,
  }));
  await from.write(puts.map((put) => ({ put })));
  expect((await from.call(DATA_METHODS.range, ALL_KEYS)).kvs).toMatchObject(puts);
});

test('a scan that narrows its range misses no key', async () => {
  for (const prefix of ['/a/', '/a/000', '/b\u00ff']) await from.fill(prefix, 12, 'x'.repeat(1_100_000), 1);
  for (const prefix of ['/a/00003/', '/c']) await from.fill(prefix, 100);
  const keys: string[] = [];
  for await (const page of scan(from, ALL_KEYS)) keys.push(...page.map(({ key }) => key.toString()));
  expect(keys).toEqual((await from.all()).map(({ key }) => key.toString()));
});

test('the copy is of one revision, whatever is written meanwhile', async () => {
  await from.fill('/a/', 400);
  const before = await from.contents();
  const source = interrupted(() => Promise.all([from.put('/a/00399', 'later'), from.removeUnder('/a/003')]));
  await migrate(source, to, OPTIONS);
  expect(await to.contents()).toEqual(before);
});

test('a source that compacts is read again, and one that always does is the reason given', async () => {
  await from.fill('/a/', 400);
  const always = interrupted(() => from.compact());
  await expect(migrate(always, to, OPTIONS)).rejects.toThrow(/source compacts too fast/);
  await migrate(
    interrupted((reading) => (reading === 1 ? from.compact() : undefined)),
    to,
    OPTIONS,
  );
  expect(await to.contents()).toEqual(await from.contents());
});

test('a key that someone writes to the target during the copy is not overwritten', async () => {
  await from.fill('/a/', 400);
  const source = interrupted((reading) => (reading === 1 ? to.put('/a/00300', 'theirs') : undefined));
  await expect(migrate(source, to, OPTIONS)).rejects.toThrow(/another value or lease for "\/a\/00300"/);
  expect(await to.contents('/a/00300')).toEqual(['/a/00300=theirs@0']);
});

test('verifying notices a key that has gone, and tells it from one whose lease ended', async () => {
  await from.fill('/a/', 400);
  await grantLease(from, '5', 600);
  await from.put('/leased', 'a', '5');
  const source = interrupted((reading) => {
    if (reading === 2) return to.removeUnder('/a/00399');
    return reading === 5
      ? Promise.all([from, to].map((each) => each.call(DATA_METHODS.revoke, { id: '5' })))
      : undefined;
  });
  expect(await migrate(source, to, OPTIONS)).toMatchObject({ written: 402, keys: 400, expired: 1 });
  expect(await to.contents()).toEqual(await from.contents());
});

test('a ledger that is folded still owns its revisions, and a later run shuts it out', async () => {
  const ledger = new Ledger(to, '/', 'test');
  await ledger.take();
  const own: number[] = [];
  const write = async () => own.push(await to.put(ledger.newReceipt(), ''));
  await Promise.all(Array.from({ length: 500 }, write));
  const foreign = await to.put('theirs', '');
  await Promise.all(Array.from({ length: 500 }, write));
  own.forEach((revision) => ledger.record(revision));
  await ledger.fold();
  expect(await to.all('/')).toHaveLength(2);

  const later = new Ledger(to, '/', 'test');
  await later.take();
  expect([own.every((revision) => later.owns(revision)), later.owns(foreign)]).toEqual([true, false]);
  await expect(ledger.checkHeld()).rejects.toThrow(/taken over/);
});

test('a follower renews a lease that the source keeps, and stops at a key that the target changed', async () => {
  await grantLease(from, '6', 8);
  await from.put('/lock', 'held', '6');
  const holder = setInterval(() => void renewLeases(from, ['6']), 200);
  const following = migrate(v3Source(from, ALL_KEYS), to, { ...OPTIONS, followUntil: new AbortController().signal });
  const stopped = expect(following).rejects.toThrow(/another value or lease for "\/lock"/);
  try {
    const left = async () => Number((await to.call(DATA_METHODS.leaseTime, { id: '6', keys: false })).ttl);
    let least = await until('the lease', async () => Math.max(0, await left()));
    await until('the lease to be renewed', async () => {
      const now = await left();
      least = Math.min(least, now);
      return now > least + 1;
    });
    expect(await to.contents('/lock')).toEqual(['/lock=held@6']);
  } finally {
    clearInterval(holder);
  }
  await to.put('/lock', 'theirs');
  await from.put('/lock', 'ours');
  await stopped;
});

describe('an unfinished migration', () => {
  const resume = (cluster: EtcdData) => migrate(v3Source(cluster, ALL_KEYS), to, OPTIONS);

  /** Stops a run at the first progress for which `isTime` holds, and leaves its ledger. */
  async function stopped(source: Source, isTime: (progress: MigrationProgress) => boolean, followUntil?: AbortSignal) {
    const onProgress = (progress: MigrationProgress) => {
      if (isTime(progress)) throw new Error('stopped');
    };
    await expect(migrate(source, to, { ...OPTIONS, onProgress, followUntil })).rejects.toThrow('stopped');
  }
  const copied = (source = v3Source(from, ALL_KEYS)) => stopped(source, ({ phase }) => phase === 'verify');

  beforeEach(async () => {
    await from.put('/a', '1');
    await from.put('/b', '1');
  });

  test('is not resumed from another source with its id, compacted or not, and is not disturbed by it', async () => {
    await copied();
    const [before, revision] = [await to.contents(), await currentRevision(to)];
    await twin.fill('/other/', await currentRevision(from), '', 1);
    await expect(resume(twin)).rejects.toThrow(/did not have "\/a"/);
    await twin.compact();
    await expect(resume(twin)).rejects.toThrow(/no key shows that they are the same/);
    expect([await to.contents(), await currentRevision(to)]).toEqual([before, revision]);

    await to.removeUnder('/cdk-etcd-migrate/');
    expect(await resume(twin)).toMatchObject({ resumed: false, deleted: 0, others: 2 });
  });

  test('marks the last change that it followed', async () => {
    const revision = (await currentRevision(from)) + 1;
    const isTime = ({ phase, done }: MigrationProgress) => {
      if (phase === 'follow' && done < revision) void from.put('/c', '1');
      return phase === 'follow' && done === revision;
    };
    await stopped(v3Source(from, ALL_KEYS), isTime, new AbortController().signal);
    const { ledger } = await openSides(v3Source(from, ALL_KEYS), to, '/');
    await ledger.read();
    expect(ledger.mark).toMatchObject({
      revision,
      witnesses: [{ key: btoa('/a') }, { key: btoa('/c'), at: revision }],
    });
  });

  test('resumes when its source has deleted the witness and compacted', async () => {
    await copied();
    await from.removeUnder('/a');
    await from.compact();
    expect(await resume(from)).toMatchObject({ resumed: true, deleted: 1 });
    expect(await to.contents()).toEqual(await from.contents());
  });

  test('with no mark, as the first release left it, resumes unless the source is empty', async () => {
    await copied();
    await to.removeUnder(`${(await openSides(v3Source(from, ALL_KEYS), to, '/')).ledger.folder}source`);
    await from.removeUnder('');
    await expect(resume(from)).rejects.toThrow(/resuming would delete all/);
    await from.put('/b', '2');
    expect(await resume(from)).toMatchObject({ resumed: true, written: 1, deleted: 1 });
  });

  test('of v2 keys resumes from its own source only', async () => {
    const set = ({ targets }: EtcdData, value: string) =>
      fetch(`${targets[0]!.url}/v2/keys/k`, { method: 'PUT', body: new URLSearchParams({ value }) });
    await Promise.all([set(from, 'ours'), set(twin, 'theirs')]);
    await copied(v2Source(from, '/', []));
    await expect(migrate(v2Source(twin, '/', []), to, OPTIONS)).rejects.toThrow(/did not have "\/k"/);
    await set(from, 'later');
    await migrate(v2Source(from, '/', []), to, OPTIONS);
    expect(await to.contents()).toEqual(['/k=later@0']);
  });
});

describe('a change stream', () => {
  async function collect(cluster: ClusterConnection, after: number, last: () => number, into: Revision[] = []) {
    for await (const revisions of changeStream(cluster, { after })) {
      into.push(...revisions);
      if (into.at(-1)!.revision >= last()) break;
    }
    return into;
  }

  test('gives large revisions whole, and each lease once', async () => {
    await grantLease(from, '8', 600);
    const after = await currentRevision(from);
    await from.fill('/big/', 60, 'x'.repeat(100_000), 12);
    await from.put('/a', '', '8');
    await from.put('/b', '', '8');
    const last = await from.removeUnder('/big/');
    const revisions = await collect(from, after, () => last);
    expect(revisions.map(({ changes }) => changes.length)).toEqual([12, 12, 12, 12, 12, 1, 1, 60]);
    expect(revisions.flatMap(({ leases }) => leases)).toMatchObject([{ id: '8', time: { grantedSeconds: 600 } }]);
  });

  test('reports compaction, at the very next revision too', async () => {
    const after = await from.put('a', '');
    await from.compact();
    await expect(collect(from, after, () => after + 1)).rejects.toThrow(CompactedError);
  });

  test('has no gap and no repeat when its member, the leader, is killed', async () => {
    const { members, stop } = await startLocalCluster();
    const [watched, writer] = [new EtcdData(...members), new EtcdData(...members.slice(1))];
    try {
      let last = Infinity;
      const revisions: Revision[] = [];
      const collecting = collect(watched, 1, () => last, revisions);
      while (revisions.length < 20) await writer.put('before', '');
      await members[0]!.group.kill();
      await writer.fill('after', 20, '', 1);
      last = (await currentRevision(writer)) + 1;
      await writer.put('last', '');
      await collecting;
      expect(revisions.map(({ revision }) => revision)).toEqual(Array.from({ length: last - 1 }, (_, i) => i + 2));
    } finally {
      watched.close();
      writer.close();
      await stop();
    }
  });
});
