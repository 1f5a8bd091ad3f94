import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Size } from 'aws-cdk-lib';
import { InitialData } from '../../lib';
import { Connection } from '../../lib/etcd/grpc/connection';
import { currentRevision } from '../../lib/etcd/kv';
import { ClusterRig, STACK } from '../support/cluster-rig';
import type { EtcdAccess } from '../support/etcd-access';
import { EtcdData } from '../support/etcd-data';
import type { LocalEtcd } from '../support/local-etcd';
import { BASELINE_KEYS, baselineEntry, PUT, startBaselineEtcd } from './baseline-data';
import type { Figure } from './benchmark';
import { mirrorKeysPerSecond } from './migrate';
import { writeWhile } from './steady-writer';

const FOLLOW = { perSecond: 1000, seconds: 30 };
/** While the cutover compares. */
const CUTOVER_WRITE_EVERY_MS = 10;
const BACKLOG = { perSecond: 2500, seconds: 8 };

/** Deploys a copy of the baseline's keys, or of a multiple of them. */
async function withCopy(
  { scale, members }: { scale: number; members: number },
  measure: (rig: ClusterRig, source: LocalEtcd) => Promise<Figure[]>,
): Promise<Figure[]> {
  const [rig, { etcd, stop }] = [new ClusterRig(), await startBaselineEtcd(scale)];
  process.env.CDK_VALIDATION = 'false';
  try {
    const mirror = await mirrorKeysPerSecond(etcd);
    await rig.start();
    const initialData = InitialData.fromCluster({ endpoints: [etcd.url] });
    await rig.deploy({ initialData, nodeGroups: [{ name: 'a', members }], quota: Size.gibibytes(8) });
    const rateUntil = async (step: string) => (scale * BASELINE_KEYS) / (await secondsUntil(rig, step));
    const [bulk, serving] = [await rateUntil('recording the initial data'), await rateUntil('this member is a voter')];
    const afterBulk = peakMegabytes(rig);
    return [
      { what: 'etcdctl make-mirror', value: mirror, unit: 'keys/s' },
      { what: 'Bulk, until the keys are on disk', value: bulk, unit: 'keys/s' },
      { what: 'Bulk, until etcd serves them', value: serving, unit: 'keys/s' },
      { what: "The first's time, of make-mirror's", value: (100 * mirror) / bulk, unit: '%', limit: 4 },
      { what: 'Peak resident by then', value: afterBulk, unit: 'MB', limit: 300 },
      ...(await measure(rig, etcd)),
      { what: 'Peak resident in all', value: peakMegabytes(rig), unit: 'MB', limit: 300 },
    ];
  } finally {
    await rig.stop();
    await stop();
  }
}

/** From just before the seed's first contact with the source. */
async function secondsUntil(rig: ClusterRig, last: string): Promise<number> {
  const log = await rig.machineOf(rig.seed()).machine.log();
  const timeOf = (step: string) => Date.parse(JSON.parse(log.split('\n').find((line) => line.includes(step))!).time);
  return (timeOf(last) - timeOf('that this member seeds')) / 1000;
}

function peakMegabytes(rig: ClusterRig): number {
  return (
    (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${rig.agentPid(rig.seed())}/status`, 'utf8'))![1]) * 1024) / 1e6
  );
}

async function following(rig: ClusterRig, from: LocalEtcd): Promise<Figure[]> {
  const etcd = await rig.etcd();
  const target = { url: `https://${etcd.addresses()[0]}:2378`, tls: etcd.pems };
  const [source, copy] = [new EtcdData(from), new EtcdData({ target })];
  const lagSeconds = async () => {
    const [revision, askedAt] = [await currentRevision(source), performance.now()];
    while ((await currentRevision(copy)) < revision) await sleep(20);
    return (performance.now() - askedAt) / 1000;
  };
  try {
    const began = performance.now();
    const writes = await writeWhile(from, FOLLOW.perSecond, (seconds) => seconds < FOLLOW.seconds);
    const rate = writes / ((performance.now() - began) / 1000);
    const lag = await lagSeconds();

    const agent = rig.agentPid(rig.seed());
    process.kill(agent, 'SIGSTOP');
    const backlog = await writeWhile(from, BACKLOG.perSecond, (seconds) => seconds < BACKLOG.seconds).finally(() =>
      process.kill(agent, 'SIGCONT'),
    );
    const catchingUp = backlog / (await lagSeconds());
    return [
      { what: 'Written to the source', value: rate, unit: 'writes/s' },
      { what: `Behind after ${FOLLOW.seconds} s of that`, value: lag, unit: 's', limit: 1 },
      { what: 'Through a backlog, with the cores to itself', value: catchingUp, unit: 'revisions/s' },
    ];
  } finally {
    source.close();
    copy.close();
  }
}

/** The writer goes on until the source refuses it. */
async function cuttingOver(rig: ClusterRig, from: LocalEtcd): Promise<Figure[]> {
  const [source, etcd] = [new EtcdData(from), await rig.etcd()];
  const ended = rig.json('cutover', STACK, '--yes');
  const writing = (async () => {
    while (await source.put('written', 'meanwhile').catch(() => undefined)) await sleep(CUTOVER_WRITE_EVERY_MS);
  })();
  await Promise.race([writing, ended]).finally(() => source.close());

  const restarted = () =>
    [0, 1, 2].every((i) => !JSON.parse(readFileSync(rig.onVolume(`a-${i}`, 'note.json'), 'utf8')).started.isCopy);
  const [gaps] = await Promise.all([gapsUntil(etcd, restarted), ended]);
  return [
    { what: 'Cutover, from last write to first', value: gaps[0]!, unit: 's', limit: 2 },
    { what: 'Longest gap as members then restart', value: Math.max(...gaps.slice(1)), unit: 's', limit: 2 },
  ];
}

/** The seconds before each acknowledged write of a client that tries the members in turn. */
async function gapsUntil(etcd: EtcdAccess, isOver: () => boolean): Promise<number[]> {
  const [gaps, addresses] = [[] as number[], etcd.addresses()];
  const giveUpAt = performance.now() + 120_000;
  for (let [turn, lastAt] = [0, performance.now()]; performance.now() < giveUpAt; await sleep(10)) {
    const connection = new Connection({ url: `https://${addresses[turn++ % addresses.length]}:2379`, tls: etcd.pems });
    try {
      for (; ; await sleep(10)) {
        await connection.call(PUT, baselineEntry(0), 500);
        gaps.push((performance.now() - lastAt) / 1000);
        lastAt = performance.now();
        if (isOver()) return gaps;
      }
    } catch {
      continue;
    } finally {
      connection.close();
    }
  }
  throw new Error('The new cluster did not open');
}

export const liveCopy = () => withCopy({ scale: 1, members: 1 }, following);
export const cutover = () => withCopy({ scale: 1, members: 3 }, cuttingOver);
export const liveCopyTenfold = () => withCopy({ scale: 10, members: 1 }, async () => []);
