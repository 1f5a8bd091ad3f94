import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Duration } from 'aws-cdk-lib';
import { InitialData } from '../../lib';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, renewLeases } from '../../lib/etcd/leases';
import { until } from '../sandbox';
import { ApiServer } from '../support/api-server';
import type { EtcdAccess } from '../support/etcd-access';
import { EtcdData } from '../support/etcd-data';
import { startLocalCluster } from '../support/local-cluster';
import { LONG_RUN } from '../support/long-run';
import { run } from '../support/run';
import { STACK, Story } from '../support/story';
import { changesOf, history, randomWorkload } from '../support/workload';

const story = new Story();
const cleanUp: (() => unknown)[] = [];
afterAll(async () => {
  for (const step of cleanUp.reverse()) await step();
});

let old: Awaited<ReturnType<typeof startLocalCluster>>;
let source: EtcdData;
let kubernetes: ApiServer;
let etcd: EtcdAccess;
let stopWriting: () => Promise<void>;
const created: string[] = [];

const oldEndpoints = () => old.members.map(({ target }) => target.url);
const cutover = (...more: string[]) => story.cli('cutover', STACK, '--yes', '--json', ...more);
const untilCaughtUp = (generation: number) =>
  story.untilStatus('the copy', (status) => {
    const isFormed = status.members.every(({ state }) => state === 'serving');
    return status.generation === generation && status.following?.caughtUp && isFormed;
  });

/** On the agents' port, a test can read a copy that is closed to clients. */
function connect(port: number): EtcdData {
  const members = etcd
    .addresses()
    .map((address) => ({ target: { url: `https://${address}:${port}`, tls: etcd.pems } }));
  const data = new EtcdData(...members);
  cleanUp.push(() => data.close());
  return data;
}

async function startKubernetes(env: Record<string, string>): Promise<ApiServer> {
  const server = await ApiServer.start(story.sandbox.directory, env, ['--event-ttl=10s']);
  cleanUp.push(() => server.stop());
  return server;
}

function keepCreatingObjects(): () => Promise<void> {
  let isWriting = true;
  const writing = (async () => {
    for (let count = 0; isWriting; count++, await sleep(200)) {
      const [namespace, name] = [count % 2 ? 'shop' : 'blog', `map-${count}`];
      // One fails when the source loses its leader, and all do once it is fenced.
      await kubernetes.create(`namespaces/${namespace}/configmaps`, name, { data: { count: String(count) } }).then(
        () => created.push(`${namespace}/${name}`),
        () => undefined,
      );
    }
  })();
  return () => ((isWriting = false), writing);
}

story.chapter("a deploy copies the etcd of a busy Kubernetes, and keeps the copy's client port closed", async () => {
  old = await startLocalCluster();
  source = new EtcdData(...old.members.toReversed());
  cleanUp.push(() => (source.close(), old.stop()));
  kubernetes = await startKubernetes({ ETCDCTL_ENDPOINTS: oldEndpoints().join() });
  for (const name of ['shop', 'blog']) await kubernetes.create('namespaces', name);
  cleanUp.push((stopWriting = keepCreatingObjects()));
  const initialData = InitialData.fromCluster({ endpoints: oldEndpoints() });
  const deploy = () => story.deploy({ initialData, snapshots: { changeLog: { maxDelay: Duration.seconds(1) } } });

  await (LONG_RUN ? story.killingAgentsAtEachStep(deploy) : deploy());

  etcd = await story.etcd();
  expect(await story.status()).toMatchObject({ health: 'following', following: { source: oldEndpoints().join() } });
  await expect(etcd.etcdctl(['put', 'too', 'early', '--command-timeout=1s'])).rejects.toThrow(/refused/);
});

story.chapter("the two agree at every revision, across kills of the agents and of the source's leader", async () => {
  const copy = connect(2378);
  const first = await currentRevision(copy);

  await randomWorkload(source, 6, async (step) => {
    if (step === 250) await old.members[0]!.group.kill();
    if (step % 150 !== 10) return;
    const reached = await currentRevision(source);
    await until('the copy to be at work', async () => (await currentRevision(copy)) >= reached);
    story.killAgent(story.seed());
  });

  await until('the leases to end', async () => (await source.all('/expiring/')).length === 0);
  const last = await currentRevision(source);
  const [theirs, ours] = await Promise.all([history(source, first, last), history(copy, first, last)]);
  expect(theirs.some(({ changes }) => changes.length === 1000)).toBe(true);
  expect(changesOf(ours)).toEqual(changesOf(theirs));
  expect((await story.status()).generation).toBe(1);
});

story.longChapter("while the follower's agent is away, the others keep the copy's leases alive", async () => {
  const [copy, agent] = [connect(2378), story.agentPid(story.seed())];
  for (const seconds of [4, 12]) {
    await grantLease(source, String(seconds), seconds);
    await source.put(`/brief/${seconds}`, '', String(seconds));
  }
  await until('the keys', async () => (await copy.all('/brief/')).length === 2);

  process.kill(agent, 'SIGSTOP');
  await until('the leases to end on the source', async () => (await source.all('/brief/')).length === 0);
  const kept = await copy.all('/brief/').finally(() => process.kill(agent, 'SIGCONT'));

  expect(kept).toHaveLength(2);
  await until('the copy to follow', async () => (await copy.all('/brief/')).length === 0);
  expect((await story.status()).generation).toBe(1);
});

story.chapter(
  'a cutover is refused if the source is not quiet when it must be, or is said to be gone and is not',
  async () => {
    expect(await cutover('--timeout', '1s', '--quiet-for', '30s')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('still being written to'),
    });
    expect(await cutover('--source-is-gone')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('source answers'),
    });
    expect((await story.cli('recover', STACK, '--yes')).stderr).toContain('only cdk-etcd cutover may open');
    expect((await story.status()).health).toBe('following');
  },
);

story.longChapter('a role added since the snapshot is refused too, and the source is copied again', async () => {
  await run(etcd.program, ['role', 'add', 'auditor'], { ETCDCTL_ENDPOINTS: oldEndpoints().slice(1).join() });

  expect(await cutover()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Role auditor is only on the source'),
  });

  await untilCaughtUp(2);
  expect(readdirSync(story.onVolume('a-1', 'set-aside'))).toEqual(['lost-copy']);
});

story.chapter('an API server that is never stopped loses no object at the cutover, and its events expire', async () => {
  await kubernetes.create('namespaces/shop/events', 'opened', { involvedObject: { namespace: 'shop' } });
  const [event] = await source.all('/registry/events/shop/');
  // However slow this machine is, the event must still be there to be moved.
  const renewing = setInterval(() => void renewLeases(source, [event!.lease]), 1_000);

  const { code, stdout, stderr } = await cutover().finally(() => clearInterval(renewing));

  expect({ code, stderr }).toMatchObject({ code: 0 });
  await expect(kubernetes.create('namespaces/shop/configmaps', 'too-late')).rejects.toThrow(/corrupt cluster/);
  expect(await connect(2379).all('', JSON.parse(stdout).revision)).toEqual(await source.all());
  await story.untilStatus('a snapshot', ({ health, lastSnapshot }) => health === 'healthy' && lastSnapshot);
  const kinds = ['configmaps', 'namespaces', 'services'];
  const before = await Promise.all(kinds.map((kind) => kubernetes.versions(kind)));
  await stopWriting();
  await kubernetes.stop();
  kubernetes = await startKubernetes(etcd.env());
  const after = await Promise.all(kinds.map((kind) => kubernetes.versions(kind)));
  expect(after).toEqual(before);
  expect(created.length).toBeGreaterThan(20);
  expect(after[0]!.map((each) => each.split('@')[0])).toEqual(expect.arrayContaining(created));
  await until('the event to expire', async () => (await kubernetes.versions('namespaces/shop/events')).length === 0);
  await story.untilHealthy();
  expect(await etcd.etcdctl(['role', 'list'])).toBe(LONG_RUN ? 'auditor' : '');
  expect(await cutover()).toMatchObject({ code: 0, stdout });
});

story.chapter("a namespace's keys are deleted, and a restore to the moment before brings back just that", async () => {
  const data = connect(2379);
  await kubernetes.create('namespaces/shop/configmaps', 'after-the-snapshot');
  for (const member of ['a-0', 'a-1', 'a-2']) story.killAgent(member);
  await kubernetes.create('namespaces/shop/configmaps', 'while-nobody-ships');
  await kubernetes.stop();
  await until('its leases to end', async () => (await data.all('/registry/events/')).length === 0);
  const [state, revision] = [await data.all(), await currentRevision(data)];
  await story.untilStatus('the log', ({ lastLogged }) => lastLogged?.revision === revision);
  const moment = new Date().toISOString();
  await data.removeUnder('/registry/configmaps/shop/');
  await data.put('later', 'write');

  const result = await story.json('restore', STACK, '--at', moment, '--yes');

  expect(result).toMatchObject({ restoredRevision: revision, complete: true });
  await story.untilHealthy();
  expect(await connect(2379).all()).toEqual(state);
  const { stdout } = await story.cli('snapshot', 'list', STACK);
  expect(stdout).toMatch(new RegExp(`ANY MOMENT FROM.* to ${revision + 2}$`, 'ms'));
  const beyond = await story.cli('restore', STACK, '--revision', String(revision + 3), '--yes');
  expect(beyond).toMatchObject({ code: 1, stderr: expect.stringContaining('The log covers') });
});
