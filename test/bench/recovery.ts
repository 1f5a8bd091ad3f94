import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3Client } from '@aws-sdk/client-s3';
import { Size } from 'aws-cdk-lib';
import { InitialData } from '../../lib';
import { Bucket } from '../../lib/aws/bucket';
import { currentRevision } from '../../lib/etcd/kv';
import { until } from '../sandbox';
import { ClusterRig } from '../support/cluster-rig';
import { RoamingWriter } from '../support/roaming-writer';
import { MAX_DELAY_SECONDS, Site } from '../support/standby-pair';
import { createVault } from '../support/vault';
import { startBaselineEtcd } from './baseline-data';
import { median, type Figure } from './benchmark';
import { withRig } from './snapshot-rig';

const QUOTA = { quota: Size.gibibytes(8) };
const STAGINGS = 5;
const LAG_SAMPLES = 20;

/** From S3 to a checked data directory, in turns with the pipeline. */
export function staging(): Promise<Figure[]> {
  return withRig(1, async ({ pipeline, node24, settle }) => {
    for (const { backUp } of [pipeline, node24]) await settle().then(backUp);
    const [theirs, ours] = [[] as number[], [] as number[]];
    for (let round = 0; round < STAGINGS; round++) {
      theirs.push((await settle().then(pipeline.restore)).seconds);
      ours.push(await settle().then(node24.stage));
    }
    return [
      { what: 'The pipeline', value: median(theirs), unit: 's' },
      { what: 'A member', value: median(ours), unit: 's' },
      { what: "A member's time, of the pipeline's", value: median(ours) / median(theirs), unit: 'x', limit: 0.8 },
    ];
  });
}

async function withBaseline(
  scale: number,
  measure: (rig: ClusterRig, initialData: InitialData) => Promise<Figure[]>,
): Promise<Figure[]> {
  const rig = new ClusterRig();
  process.env.CDK_VALIDATION = 'false';
  try {
    await rig.start();
    const { etcd, stop } = await startBaselineEtcd(scale);
    await etcd.etcdctl('--command-timeout=10m', 'snapshot', 'save', rig.file('baseline.db')).finally(stop);
    const { bucketName } = await createVault(rig.sandbox, 'baseline');
    await new Bucket(new S3Client(rig.sandbox.clientConfig), bucketName).upload(
      'baseline.db',
      createReadStream(rig.file('baseline.db')),
    );
    return await measure(rig, InitialData.fromSnapshot(`s3://${bucketName}/baseline.db`));
  } catch (error) {
    console.error(await rig.diagnostics());
    throw error;
  } finally {
    await rig.stop();
  }
}

/** With the cores otherwise idle, as a member's own would be. */
function untilRested(rig: ClusterRig): Promise<unknown> {
  const hasRested = async () => {
    const { health, waitingFor, lastSnapshot } = await rig.status();
    return health === 'healthy' && waitingFor.length === 0 && lastSnapshot;
  };
  return until('a first snapshot', hasRested, 20 * 60_000, 5_000);
}

function longestGapSeconds({ acknowledged }: RoamingWriter): number {
  return (
    acknowledged.reduce((most, { atMs }, index) => Math.max(most, atMs - (acknowledged[index - 1]?.atMs ?? atMs)), 0) /
    1000
  );
}

function restoring(scale: number): Promise<Figure[]> {
  return withBaseline(scale, async (rig, initialData) => {
    await rig.deploy({ initialData, restoreDrill: { enabled: false }, ...QUOTA });
    await untilRested(rig);
    const etcd = await rig.etcd();
    const writer = new RoamingWriter(etcd.addresses(), etcd.pems);
    try {
      await writer.untilWritesTo(etcd.addresses());
      const beganMs = performance.now();
      await rig.json('restore', rig.stackName, '--snapshot', rig.stackName, '--yes');
      const seconds = (performance.now() - beganMs) / 1000;
      await untilRested(rig);
      await writer.untilWritesTo(etcd.addresses());
      return [
        { what: 'The command', value: seconds, unit: 's' },
        { what: 'Clients cut off', value: longestGapSeconds(writer), unit: 's', limit: 5 },
      ];
    } finally {
      await writer.stop();
    }
  });
}

export const restore = () => restoring(1);
export const restoreTenfold = () => restoring(10);

/** Three members on each side. */
export function standby(): Promise<Figure[]> {
  return withBaseline(1, async (rig, initialData) => {
    const [east, west] = await Site.pair(rig);
    const more = { restoreDrill: { enabled: false }, ...QUOTA };
    await rig.deploy(east.props(undefined, { initialData, ...more }));
    await untilRested(rig);
    await west.rig.deploy(west.props({}, more));
    await west.untilStandby();
    const [primary, other, peek] = [await rig.etcd(), await west.rig.etcd(), await west.peek()];
    const writer = new RoamingWriter([...primary.addresses(), ...other.addresses()], primary.pems);
    try {
      await writer.untilWritesTo(primary.addresses());
      const lags: number[] = [];
      while (lags.length < LAG_SAMPLES) {
        const { revision, atMs } = writer.acknowledged.at(-1)!;
        while ((await currentRevision(peek)) < revision) await sleep(20);
        lags.push((Date.now() - atMs) / 1000);
        await sleep(Math.random() * 500);
      }
      const beganMs = performance.now();
      await west.rig.json(...west.promotion);
      const seconds = (performance.now() - beganMs) / 1000;
      await untilRested(west.rig);
      return [
        {
          what: `Longest lag, with a maxDelay of ${MAX_DELAY_SECONDS} s`,
          value: Math.max(...lags),
          unit: 's',
          limit: MAX_DELAY_SECONDS + 3,
        },
        { what: 'A planned promotion: the command', value: seconds, unit: 's' },
        { what: 'A planned promotion: writes paused', value: longestGapSeconds(writer), unit: 's', limit: 5 },
      ];
    } finally {
      await writer.stop();
      peek.close();
    }
  });
}
