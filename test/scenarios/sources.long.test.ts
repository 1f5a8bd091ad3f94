import { setTimeout as sleep } from 'node:timers/promises';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { InitialData } from '../../lib';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, leaseTime } from '../../lib/etcd/leases';
import { until } from '../sandbox';
import { ensureOldEtcd, ensureTools } from '../sandbox/tools';
import type { Props } from '../support/cluster-rig';
import { failureReasons } from '../support/deploy';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd, type LocalEtcdOptions } from '../support/local-etcd';
import { STACK, Story } from '../support/story';

const story = new Story();
const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

const ALONE = { nodeGroups: [{ name: 'a', members: 1 }] };
const AUTH_ON = ['user add root:right', 'role add root', 'user grant-role root root', 'auth enable'];

function connect(target: LocalEtcd['target']): EtcdData {
  const data = new EtcdData({ target });
  cleanUp.push(() => data.close());
  return data;
}

async function startSource(options: LocalEtcdOptions = {}, commands: string[] = []): Promise<LocalEtcd> {
  const etcd = await LocalEtcd.start(options);
  cleanUp.push(() => etcd.stop());
  for (const command of commands) await etcd.etcdctl(...command.split(' '));
  return etcd;
}

async function copyOf({ url, target }: LocalEtcd, password: string): Promise<Props> {
  // As an editor on Windows saves it.
  const SecretString = `\ufeff${JSON.stringify({ ...target.tls, username: 'root', password })}\r\n`;
  const create = new CreateSecretCommand({ Name: `source-${Date.now()}`, SecretString });
  const { ARN } = await new SecretsManagerClient(story.sandbox.clientConfig).send(create);
  return (stack) => {
    const credentials = Secret.fromSecretCompleteArn(stack, 'Source', ARN!);
    return { ...ALONE, initialData: InitialData.fromCluster({ endpoints: [`${url}/`], credentials }) };
  };
}

async function expectFailure(props: Props, reason: RegExp): Promise<void> {
  const { code } = await story.tryDeploy(props);
  expect([code, story.stackStatus()]).toEqual([1, 'ROLLBACK_COMPLETE']);
  expect(failureReasons(story.sandbox, STACK)).toContainEqual(expect.stringMatching(reason));
}

async function connectToCluster(): Promise<EtcdData> {
  const etcd = await story.etcd();
  const login = { name: 'root', password: 'right' };
  return connect({ url: `https://${etcd.addresses()[0]}:2379`, tls: etcd.pems, login });
}

story.chapter('a source that is unreachable fails the deploy with that reason', async () => {
  const source = await startSource();
  await source.kill();
  const initialData = InitialData.fromCluster({ endpoints: [source.url] });

  await expectFailure({ ...ALONE, initialData }, /Cannot reach the source/);

  expect(story.sandbox.lambdaLogs()).toContain('ECONNREFUSED');
});

story.chapter('so does one that refuses the login, which is left untouched', async () => {
  const source = await startSource({ tls: true }, ['put kept here', ...AUTH_ON]);

  await expectFailure(await copyOf(source, 'wrong-password'), /the login was refused/);

  expect(await currentRevision(connect(source.target))).toBe(2);
  expect((await story.diagnostics()) + JSON.stringify(story.sandbox.stack(STACK))).not.toContain('wrong-password');
});

story.chapter('and one that compacts too fast', async () => {
  const source = await startSource();
  const data = connect(source.target);
  let [isCompacting, writes] = [true, 0];
  const compacting = (async () => {
    for (; isCompacting; writes++, await sleep(50)) await data.compact();
  })();
  const initialData = InitialData.fromCluster({ endpoints: [source.url] });

  await expectFailure({ ...ALONE, initialData }, /compacts too fast/).finally(() => (isCompacting = false));

  await compacting;
  expect(await currentRevision(data)).toBe(1 + writes);
});

story.chapter('etcd 3.1 behind TLS and a login is copied, and opened after it is lost for good', async () => {
  const source = await startSource({ tls: true, build: await ensureOldEtcd('3.1.12') }, AUTH_ON);
  const data = connect({ ...source.target, login: { name: 'root', password: 'right' } });
  await grantLease(data, '7', 600);
  await data.put('leased', 'before', '7');
  await story.deploy(await copyOf(source, 'right'));
  const revision = await data.put('followed', 'after', '7');
  const all = await data.all();
  await story.untilStatus('the write', ({ following }) => following?.revision === revision);
  await source.kill();
  await story.untilStatus('the loss', ({ waitingFor }) => waitingFor.join().includes('Cannot reach the source'));

  expect(await story.cli('cutover', STACK, '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not following'),
  });
  expect(await story.json('cutover', STACK, '--yes', '--source-is-gone')).toMatchObject({ revision });

  await story.untilStatus('a snapshot', ({ lastSnapshot }) => lastSnapshot);
  const moved = await connectToCluster();
  expect(await until('the member to restart', () => moved.all())).toEqual(all);
  expect(await leaseTime(moved, '7')).toMatchObject({ grantedSeconds: 600 });
  await story.destroy();
});

story.chapter("etcd 3.2 cannot be fenced, so its cutover needs the operator's word", async () => {
  const source = await startSource({ build: await ensureOldEtcd('3.2.21') }, ['put kept here']);
  await story.deploy({ ...ALONE, initialData: InitialData.fromCluster({ endpoints: [source.url] }) });

  expect(await story.cli('cutover', STACK, '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot be fenced'),
  });
  expect(await story.json('cutover', STACK, '--yes', '--writers-are-stopped')).toMatchObject({
    revision: 2,
    fenced: false,
  });

  await source.etcdctl('put', 'overlooked', 'writer');
  await story.untilStatus('the late write', ({ waitingFor }) => waitingFor.join().includes('from revision 3'));
  await story.destroy();
});

story.chapter(
  'etcd 3.4 with auth on is fenced only if its clients are trusted, and a cluster of one goes back',
  async () => {
    const source = await startSource({ tls: true, build: (await ensureTools()).etcd['3.4'] }, AUTH_ON);
    const data = connect({ ...source.target, login: { name: 'root', password: 'right' } });
    await story.deploy(await copyOf(source, 'right'));

    expect(await story.cli('cutover', STACK, '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('lets any client change users and roles'),
    });
    const revision = await data.put('still', 'open');
    expect(await story.json('cutover', STACK, '--yes', '--clients-are-trusted')).toMatchObject({
      revision,
      fenced: true,
    });
    await expect(data.put('now', 'fenced')).rejects.toThrow(/corrupt cluster/);

    await story.json('cutover', STACK, '--yes', '--undo');
    await data.put('open', 'again');
    await story.untilStatus('the new copy', ({ following }) => following?.revision === revision + 1);
    await story.destroy();
  },
);

story.chapter('a v2 tree, with TTLs, nested directories and non-ASCII keys, becomes a v3 cluster', async () => {
  const source = await startSource({ build: await ensureOldEtcd('3.1.12') });
  const tree: Record<string, Record<string, string>> = {
    '/app/deep/er/key': { value: 'a&b=c\n' },
    '/app/ключ/日本': { value: 'größe 🙂' },
    '/app/folder': { dir: 'true', ttl: '900' },
    '/app/folder/child': { value: 'c' },
    '/app/empty': { dir: 'true' },
    '/app/_hidden': { value: 'h' },
  };
  for (const [path, fields] of Object.entries(tree)) {
    await fetch(`${source.url}/v2/keys${path}`, { method: 'PUT', body: new URLSearchParams(fields) });
  }

  const initialData = InitialData.fromV2Cluster({ endpoints: [source.url], hiddenPaths: ['app/_hidden/'] });
  await story.deploy({ ...ALONE, initialData });

  const moved = await connectToCluster();
  const rows = (await moved.all()).map(async ({ key, value, lease }) => [
    key.toString(),
    value.toString(),
    Math.round(((await leaseTime(moved, lease))?.secondsLeft ?? 0) / 900),
  ]);
  expect(await Promise.all(rows)).toEqual([
    ['/app/_hidden', 'h', 0],
    ['/app/deep/er/key', 'a&b=c\n', 0],
    ['/app/folder/child', 'c', 1],
    ['/app/ключ/日本', 'größe 🙂', 0],
  ]);
  await until('the note', async () => (await story.status()).notes.join().includes('"/app/empty"'));
});
