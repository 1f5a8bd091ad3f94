// Members that are neither up nor down. It takes a quarter of an hour, most of it the agents' own patience.
import { Worker } from 'node:worker_threads';
import { until } from '../sandbox';
import { EtcdData } from '../support/etcd-data';
import { slowDisk } from '../support/slow-disk';
import { MEMBERS, Story } from '../support/story';
import type { ContinuousWriter } from '../support/writer';

const story = new Story();
let writer: ContinuousWriter;

const logOf = async (member: string) => story.machineOf(member).machine.log();
const terminations = () => story.sandbox.calls.filter(({ action }) => action === 'TerminateInstances');

story.chapter('a cluster with every default is written to', async () => {
  await story.deploy();
  writer = await story.startWriting();
});

story.chapter('slow disks all over, busy cores and a flood of writes restart nothing, and move nothing', async () => {
  const { pems, dnsName } = await story.etcd();
  const url = `https://${story.machineOf('a-0').interfaceAddresses[0]}:2379`;
  const data = new EtcdData({ target: { url, tls: { ...pems, serverName: dnsName } } });
  const pids = MEMBERS.map((member) => story.etcdPid(member));
  const cures = await Promise.all(pids.map((pid) => slowDisk(pid, 120)));
  const hogs = Array.from({ length: 4 }, () => new Worker('for (;;);', { eval: true }));
  const flood = async (lane: number) => {
    for (let count = 0; count < 120; count++)
      await data.put(`/flood/${lane}`, 'x'.repeat(2_000)).catch(() => undefined);
  };

  await Promise.all(Array.from({ length: 64 }, (_, lane) => flood(lane)));

  await Promise.all([...hogs.map((hog) => hog.terminate()), ...cures.map((cure) => cure())]);
  data.close();
  expect(MEMBERS.map((member) => story.etcdPid(member))).toEqual(pids);
  expect((await Promise.all(MEMBERS.map(logOf))).join()).not.toContain('the leader, since');
});

story.chapter("leadership leaves a slow disk, and the member's etcd runs on", async () => {
  const leader = (await story.untilHealthy()).leader!;
  const pid = story.etcdPid(leader);
  const cure = await slowDisk(pid, 120);

  await story.untilStatus('another leader', (status) => status.leader && status.leader !== leader).finally(cure);

  expect(await logOf(leader)).toMatch(/making a-\d the leader, since a flush takes 1\d\d ms here/);
  expect(story.etcdPid(leader)).toBe(pid);
});

async function untilReplaced(member: string, instanceId: string): Promise<void> {
  const beganMs = Date.now();
  await until(
    'the termination',
    () => JSON.stringify(terminations().at(-1)?.input ?? '').includes(instanceId),
    420_000,
    1_000,
  );
  await story.untilHealthy();
  process.stderr.write(`${member} served again after ${Math.round((Date.now() - beganMs) / 1000)} s\n`);
  expect(story.machineOf(member).instanceId).not.toBe(instanceId);
  expect(await writer.lostKeys()).toEqual([]);
}

story.chapter('a machine that hangs is replaced', async () => {
  const { instanceId } = story.machineOf('a-1');

  for (const pid of [story.agentPid('a-1'), story.etcdPid('a-1')]) process.kill(pid, 'SIGSTOP');

  await untilReplaced('a-1', instanceId);
  expect(terminations()).toHaveLength(1);
});

story.chapter('a dead machine that holds its volume is made to let go, and its successor is left alone', async () => {
  const { instanceId } = story.machineOf('a-2');

  story.sandbox.killAndStick(instanceId);

  await story.untilStatus('the successor', ({ waitingFor }) => waitingFor.join().includes(`held by ${instanceId}`));
  await untilReplaced('a-2', instanceId);
  expect(terminations()).toHaveLength(2);
});
