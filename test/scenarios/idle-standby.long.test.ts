// A primary and its standby that nobody writes to, so that no segment of the change log moves things on.
import { writeFileSync } from 'node:fs';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { Duration } from 'aws-cdk-lib';
import type { EtcdClientOptions } from '../../lib';
import { read } from '../../lib/etcd/kv';
import { until } from '../sandbox';
import { damage } from '../support/damage';
import type { EtcdAccess } from '../support/etcd-access';
import { run } from '../support/run';
import { Site } from '../support/standby-pair';
import { Story, succeeded } from '../support/story';

const story = new Story();
const ONE = { nodeGroups: [{ name: 'a', members: 1 }] };
const COMPARING = { upkeep: { compareEvery: Duration.minutes(1) } };

let [east, west]: Site[] = [];
let [eastEtcd, westEtcd]: EtcdAccess[] = [];

const revisionOf = async (etcd: EtcdAccess): Promise<number> =>
  JSON.parse(await until('a read', () => etcd.etcdctl(['get', 'x', '-w', 'json']), 60_000, 500)).header.revision;

async function switchTo(site: Site): Promise<void> {
  await site.untilStandby();
  await site.other.rig.untilHealthy();
  const revision = await revisionOf(await site.other.rig.etcd());

  expect(await site.rig.json(...site.promotion)).toMatchObject({ planned: true, revision });

  expect(await revisionOf(await site.rig.etcd())).toBe(revision);
  await site.rig.untilHealthy();
}

story.chapter('a cluster that was never written to has a standby', async () => {
  [east, west] = await Site.pair(story);
  await story.deploy(east.props(undefined, ONE));
  await west.rig.deploy(west.props({}, COMPARING));
  await story.deploy(east.props({}, ONE));
  [eastEtcd, westEtcd] = [await story.etcd(), await west.rig.etcd()];

  expect(await west.untilStandby()).toMatchObject({ revision: 1 });
});

story.chapter('they change places and change back, with no write between', async () => {
  await switchTo(west);
  await switchTo(east);

  expect(await revisionOf(eastEtcd)).toBe(1);
});

story.chapter("a standby's member whose data has diverged joins anew, with the majority's", async () => {
  await eastEtcd.put('precious', 'genuine-article');
  const [address] = west.rig.machineOf('a-1').interfaceAddresses;
  const readThere = async () => {
    const data = await west.peek([address!]);
    const { kvs } = await read(data, { key: Buffer.from('precious') }).finally(() => data.close());
    return kvs[0]?.value.toString();
  };
  await until('the write', async () => (await readThere()) === 'genuine-article', 120_000);
  // etcd answers from a buffer until another write has been committed.
  const revision = await eastEtcd.put('other', 'write');
  await west.untilStandby((status) => status.revision === revision);

  await until('the damage', () => damage(west.rig.onVolume('a-1', 'data'), 'genuine-article', 'counterfeit-one'));
  expect(await readThere()).toBe('counterfeit-one');

  await until('the true value', async () => (await readThere()) === 'genuine-article', 240_000, 1_000);
  await west.rig.untilStatus('three voters', ({ health }) => health === 'standby');
});

story.chapter('a switchover takes a lease that has no key, from a primary that is compacted to its head', async () => {
  const lease = /lease (\w+)/.exec(await eastEtcd.etcdctl(['lease', 'grant', '3000']))![1]!;
  await eastEtcd.etcdctl(['compact', String(await revisionOf(eastEtcd)), '--physical']);

  await switchTo(west);

  expect(await westEtcd.etcdctl(['lease', 'timetolive', lease])).toContain('granted with TTL(3000s)');
  expect(await westEtcd.get('precious')).toBe('genuine-article');
});

story.chapter('a switchover follows a restore, with no write after the jump in revision', async () => {
  await west.rig.untilHealthy();
  const { generation } = await east.untilStandby();
  const { revision } = await west.rig.json('restore', west.rig.stackName, '--at', 'latest', '--yes');
  await east.untilStandby((status) => status.generation! > generation!);

  await switchTo(east);

  expect(await eastEtcd.put('precious', 'newer')).toBe(revision + 1);
});

story.chapter("the primary's template decides the rights of the credentials that the other stack issued", async () => {
  const deployWith = async (site: Site, rights?: EtcdClientOptions) => {
    const props = site.props({}, site === east ? ONE : COMPARING);
    succeeded(await site.rig.tryDeploy(props, (cluster) => rights && cluster.addClient('api', rights)));
  };
  for (const site of [east, west]) await deployWith(site, { readWrite: ['/api/'] });
  const { physicalId: SecretId } = story.sandbox
    .stack(story.stackName)!
    .resources.find(({ type, logicalId }) => type === 'AWS::SecretsManager::Secret' && /api/i.test(logicalId))!;
  const pems = JSON.parse(
    (await new SecretsManager(story.sandbox.clientConfig).getSecretValue({ SecretId })).SecretString!,
  );
  for (const name of ['cert', 'key']) writeFileSync(story.file(`api-${name}.pem`), pems[name]);
  const allowed = async (etcd: EtcdAccess) => {
    const env = { ...etcd.env(), ETCDCTL_CERT: story.file('api-cert.pem'), ETCDCTL_KEY: story.file('api-key.pem') };
    const may = async (...args: string[]) => {
      const { code, stderr } = await run(etcd.program, args, env);
      if (code !== 0 && !stderr.includes('permission denied')) throw new Error(stderr);
      return code === 0 ? args[0]! : [];
    };
    return until('an answer', async () => [await may('get', '/api/x'), await may('put', '/api/x', 'y')].flat());
  };

  await switchTo(west);
  expect(await allowed(westEtcd)).toEqual(['get', 'put']);
  await deployWith(west, { read: ['/api/'] });
  expect(await allowed(westEtcd)).toEqual(['get']);
  await deployWith(west);
  expect(await allowed(westEtcd)).toEqual([]);
  await switchTo(east);
  expect(await allowed(eastEtcd)).toEqual([]);
});

story.chapter("with the idle primary's Region gone, the standby opens with everything", async () => {
  const revision = await revisionOf(eastEtcd);
  await west.untilStandby((status) => status.revision === revision);
  await story.sandbox.takeAway();

  const { code, stdout } = await west.rig.cli('promote', west.rig.stackName, '--primary-is-gone', '--yes');

  expect([code, stdout]).toEqual([0, expect.stringContaining(`every write up to revision ${revision}.`)]);
  expect(await westEtcd.get('precious')).toBe('newer');
});
