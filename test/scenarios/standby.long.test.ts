// A primary and its standby in two Regions, under an API server that knows both and is never stopped.
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { Size } from 'aws-cdk-lib';
import { readAuth } from '../../lib/etcd/auth';
import { takesPassword } from '../../lib/etcd/auth-changes';
import type { KeyPair } from '../../lib/etcd/certificates';
import { currentRevision, read } from '../../lib/etcd/kv';
import { PORTS } from '../../lib/model/layout';
import { compareKeys } from '../../lib/replication/compare';
import { until, type Call } from '../sandbox';
import { ApiServer } from '../support/api-server';
import type { EtcdAccess } from '../support/etcd-access';
import { FULL_RUN } from '../support/long-run';
import { RoamingWriter } from '../support/roaming-writer';
import { startCdkEtcd } from '../support/run';
import { Site } from '../support/standby-pair';
import { Story, succeeded } from '../support/story';
import { knock } from '../support/tls-probe';

const cleanUp: (() => unknown)[] = [];
afterAll(async () => {
  for (const step of cleanUp.reverse()) await step();
});
const story = new Story();

let [east, west]: Site[] = [];
let [eastEtcd, westEtcd]: EtcdAccess[] = [];
let apiServer: ApiServer;
let writer: RoamingWriter;
let lease: string;
let revoked: KeyPair;
let objects = 0;

const ONE = { nodeGroups: [{ name: 'a', members: 1 }] };
const peek = async (site: Site) => {
  const data = await site.peek();
  cleanUp.push(() => data.close());
  return data;
};
const makeObject = () =>
  until(
    'the API server to write',
    () => apiServer.create('namespaces/default/configmaps', `made-${objects++}`).then(() => true),
    120_000,
    500,
  );
const versions = () => until('the API server to list', () => apiServer.versions('configmaps'), 60_000, 500);

/** The acknowledged writes that a cluster lacks, or has under another revision. */
async function missingFrom(etcd: EtcdAccess, writes = [...writer.acknowledged]) {
  const listed = await until(
    'a read',
    () => etcd.etcdctl(['get', '/roaming/', '--prefix', '--keys-only', '-w', 'json']),
    60_000,
    500,
  );
  const held = new Map<string, number>(
    JSON.parse(listed).kvs.map(({ key, mod_revision }: any) => [atob(key), mod_revision]),
  );
  return writes.filter(({ key, revision }) => held.get(key) !== revision);
}

async function switchTo(site: Site, etcd: EtcdAccess): Promise<void> {
  await makeObject();
  const before = await versions();

  const result = await site.rig.json(...site.promotion);

  expect(result).toMatchObject({ planned: true, sharedRevision: result.revision });
  await writer.untilWritesTo(etcd.addresses());
  await site.rig.untilHealthy();
  expect(await missingFrom(etcd)).toEqual([]);
  await makeObject();
  expect(await versions()).toEqual(expect.arrayContaining(before));
  expect(await etcd.etcdctl(['lease', 'timetolive', lease, '--keys'])).toMatch(/granted with TTL\(600s\).*\/leased/);
}

story.chapter("a standby in another Region follows its primary's writes and leases, and is closed", async () => {
  [east, west] = await Site.pair(story);
  succeeded(
    await story.tryDeploy(
      east.props(undefined, ONE),
      (cluster) => FULL_RUN && cluster.addClient('old', { admin: true }),
    ),
  );
  eastEtcd = await story.etcd();
  await eastEtcd.put('/early', 'before the standby');
  await west.rig.deploy(west.props({}, FULL_RUN ? {} : ONE));
  westEtcd = await west.rig.etcd();

  const addresses = [...eastEtcd.addresses(), ...westEtcd.addresses()];
  writer = new RoamingWriter(addresses, eastEtcd.pems);
  cleanUp.push(() => writer.stop());
  apiServer = await ApiServer.start(story.sandbox.directory, eastEtcd.env(addresses));
  cleanUp.push(() => apiServer.stop());
  lease = /lease (\w+)/.exec(await eastEtcd.etcdctl(['lease', 'grant', '600']))![1]!;
  await eastEtcd.etcdctl(['put', '/leased', 'x', '--lease', lease]);
  const revision = await eastEtcd.put('/late', 'after it');

  const standby = await peek(west);
  await until('the write', async () => (await currentRevision(standby)) >= revision);
  expect(await compareKeys(await peek(east), standby, revision)).toBeUndefined();
  expect(await west.untilStandby()).toMatchObject({
    lastSnapshot: null,
    standby: { source: 's3://vault-us-west-2/etcd/' },
  });
  await expect(westEtcd.etcdctl(['--dial-timeout=1s', '--command-timeout=1s', 'get', '/late'])).rejects.toThrow();
  expect(await west.rig.cli('restore', 'Standby', '--at', 'latest', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('only cdk-etcd promote'),
  });
});

story.fullRunChapter('it learns of a client that the primary revokes, and can be deployed to meanwhile', async () => {
  const { physicalId } = story.sandbox
    .stack(story.stackName)!
    .resources.find(({ type, logicalId }) => type === 'AWS::SecretsManager::Secret' && /old/i.test(logicalId))!;
  revoked = JSON.parse(
    (await new SecretsManager(story.sandbox.clientConfig).getSecretValue({ SecretId: physicalId })).SecretString!,
  );
  const admits = async (address: string) => (await knock(address, PORTS.agent, revoked)).outcome === 'admitted';
  expect(await admits(westEtcd.addresses()[0]!)).toBe(true);

  await story.deploy(east.props(undefined, ONE));
  await west.rig.deploy(west.props({}, { quota: Size.gibibytes(3) }));

  await until(
    'the standby to refuse it',
    async () => !(await Promise.all(westEtcd.addresses().map(admits))).includes(true),
    120_000,
    500,
  );
  const { generation, quotaBytes } = await west.untilStandby();
  expect({ generation, quotaBytes }).toEqual({ generation: 1, quotaBytes: 3 * 2 ** 30 });
});

story.fullRunChapter(
  'a switchover whose last writes cannot reach the standby, and whose command is killed, leaves the primary',
  async () => {
    await story.untilHealthy();
    const isOffer = ({ method, path }: Call) => method === 'PUT' && path.endsWith('.offer.json');
    const release = west.rig.sandbox.holdRequests(isOffer);
    const command = startCdkEtcd(west.rig.sandbox.env, ...west.promotion);
    cleanUp.push(command.stop);
    await until('the offer', () => west.rig.sandbox.calls.some(isOffer), 120_000);
    command.stop('SIGKILL');
    await expect(eastEtcd.put('/refused', 'x')).rejects.toThrow(/corrupt cluster/);

    await writer.untilWritesTo(eastEtcd.addresses()).finally(release);

    await west.untilStandby();
    expect(writer.pausesMs(eastEtcd.addresses())).toEqual([]);
    // The standby's request outlives its command.
    const isFree = async () =>
      !/request is under way/.test((await west.rig.cli('member', 'replace', 'Standby', 'a-2', '--yes')).stderr);
    await until('the request to lapse', isFree, 180_000, 5_000);
    await west.untilStandby();
  },
);

story.chapter('a planned switchover loses nothing, and keeps every resourceVersion', async () => {
  await story.untilHealthy();
  await switchTo(west, westEtcd);

  await story.untilStatus('it to have stepped down', ({ health }) => health === 'stepped-down');
  await until(
    'its port to close',
    async () => (await knock(eastEtcd.addresses()[0]!, PORTS.client, eastEtcd.pems)).outcome !== 'admitted',
  );
  expect(await west.rig.json(...west.promotion)).toMatchObject({ planned: true });
  await west.rig.untilHealthy();
});

story.chapter('the old primary becomes the standby, and takes the users that are made meanwhile', async () => {
  await story.deploy(east.props({}, ONE));
  await east.untilStandby();

  const commands = [
    'user add root --no-password',
    'user grant-role root root',
    'user add client --no-password',
    'user grant-role client root',
    'role add reader',
    'role grant-permission reader read /late',
    'user add app:first',
    'user grant-role app reader',
    'auth enable',
  ];
  for (const command of commands) await westEtcd.etcdctl(command.split(' '));
  await westEtcd.etcdctl(['user', 'add', 'later:second']);

  const standby = await peek(east);
  await until('the last user, and auth', async () => {
    const { users, enabled } = await readAuth(standby);
    return enabled && users.has('later');
  });
  expect(await takesPassword(standby, 'app', 'first')).toBe(true);
  expect(await takesPassword(standby, 'app', 'second')).toBe(false);
});

story.chapter('the way back is the same command, with auth on', async () => {
  await switchTo(east, eastEtcd);

  expect(await eastEtcd.etcdctl(['--user', 'app:first', 'get', '/late', '--print-value-only'])).toBe('after it');
  await west.untilStandby();
});

story.fullRunChapter('the standby follows a restore of the primary', async () => {
  await story.untilHealthy();
  const { generation } = await west.untilStandby();
  const revision = await eastEtcd.put('/state', 'right');
  await eastEtcd.put('/state', 'wrong');

  await story.json('restore', story.stackName, '--revision', String(revision), '--yes');

  await west.untilStandby((status) => status.generation! > generation!);
  expect((await read(await peek(west), { key: Buffer.from('/state') })).kvs[0]!.value.toString()).toBe('right');
});

let bringBack: () => Promise<void>;
let stranded: string;

story.chapter("with the primary's Region gone, the standby opens with all but the last moments", async () => {
  await story.untilHealthy();
  await writer.untilWritesTo(eastEtcd.addresses());
  const from = writer.acknowledged.length;
  await makeObject();
  const before = await versions();
  const level = writer.acknowledged.length + 100;
  await until('more writes', () => writer.acknowledged.length > level);
  // How soon a write gets there is the benchmark's to say.
  const [standby, shipped] = [await peek(west), writer.acknowledged.at(-1)!.revision];
  await until('the standby to have them', async () => (await currentRevision(standby)) >= shipped);
  const mend = story.sandbox.failRequests(({ method, path }) => method === 'PUT' && path.includes('/log/'), {
    status: 503,
    code: 'SlowDown',
  });
  await eastEtcd.put((stranded = '/stranded'), 'only in the east');
  bringBack = await story.sandbox.takeAway().finally(mend);
  const written = writer.acknowledged.slice(from);

  const asked = await west.rig.cli('promote', 'Standby', '--primary-is-gone');
  const result = await west.rig.json('promote', 'Standby', '--primary-is-gone', '--yes');

  expect(asked).toMatchObject({ code: 1, stderr: expect.stringMatching(/will be lost[^]*add --yes/) });
  expect(result.revision).toBeGreaterThan(written.at(-1)!.revision + 1e8);
  const lost = await missingFrom(westEtcd, written);
  expect(lost.filter(({ revision }) => revision <= shipped)).toEqual([]);
  expect(await westEtcd.get(stranded)).toBe('');
  await makeObject();
  expect(await versions()).toEqual(expect.arrayContaining(before));
});

story.chapter(
  'the primary that comes back takes no write, keeps its last ones readable, and becomes the standby',
  async () => {
    const from = writer.acknowledged.length;
    const own = new RoamingWriter(eastEtcd.addresses(), eastEtcd.pems);
    cleanUp.push(() => own.stop());

    await bringBack();

    await east.untilStandby();
    expect(own.acknowledged).toEqual([]);
    expect(await missingFrom(westEtcd, writer.acknowledged.slice(from))).toEqual([]);
    expect((await story.cli('history', story.stackName, stranded)).stdout).toContain('only in the east');
    expect((await read(await peek(east), { key: Buffer.from(stranded) })).kvs).toEqual([]);
  },
);
