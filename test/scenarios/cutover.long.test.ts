import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { InitialData } from '../../lib';
import { grantLease, leaseTime } from '../../lib/etcd/leases';
import { until } from '../sandbox';
import type { EtcdAccess } from '../support/etcd-access';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { startCdkEtcd } from '../support/run';
import { MEMBERS, STACK, Story } from '../support/story';

const story = new Story();
const cleanUp: (() => unknown)[] = [];
afterAll(async () => {
  for (const step of cleanUp.reverse()) await step();
});

const LOCK_SECONDS = 15;

let old: LocalEtcd;
let source: EtcdData;
let etcd: EtcdAccess;
let copy: EtcdData;
let holder: ReturnType<typeof lock>;
const acknowledged: string[] = [];

const cutover = (...more: string[]) => story.cli('cutover', STACK, '--yes', ...more);
const untilFollowing = (generation: number) =>
  story.untilStatus('the copy', (status) => {
    const isFormed = status.members.every(({ state }) => state === 'serving') && status.waitingFor.length === 0;
    return status.generation === generation && status.following?.caughtUp && isFormed;
  });

/** On the agents' port, a test can read a copy that is closed to clients. */
function connectToCopy(): EtcdData {
  const data = new EtcdData(
    ...etcd.addresses().map((address) => ({ target: { url: `https://${address}:2378`, tls: etcd.pems } })),
  );
  cleanUp.push(() => data.close());
  return data;
}

/** It is never told of a cutover. */
function keepWriting(): () => Promise<void> {
  let isWriting = true;
  const writing = (async () => {
    for (let count = 0; isWriting; count++, await sleep(20))
      await source.put(`/written/${count}`, '').then(
        () => acknowledged.push(`/written/${count}`),
        () => undefined,
      );
  })();
  return () => ((isWriting = false), writing);
}

async function untilWriterGoesOn(): Promise<void> {
  const before = acknowledged.length;
  await until('the source to take writes', () => acknowledged.length > before);
}

function lock(env: Record<string, string>) {
  const child = spawn(etcd.program, ['lock', '/lock', `--ttl=${LOCK_SECONDS}`], { env });
  let printed = '';
  child.stdout.on('data', (text) => (printed += text));
  const kill = () => child.kill('SIGKILL');
  cleanUp.push(kill);
  return { holds: () => printed !== '', kill };
}

/** Signals the follower's agent as it is about to record the cutover, which is its second write. The source is fenced by then. */
async function signalUnderFence(signal: NodeJS.Signals): Promise<number> {
  const agent = story.agentPid(story.seed());
  let writes = 0;
  const resume = story.sandbox.failRequests(
    ({ method, path }) =>
      method === 'PUT' && path.endsWith('/record.json') && ++writes === 2 && process.kill(agent, signal),
    { status: 403, code: 'AccessDenied' },
  );
  await until('the cutover to be proven', () => writes >= 2).finally(resume);
  return agent;
}

/** Until a lease of the lock's length that nobody renews has ended on the copy. */
async function outlastAnUnrenewedLease(): Promise<void> {
  await grantLease(copy, '99', LOCK_SECONDS + 2);
  await until('a lease to end', async () => !(await leaseTime(copy, '99')));
}

story.chapter('a source has a writer and the holder of a lock, and is copied', async () => {
  old = await LocalEtcd.start();
  source = new EtcdData(old);
  cleanUp.push(() => (source.close(), old.stop()), keepWriting());

  await story.deploy({ initialData: InitialData.fromCluster({ endpoints: [old.url] }) });

  etcd = await story.etcd();
  copy = connectToCopy();
  holder = lock(old.env);
  await until('the lock', holder.holds);
  expect(await cutover('--undo')).toMatchObject({ code: 1, stderr: expect.stringContaining('no cutover to undo') });
});

story.chapter('a cutover whose agent is killed under the fence fails, and lifts it', async () => {
  const [result] = await Promise.all([cutover(), signalUnderFence('SIGKILL')]);

  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('interrupted while the source was fenced') });
  expect(await old.etcdctl('alarm', 'list')).toBe('');
  await untilWriterGoesOn();
  await untilFollowing(1);
});

story.chapter('if that agent is frozen and the command is killed, the other members lift it', async () => {
  const command = startCdkEtcd(story.sandbox.env, 'cutover', STACK, '--yes');
  cleanUp.push(command.stop);
  const agent = await signalUnderFence('SIGSTOP');

  try {
    command.stop('SIGKILL');
    await expect(source.put('refused', '')).rejects.toThrow(/corrupt cluster/);
    await untilWriterGoesOn();
  } finally {
    process.kill(agent, 'SIGCONT');
  }

  expect(await untilFollowing(1)).toMatchObject({ lastFailure: expect.stringContaining('a command that has ended') });
  await untilWriterGoesOn();
});

story.chapter('a cutover loses none of the writes of a writer that goes on, and the source takes no more', async () => {
  expect(await story.json('cutover', STACK, '--yes')).toMatchObject({ fenced: true });

  await expect(source.put('late', '')).rejects.toThrow(/corrupt cluster/);
  await story.untilHealthy();
  const keys = (await copy.all('/written/')).map(({ key }) => key.toString());
  expect(keys.sort()).toEqual(acknowledged.toSorted());
});

story.chapter('--undo gives the source its writes back, and it is copied anew', async () => {
  expect(await cutover('--undo')).toMatchObject({ code: 0 });

  await untilWriterGoesOn();
  await untilFollowing(2);
  await expect(etcd.etcdctl(['put', 'too', 'late', '--command-timeout=1s'])).rejects.toThrow(/refused/);
  copy = connectToCopy();
});

story.chapter(
  'a lock that is held on the source is not given out on the copy, though every agent restarts',
  async () => {
    expect(await cutover()).toMatchObject({ code: 0 });
    await story.untilHealthy();
    const second = lock(etcd.env());

    for (const member of MEMBERS) story.killAgent(member);
    await outlastAnUnrenewedLease();

    expect(second.holds()).toBe(false);
    holder.kill();
    await until('the second client to get the lock', second.holds);
  },
);

story.chapter('once the new cluster has had a write, --undo is refused, and both sides stay as they are', async () => {
  expect(await cutover('--undo')).toMatchObject({ code: 1, stderr: expect.stringContaining('has been written to') });

  await etcd.put('still', 'open');
  await expect(source.put('late', '')).rejects.toThrow(/corrupt cluster/);
});

story.chapter(
  'a write that gets past a disarmed fence is reported, also once the source has stopped and an agent has restarted',
  async () => {
    const isReported = ({ health, waitingFor }: { health: string; waitingFor: readonly string[] }) =>
      health === 'degraded' &&
      waitingFor.filter((reason) => reason.includes('after the cutover')).length === MEMBERS.length;
    await old.etcdctl('alarm', 'disarm');
    await story.untilStatus('the late write', isReported);
    await old.kill();

    const reportsOf = () =>
      story.sandbox.calls.filter(({ method, path }) => method === 'PUT' && path.includes('/status/a-0'));
    const before = reportsOf().length;
    story.killAgent('a-0');
    await until('the new agent to report twice', () => reportsOf().length > before + 1);

    expect(isReported(await story.status())).toBe(true);
  },
);
