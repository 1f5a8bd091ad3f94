import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { S3Client } from '@aws-sdk/client-s3';
import { Bucket } from '../../lib/aws/bucket';
import { ASSET_BUCKET, REGION } from '../sandbox/account';
import { Backends, MINIO_KEY } from '../sandbox/front/backends';
import { ensureTools } from '../sandbox/tools';
import { LocalEtcd } from '../support/local-etcd';
import { LoggedEtcd } from '../support/logged-etcd';
import { BUNDLES, printedBy, run, USER_NODE } from '../support/run';
import { baselineEntry, startBaselineEtcd } from './baseline-data';
import { median, type Benchmark, type Figure } from './benchmark';
import { PROBE } from './snapshot-rig';

const REVISIONS = 100_000;
const WRITERS = 100;
const KEY = baselineEntry(1234).key.toString();

type Cli = (...args: string[]) => Promise<{ seconds: number; megabytes: number; stdout: string }>;

/** `get` and `usage` on the baseline's data, beside the way by hand. */
export const reading: Benchmark = () => withBackups(1, (rig) => compare(rig, 3));
export const readingTenfold: Benchmark = () => withBackups(10, (rig) => compare(rig, 1));

/** Each revision is one put of the baseline's, and the log is in S3 under an age key. */
export const history: Benchmark = async () => {
  const etcd = await LocalEtcd.start({ flags: ['--unsafe-no-fsync'] });
  return withLog(etcd, async ({ logged, clis }) => {
    const entries = Array.from({ length: 5000 }, (_, index) => baselineEntry(index));
    let next = 0;
    const write = async () => {
      while (next < REVISIONS) {
        const { key, value } = entries[next++ % entries.length]!;
        await logged.data.put(key, value);
      }
    };
    await Promise.all(Array.from({ length: WRITERS }, write));
    await logged.untilShipped();
    await logged.stop();
    await etcd.kill();
    const figures: Figure[] = [];
    for (const [name, cli] of clis) {
      const runs = [await cli('history', KEY), await cli('history', KEY), await cli('history', KEY)];
      if (runs[0]!.stdout.split('\n').length !== REVISIONS / entries.length + 1) throw new Error('It missed some.');
      const seconds = median(runs.map((each) => each.seconds));
      figures.push(
        { what: `history, ${name}: for 50,000 revisions`, value: (seconds * 50_000) / REVISIONS, unit: 's', limit: 1 },
        { what: `history, ${name}: memory`, value: runs[0]!.megabytes, unit: 'MB', limit: 500 },
      );
    }
    return figures;
  }).finally(() => etcd.stop());
};

interface Rig {
  readonly logged: LoggedEtcd;
  readonly directory: string;
  readonly clis: [name: string, cli: Cli][];
}

async function withBackups(scale: number, work: (rig: Rig) => Promise<Figure[]>): Promise<Figure[]> {
  const { etcd, stop } = await startBaselineEtcd(scale);
  return withLog(etcd, async (rig) => {
    await rig.logged.stop();
    await stop();
    return work(rig);
  }).finally(stop);
}

async function withLog(etcd: LocalEtcd, work: (rig: Rig) => Promise<Figure[]>): Promise<Figure[]> {
  const tools = await ensureTools();
  const directory = mkdtempSync(join(tmpdir(), 'bench-reading-'));
  const backends = new Backends(tools, directory);
  try {
    const endpoint = `http://${await backends.minio()}`;
    const s3 = new S3Client({ endpoint, region: REGION, credentials: { ...MINIO_KEY }, forcePathStyle: true });
    const logged = await LoggedEtcd.start(etcd, new Bucket(s3, ASSET_BUCKET), 10_000);
    const [key, probe] = [join(directory, 'key.txt'), join(directory, 'probe.js')];
    writeFileSync(key, logged.identity);
    writeFileSync(probe, PROBE);
    const { accessKeyId: AWS_ACCESS_KEY_ID, secretAccessKey: AWS_SECRET_ACCESS_KEY } = MINIO_KEY;
    const env = {
      AWS_ENDPOINT_URL: endpoint,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID,
      AWS_SECRET_ACCESS_KEY,
      TMPDIR: directory,
    };
    const cliOn = async (node: string): Promise<[string, Cli]> => [
      `Node ${(await run(node, ['--version'])).stdout.trim().slice(1)}`,
      async (command, ...args) => {
        const words = [
          '--require',
          probe,
          join(BUNDLES, 'cdk-etcd.js'),
          ...command!.split(' '),
          logged.location,
          `--identity=${key}`,
          ...args,
        ];
        const beganMs = performance.now();
        const stdout = printedBy(await run(node, words, env));
        const megabytes = (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`${probe}.txt`, 'utf8'))![1]) * 1024) / 1e6;
        return { seconds: (performance.now() - beganMs) / 1000, megabytes, stdout };
      },
    ];
    return await work({ logged, directory, clis: [await cliOn(tools.node24), await cliOn(USER_NODE)] });
  } finally {
    await backends.stop();
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Fetch, restore, start etcd and ask it. */
async function secondsByHand(cli: Cli, directory: string): Promise<number> {
  const build = (await ensureTools()).etcd['3.5'];
  const [file, dataDirectory] = [join(directory, 'snapshot.db'), join(directory, 'data')];
  const beganMs = performance.now();
  await cli('snapshot fetch', '--out', file);
  printedBy(await run(join(build.directory, 'etcdutl'), ['snapshot', 'restore', file, `--data-dir=${dataDirectory}`]));
  const etcd = await LocalEtcd.start({ build, dataDirectory });
  try {
    if (!(await etcd.etcdctl('get', KEY)).includes('Pod')) throw new Error('etcd lacks the key.');
    return (performance.now() - beganMs) / 1000;
  } finally {
    await etcd.stop();
    for (const path of [file, dataDirectory]) rmSync(path, { recursive: true });
  }
}

async function compare({ clis, directory }: Rig, rounds: number): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [name, cli] of clis) {
    const times = { hand: [] as number[], get: [] as number[], usage: [] as number[] };
    let megabytes = 0;
    for (let round = 0; round < rounds; round++) {
      await run('sync', ['-f', directory]);
      times.hand.push(await secondsByHand(cli, directory));
      const [get, usage] = [await cli('get', KEY), await cli('usage')];
      if (!get.stdout.includes('Pod') || !usage.stdout.includes('/registry/pods/')) throw new Error('It read nothing.');
      times.get.push(get.seconds);
      times.usage.push(usage.seconds);
      megabytes = Math.max(megabytes, get.megabytes, usage.megabytes);
    }
    figures.push({ what: `By hand, ${name}`, value: median(times.hand), unit: 's' });
    for (const command of ['get', 'usage'] as const) {
      figures.push(
        { what: command, value: median(times[command]), unit: 's' },
        {
          what: `${command}, of the time by hand`,
          value: median(times[command]) / median(times.hand),
          unit: '',
          limit: 0.7,
        },
      );
    }
    const diff = await cli('diff', '--from=latest');
    figures.push(
      { what: 'Memory, the larger of those', value: megabytes, unit: 'MB', limit: 500 },
      { what: 'diff of all keys', value: diff.seconds, unit: 's' },
      { what: 'Its memory', value: diff.megabytes, unit: 'MB', limit: 500 },
    );
  }
  return figures;
}
