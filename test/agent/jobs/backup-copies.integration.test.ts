import { Readable } from 'node:stream';
import { CreateKeyCommand, KMSClient } from '@aws-sdk/client-kms';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { Bucket } from '../../../lib/aws/bucket';
import { Past } from '../../../lib/history/reading/past';
import { headOf } from '../../../lib/model/history/segments';
import { BackupCopy } from '../../../lib/snapshots/backup-copy';
import { Catalogue } from '../../../lib/snapshots/catalogue';
import { ChangeLog } from '../../../lib/snapshots/change-log';
import { prune } from '../../../lib/snapshots/prune';
import { REGION, until } from '../../sandbox';
import { BACKUP_PREFIX, BackupAgent } from '../../support/backup-agent';
import { SHIPPING } from '../../support/backup-rounds';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { LocalEtcd } from '../../support/local-etcd';
import { withBuckets } from '../../support/s3-bucket';

const PREFIX = 'copy/';
const UNAVAILABLE = { status: 503, code: 'SlowDown' };

const world = withBuckets();
const agents: BackupAgent[] = [];
let etcd: LocalEtcd;
let data: EtcdData;
let kms: object[];

beforeAll(async () => {
  const { KeyMetadata } = await new KMSClient(world.sandbox.clientConfig).send(new CreateKeyCommand());
  kms = [{ type: 'kms', keyArn: KeyMetadata!.Arn }];
});
beforeEach(async () => (data = new EtcdData((etcd = await LocalEtcd.start({ flags: QUICK })))));
afterEach(async () => {
  for (const each of agents.splice(0)) {
    each.chores.kinds = [];
    each.stop();
  }
  jest.restoreAllMocks();
  data.close();
  await etcd.stop();
});

async function ageKey() {
  const identity = await generateX25519Identity();
  return { identity, encryption: [{ type: 'age', recipient: await identityToRecipient(identity) }] };
}

async function newCopy(name: string, more: object = {}) {
  const store = new Bucket(world.s3, `${world.bucket.name}-${name}`);
  await world.s3.send(new CreateBucketCommand({ Bucket: store.name }));
  const { identity, encryption } = await ageKey();
  const catalogue = new Catalogue(store, PREFIX);
  /** The keys of the latest moment, once that is the revision. */
  const keysAt = async (revision: number, identities = [identity]) => {
    const hasArrived = async () =>
      (await catalogue.newest()) && (headOf(await new ChangeLog(store, PREFIX).all()) ?? 0) >= revision;
    await until(`revision ${revision} at ${name}`, hasArrived);
    const past = new Past({ store, prefix: PREFIX }, { identities });
    const keys = await past.keysAt(undefined, () => true).finally(() => past.close());
    return keys.names;
  };
  const config = { name, bucket: store.name, region: REGION, prefix: PREFIX, encryption, ...more };
  return { store, catalogue, keysAt, config };
}

async function startAgent(encryption: object[], ...copies: { config: object }[]) {
  const options = { etcd, clusterId: await data.id(), encryption, copies: copies.map(({ config }) => config) };
  const agent = new BackupAgent(world, options);
  agent.chores.kinds = [...SHIPPING, 'copyBackups'];
  agents.push(agent);
  agent.start();
  return agent;
}

async function logged(key: string): Promise<number> {
  const revision = await data.put(key, '');
  const log = new ChangeLog(world.bucket, BACKUP_PREFIX);
  await until('the log', async () => (headOf(await log.all()) ?? 0) >= revision);
  return revision;
}

test('each copy opens with its own key alone, and one that is down holds up nothing and catches up', async () => {
  const [west, east] = [await newCopy('west'), await newCopy('east')];
  const agent = await startAgent(kms, west, east);
  const lagOf = (copy: string) => agent.chores.news.backupCopies?.find(({ name }) => name === copy);
  await agent.snapshot();
  expect(await east.keysAt(await logged('a'))).toEqual(['a']);

  const mend = world.sandbox.failRequests(({ path }) => path.startsWith(`/${east.store.name}`), UNAVAILABLE);
  let revision: number;
  try {
    await logged('b');
    await agent.snapshot('audit');
    await agent.snapshot();
    revision = await logged('c');
    expect(await west.keysAt(revision)).toEqual(['a', 'b', 'c']);
    await until('the failure to show', () => lagOf('east')?.error && lagOf('east')!.behindSeconds > 1);
    expect(lagOf('west')!.error).toBeUndefined();
  } finally {
    mend();
  }

  await until('all snapshots', async () => (await east.catalogue.list()).length === 3);
  await until('it to be level', () => lagOf('east')?.behindSeconds === 0 && !lagOf('east')!.error);
  const namesIn = async ({ store }: typeof east) => (await new ChangeLog(store, PREFIX).all()).map(({ key }) => key);
  await until('the whole log', async () => String(await namesIn(east)) === String(await namesIn(west)));
  expect(await east.keysAt(revision)).toEqual(['a', 'b', 'c']);
  expect((await east.catalogue.list()).map(({ pinned, manifest }) => [pinned, manifest.encryptedTo])).toEqual(
    [false, true, false].map((pinned) => [pinned, [east.config.encryption[0]!.recipient]]),
  );
  await expect(east.keysAt(revision, agent.node.keyring.identities(kms as any) as any)).rejects.toThrow('no key');
});

test('a copy that is added later gets the history that its retention keeps, which its pruner then leaves', async () => {
  const earlier = await startAgent(kms);
  for (const key of ['a', 'b', 'c']) {
    await earlier.snapshot();
    await logged(key);
  }
  earlier.stop();
  const retention = { last: 2, hourly: 0, daily: 0, monthly: 0 };
  const west = await newCopy('west', { retention });

  await startAgent(kms, west);

  const changes = async () => (await new ChangeLog(west.store, PREFIX).all()).filter(({ kind }) => kind === 'changes');
  await until('the history', async () => (await west.catalogue.list()).length >= 2 && (await changes()).length >= 2);
  expect(await west.keysAt(4)).toEqual(['a', 'b', 'c']);
  expect((await changes()).map(({ last }) => last)).toEqual([3, 4]);
  expect(await prune(west.catalogue, retention)).toMatchObject({ removed: [], segments: 0, damaged: [] });
});

test('files that members cannot open arrive with the keys that they have', async () => {
  const { identity, encryption } = await ageKey();
  const [same, other] = [await newCopy('same', { encryption: undefined }), await newCopy('other')];
  await (await startAgent(encryption, same, other)).snapshot();
  const revision = await logged('a');

  expect([await same.keysAt(revision, [identity]), await other.keysAt(revision, [identity])]).toEqual([['a'], ['a']]);
});

test('an old roster that cannot be copied keeps no old write out', async () => {
  const earlier = await startAgent(kms);
  await earlier.snapshot();
  const revision = await logged('a');
  await logged('b');
  await earlier.snapshot();
  earlier.stop();
  const span = { clusterId: await data.id(), first: revision, last: revision, firstAtMs: 0, lastAtMs: 0 };
  await new ChangeLog(world.bucket, BACKUP_PREFIX).add(
    { ...span, kind: 'roster', accessVersion: 1 },
    Readable.from([Buffer.from('{}')]),
    [],
  );
  const { copySegment } = BackupCopy.prototype;
  jest.spyOn(BackupCopy.prototype, 'copySegment').mockImplementation(function (this: BackupCopy, key) {
    return key.includes('19700101') ? Promise.reject(new Error('KMS.Disabled')) : copySegment.call(this, key);
  });
  const west = await newCopy('west');

  await startAgent(kms, west);

  const log = new ChangeLog(west.store, PREFIX);
  await until('the old write', async () =>
    (await log.all()).some(({ kind, last }) => kind === 'changes' && last === revision),
  );
});

test('a snapshot that another member has just taken is left to it', async () => {
  const taker = new BackupAgent(world, {
    etcd,
    clusterId: await data.id(),
    encryption: kms,
    index: 1,
    everySeconds: 1800,
  });
  agents.push(taker);
  await taker.snapshot();
  const sweeps = jest.spyOn(BackupCopy.prototype, 'missingSnapshots');

  await startAgent(kms, await newCopy('west'));

  await until('a sweep', () => sweeps.mock.results.length > 0);
  expect(await sweeps.mock.results[0]!.value).toEqual([]);
});
