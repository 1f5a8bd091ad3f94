// What we read from a file, beside what etcd itself says. CDK_ETCD_UPGRADE_BINARIES adds later releases.
import { delimiter, join } from 'node:path';
import type { KeyValue } from '../../../lib/etcd/grpc/data-protocol';
import { DATA_METHODS } from '../../../lib/etcd/grpc/data-protocol';
import { currentRevision } from '../../../lib/etcd/kv';
import { OfflineTool } from '../../../lib/etcd/programs/offline';
import { Past } from '../../../lib/history/reading/past';
import { hasPrefix } from '../../../lib/model/replication/key-range';
import { Directory } from '../../../lib/snapshots/directory';
import { ensureOldEtcd, ensureTools, type EtcdBuild } from '../../sandbox/tools';
import { inspectBuild } from '../../sandbox/tools/etcd-build';
import { Random } from '../../simulation/random';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { LocalEtcd } from '../../support/local-etcd';
import { LoggedEtcd } from '../../support/logged-etcd';
import { cdkEtcd, printedBy, run } from '../../support/run';
import { PREFIXES, shown, writeAtRandom } from './random-writes';

jest.setTimeout(180_000);

const supplied = process.env.CDK_ETCD_UPGRADE_BINARIES?.split(delimiter) ?? [];
const BUILDS: [string, () => Promise<EtcdBuild>][] = [
  ...(['3.1.12', '3.2.21', '3.3.15'] as const).map((version) => [version, () => ensureOldEtcd(version)] as never),
  ...(['3.4', '3.5'] as const).map((minor) => [minor, async () => (await ensureTools()).etcd[minor]] as never),
  ...supplied.map((directory) => [directory, () => inspectBuild(directory)] as never),
];

let cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.reverse()) await step();
  cleanUp = [];
});

async function start(build: EtcdBuild, dataDirectory?: string) {
  const etcd = await LocalEtcd.start({ build, flags: QUICK, dataDirectory });
  const data = new EtcdData(etcd);
  cleanUp.push(() => (data.close(), etcd.stop()));
  return { etcd, data };
}

/** The keys that differ between two of etcd's answers, as `diff --json` should have them. */
function expectedDiff(before: KeyValue[], after: KeyValue[]) {
  const [old, next] = [before, after].map((kvs) => new Map(kvs.map((kv) => [kv.key.toString('hex'), kv])));
  return [...new Set([...old!.keys(), ...next!.keys()])].sort().flatMap((hex) => {
    const [a, b] = [old!.get(hex), next!.get(hex)];
    const values = [a, b].map((kv) => kv?.value.toString('base64'));
    return values[0] === values[1] && a?.lease === b?.lease
      ? []
      : [[Buffer.from(hex, 'hex').toString('base64'), ...values]];
  });
}

async function expectToAgree(past: Past, data: EtcdData, random: Random, [first, last]: number[], cli: string[]) {
  const anyRevision = () => Math.floor(random.between(first!, last! + 1));
  for (const revision of [first!, last!, ...Array.from({ length: 12 }, anyRevision)]) {
    const prefix = random.pick(['', ...PREFIXES]);
    const keys = await past.keysAt({ revision }, (key) => hasPrefix(key, Buffer.from(prefix)));
    expect([keys.revision, shown(keys)]).toEqual([revision, shown(await data.all(prefix, revision))]);
  }

  const [from, to] = [anyRevision(), anyRevision()];
  const json = async (command: string, ...args: string[]) =>
    JSON.parse(printedBy(await cdkEtcd({}, command, ...cli, ...args, '--json')));
  const [got, diffed] = await Promise.all([
    json('get', '', '--prefix', `--revision=${from}`),
    json('diff', `--from=${from}`, `--to=${to}`),
  ]);
  const before = await data.all('', from);
  expect(got.kvs.map(({ key, value }: any) => [key, value])).toEqual(
    before.map(({ key, value }) => [key.toString('base64'), value.toString('base64')]),
  );
  expect(diffed.differences.map((each: any) => [each.key, each.before?.value, each.after?.value])).toEqual(
    expectedDiff(before, await data.all('', to)),
  );
}

/** Makes a file of a revision, and has etcd itself restore it, check its digest, read it and write to it. */
async function expectToRestore(build: EtcdBuild, data: EtcdData, directory: string, revision: number, cli: string[]) {
  const [file, dataDirectory] = ['db', 'data'].map((suffix) => join(directory, `${revision}.${suffix}`)) as [
    string,
    string,
  ];
  printedBy(await cdkEtcd({}, 'snapshot', 'fetch', ...cli, '--out', file, `--revision=${revision}`));
  const tool = join(build.directory, /^3\.[1-4]\./.test(build.version) ? 'etcdctl' : 'etcdutl');
  printedBy(await run(tool, ['snapshot', 'restore', file, `--data-dir=${dataDirectory}`], { ETCDCTL_API: '3' }));
  // It walks every page, and fails on one that is out of place.
  printedBy(await run(tool, ['snapshot', 'status', file], { ETCDCTL_API: '3' }));
  const restored = await start(build, dataDirectory);

  expect(await currentRevision(restored.data)).toBe(revision);
  for (const at of [revision, revision - 1])
    expect(shown(await restored.data.all('', at))).toEqual(shown(await data.all('', at)));
  await writeAtRandom(restored.data, new Random(revision), 20);
  await restored.etcd.etcdctl('compact', '--physical', String(await restored.data.put('last', '')));
  expect((await restored.data.all('last')).length).toBe(1);
}

test.each(BUILDS.map(([name, build], seed) => ({ name, build, seed })))(
  'a snapshot of etcd $name, with seed $seed',
  async ({ build, seed }) => {
    const random = new Random(seed);
    const { etcd, data } = await start(await build());
    const compacted = await writeAtRandom(data, random, 150);
    await data.call(DATA_METHODS.compact, { revision: compacted });
    const last = await writeAtRandom(data, random, 350);
    const file = join(etcd.directory, 'snapshot.db');
    await etcd.etcdctl('snapshot', 'save', file);
    const past = new Past({ store: new Directory(etcd.directory), prefix: '', key: 'snapshot.db' }, { identities: [] });
    cleanUp.push(() => past.close());

    await expectToAgree(past, data, random, [compacted, last], [file]);

    for (const revision of [compacted - 1, last + 1]) {
      await expect(past.keysAt({ revision }, () => true)).rejects.toThrow(`holds revisions ${compacted} to ${last}`);
    }
    await expectToRestore(etcd.build, data, etcd.directory, last - 100, [file]);
  },
);

test.each(BUILDS.slice(3).map(([name, build], seed) => ({ name, build, seed })))(
  'snapshots and a log of etcd $name, with seed $seed',
  async ({ build, seed }) => {
    const random = new Random(seed);
    const { etcd, data } = await start(await build());
    const logged = await LoggedEtcd.start(etcd);
    cleanUp.push(() => logged.stop());
    await writeAtRandom(data, random, 150);
    // It is taken under writes.
    await Promise.all([writeAtRandom(data, random, 250), logged.snapshot()]);
    await writeAtRandom(data, random, 200);
    const last = await logged.untilShipped();
    const past = new Past({ store: logged.store, prefix: '' }, { identities: [logged.identity] });
    cleanUp.push(() => past.close());
    const cli = [logged.location, `--identity=${logged.keyFile}`];

    await expectToAgree(past, data, random, [2, last], cli);

    // The first snapshot is so small that its keys have no page of their own.
    for (const revision of [100, last]) await expectToRestore(etcd.build, data, etcd.directory, revision, cli);
  },
);

test('a snapshot of a restored cluster, whose revision was raised', async () => {
  const build = (await ensureTools()).etcd['3.5'];
  const { etcd, data } = await start(build);
  await writeAtRandom(data, new Random(0), 50);
  const [file, raised] = [join(etcd.directory, 'snapshot.db'), join(etcd.directory, 'raised')];
  await etcd.etcdctl('snapshot', 'save', file);
  const founder = { name: 'default', peerUrl: 'http://localhost:2380', token: 'raised' };
  await new OfflineTool(join(build.directory, 'etcdutl')).restore(file, raised, founder, 1e9);
  const restored = await start(build, raised);
  const first = await currentRevision(restored.data);
  const last = await writeAtRandom(restored.data, new Random(1), 50);
  await restored.etcd.etcdctl('snapshot', 'save', file);
  const past = new Past({ store: new Directory(etcd.directory), prefix: '', key: 'snapshot.db' }, { identities: [] });
  cleanUp.push(() => past.close());

  await expectToAgree(past, restored.data, new Random(2), [first, last], [file]);
});
