import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { EtcdClient } from '../../lib/etcd/client';
import { Connection } from '../../lib/etcd/grpc/connection';
import { PUT } from './baseline-data';
import { median, type Figure } from './benchmark';
import { withRig, type Contender, type Measured, type Rig } from './snapshot-rig';

const LIMITS = { backup: 0.8, restore: 0.9, megabytes: 300, growth: 1.25 };
const WRITES_A_SECOND = 100;

interface Result {
  readonly name: string;
  readonly backup: number;
  readonly restore: number;
  /** The pipeline checks the digest once in any case. */
  readonly restoreCheckingOnce: number;
  /** Of the worst run. The pipeline's are not measured. */
  readonly megabytes?: { readonly backup: number; readonly restore: number; readonly written: number };
}

interface Comparison {
  readonly gigabytes: number;
  readonly pipeline: Result;
  /** On Node 24, then on this Node if that is another. */
  readonly ours: readonly [Result, ...Result[]];
}

/** The shipped CLI beside the pipeline on 0.45 GB, and what each does to etcd's writes. */
export function snapshots(): Promise<Figure[]> {
  return withRig(1, async (rig) => {
    const figures = figuresOf(await compare(rig, 5, [rig.node24, rig.thisNode]));
    return [...figures, ...(await writeLatencies(rig))];
  });
}

/** The same on 4.5 GB, and how time and memory grew. It needs 20 GB of disk. */
export async function largeSnapshots(): Promise<Figure[]> {
  const large = await withRig(10, (rig) => compare(rig, 1, [rig.node24]));
  const small = await withRig(1, (rig) => compare(rig, 3, [rig.node24]));
  const growth = (['backup', 'restore'] as const).map((task) => ({
    what: `${task}: time for a gigabyte, large over small`,
    value: large.ours[0][task] / large.gigabytes / (small.ours[0][task] / small.gigabytes),
    unit: 'x',
    limit: LIMITS.growth,
  }));
  return [...figuresOf(large), ...growth];
}

/** Each round runs every contender, and starts with another one. Prints the table for docs/performance.md. */
async function compare(rig: Rig, rounds: number, clis: readonly Contender[]): Promise<Comparison> {
  const contenders = [...new Map([rig.pipeline, ...clis].map((each) => [each.name, each])).values()];
  const runs = contenders.map((contender) => ({ contender, backups: [] as Measured[], restores: [] as Measured[] }));
  for (let round = 0; round < rounds; round++) {
    const order = runs.map((_, index) => runs[(index + round) % runs.length]!);
    for (const { contender, backups } of order) backups.push(await rig.settle().then(contender.backUp));
    for (const { contender, restores } of order) restores.push(await rig.settle().then(contender.restore));
  }
  const [pipeline, ...ours] = runs.map(({ contender, backups, restores }) => resultOf(contender, backups, restores));
  const client = new EtcdClient(rig.etcd.target);
  const gigabytes = (await client.status().finally(() => client.close())).databaseBytes / 1e9;

  const times = (result: Result) =>
    (['backup', 'restore', 'restoreCheckingOnce'] as const).map((task) => {
      const ratio = result === pipeline ? '' : ` (${(result[task] / pipeline![task]).toFixed(2)})`;
      return `${result[task].toFixed(1)} s${ratio}`;
    });
  const memory = ({ megabytes }: Result) =>
    megabytes ? `${megabytes.backup.toFixed(0)} MB, ${megabytes.restore.toFixed(0)} MB` : '';
  printTable(`Runs of each: ${rounds}.`, [
    [`${gigabytes.toPrecision(2)} GB`, 'Backup', 'Restore', 'Restore, checking once', 'Memory: save, fetch'],
    ...[pipeline!, ...ours].map((each) => [each.name, ...times(each), memory(each)]),
  ]);
  return { gigabytes, pipeline: pipeline!, ours: ours as [Result] };
}

function resultOf({ name }: Contender, backups: Measured[], restores: Measured[]): Result {
  const seconds = (runs: Measured[]) => median(runs.map((run) => run.seconds));
  const most = (runs: Measured[], what: 'peakBytes' | 'writtenBytes') =>
    Math.max(...runs.map((run) => run[what] ?? NaN)) / 1e6;
  const megabytes = {
    backup: most(backups, 'peakBytes'),
    restore: most(restores, 'peakBytes'),
    written: most(backups, 'writtenBytes'),
  };
  const measured = backups.every((run) => run.peakBytes !== undefined);
  const restoreCheckingOnce = median(restores.map((run) => run.secondsCheckingOnce ?? run.seconds));
  return {
    name,
    backup: seconds(backups),
    restore: seconds(restores),
    restoreCheckingOnce,
    ...(measured && { megabytes }),
  };
}

/** Limits on time hold for Node 24 only. */
function figuresOf({ pipeline, ours }: Comparison): Figure[] {
  return ours.flatMap(({ name, megabytes, ...seconds }, index) => [
    ...(['backup', 'restore'] as const).flatMap((task) => [
      {
        what: `${name}: ${task}, of the pipeline's time`,
        value: seconds[task] / pipeline[task],
        unit: 'x',
        limit: index === 0 ? LIMITS[task] : undefined,
      },
      { what: `${name}: ${task}, peak memory`, value: megabytes![task], unit: 'MB', limit: LIMITS.megabytes },
    ]),
    { what: `${name}: restore, checking once`, value: seconds.restoreCheckingOnce / pipeline.restore, unit: 'x' },
    { what: `${name}: backup, written to disk`, value: megabytes!.written, unit: 'MB', limit: 0.1 },
  ]);
}

async function writeLatencies(rig: Rig): Promise<Figure[]> {
  const cases = [
    { name: 'Nothing', work: () => sleep(4_000), ms: [] as number[] },
    ...[rig.pipeline, rig.node24].map(({ name, backUp }) => ({ name, work: backUp, ms: [] as number[] })),
  ];
  for (let round = 0; round < 3; round++) {
    for (const { work, ms } of cases) {
      await rig.settle();
      ms.push(...(await latenciesDuring(rig, work)));
    }
  }
  const p99 = (ms: number[]) => ms.toSorted((a, b) => a - b)[Math.floor(ms.length * 0.99)]!;
  printTable('', [
    ['Backing up', 'Median write', 'p99 write', 'Writes'],
    ...cases.map(({ name, ms }) => [name, `${median(ms).toFixed(1)} ms`, `${p99(ms).toFixed(1)} ms`, `${ms.length}`]),
  ]);
  return cases.map(({ name, ms }) => ({ what: `p99 write, backing up: ${name}`, value: p99(ms), unit: 'ms' }));
}

/** Writes start on time whether or not earlier ones have ended, so that a pause counts as often as it hurts. */
async function latenciesDuring({ etcd }: Rig, work: () => Promise<unknown>): Promise<number[]> {
  const connection = new Connection(etcd.target);
  const write = async () => {
    const started = performance.now();
    await connection.call(PUT, { key: Buffer.from('/latency'), value: Buffer.alloc(256) }, 60_000);
    return performance.now() - started;
  };
  await write();
  const writes: Promise<number>[] = [];
  const timer = setInterval(() => writes.push(write()), 1000 / WRITES_A_SECOND);
  await work().finally(() => clearInterval(timer));
  return Promise.all(writes).finally(() => connection.close());
}

function printTable(note: string, [header = [], ...rows]: string[][]): void {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}\n\n${`${note} Load average: ${loadavg()[0]?.toFixed(1)}.`.trim()}`);
}
