import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { EtcdClient } from '../../lib/etcd/client';
import { LocalEtcd } from '../support/local-etcd';
import { BUNDLES, USER_NODE } from '../support/run';
import { BASELINE_KEYS, startBaselineEtcd } from './baseline-data';
import type { Figure } from './benchmark';

const MIRROR_SECONDS = 20;

async function withTarget<T>(work: (target: LocalEtcd) => Promise<T>): Promise<T> {
  const target = await LocalEtcd.start({ flags: [`--quota-backend-bytes=${8 * 2 ** 30}`] });
  return work(target).finally(() => target.stop());
}

/** Over its first seconds: the whole copy would take minutes. */
export function mirrorKeysPerSecond(source: LocalEtcd): Promise<number> {
  return withTarget(async (target) => {
    const args = ['make-mirror', '--prefix=/registry/', target.url];
    const mirror = spawn(join(source.build.directory, 'etcdctl'), args, { env: source.env, stdio: 'ignore' });
    const closed = once(mirror, 'close');
    await sleep(MIRROR_SECONDS * 1000);
    if (mirror.exitCode !== null) throw new Error(`make-mirror exited with ${mirror.exitCode}`);
    mirror.kill('SIGKILL');
    await closed;
    const client = new EtcdClient(target.target);
    return (await client.countKeys().finally(() => client.close())) / MIRROR_SECONDS;
  });
}

/** Times run from the spawn. */
function runMigrate(source: LocalEtcd, keys: number) {
  return withTarget(async (target) => {
    const progress = join(target.directory, 'progress');
    const args = [join(BUNDLES, 'cdk-etcd.js'), 'migrate', '--from', source.url, '--to', target.url, '--json'];
    const env = { CDK_ETCD_PROGRESS: progress, AWS_EC2_METADATA_DISABLED: 'true' };
    const [began, faultsBefore] = [performance.now(), majorFaults()];
    const rate = (): number => keys / ((performance.now() - began) / 1000);
    const child = spawn(USER_NODE, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
    let [copying, peakMegabytes] = [NaN, 0];
    const sampler = setInterval(() => {
      const peak = /VmHWM:\s*(\d+)/.exec(readIfThere(`/proc/${child.pid}/status`));
      if (peak) peakMegabytes = (Number(peak[1]) * 1024) / 1e6;
      if (Number.isNaN(copying) && readIfThere(progress).startsWith('verify')) copying = rate();
    }, 25);
    const [printed, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    clearInterval(sampler);
    if (code !== 0 || JSON.parse(printed).keys !== keys) throw new Error(`migrate exited with ${code}: ${printed}`);
    return { copying, whole: rate(), peakMegabytes, faultsPerKey: (majorFaults() - faultsBefore) / keys };
  });
}

/**
 * The whole machine's. etcd maps its file without read-ahead, so a key whose page has left the cache waits for a read of
 * its own. Near one for each key, the benchmark is timing the disk.
 */
function majorFaults(): number {
  return Number(/^pgmajfault (\d+)/m.exec(readIfThere('/proc/vmstat'))?.[1]);
}

function readIfThere(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

export async function migrate(): Promise<Figure[]> {
  const { etcd, stop } = await startBaselineEtcd();
  try {
    const mirror = await mirrorKeysPerSecond(etcd);
    const { copying, whole, peakMegabytes, faultsPerKey } = await runMigrate(etcd, BASELINE_KEYS);
    return [
      { what: 'etcdctl make-mirror', value: mirror, unit: 'keys/s' },
      { what: 'migrate, until all is copied', value: copying, unit: 'keys/s' },
      { what: 'migrate, until all is verified', value: whole, unit: 'keys/s' },
      { what: "Time to copy, of make-mirror's", value: (100 * mirror) / copying, unit: '%', limit: 6.67 },
      { what: "Time to copy and verify, of make-mirror's", value: (100 * mirror) / whole, unit: '%', limit: 10 },
      { what: 'Peak resident', value: peakMegabytes, unit: 'MB', limit: 300 },
      { what: 'Waits for a page from disk', value: faultsPerKey, unit: 'per key' },
    ];
  } finally {
    await stop();
  }
}

export async function migrateTenfold(): Promise<Figure[]> {
  const atScale = async (scale: number) => {
    const { etcd, stop } = await startBaselineEtcd(scale);
    return runMigrate(etcd, scale * BASELINE_KEYS).finally(stop);
  };
  const baseline = await atScale(1);
  const { copying, whole, peakMegabytes, faultsPerKey } = await atScale(10);
  return [
    { what: 'migrate, until all is copied', value: copying, unit: 'keys/s' },
    { what: 'migrate, until all is verified', value: whole, unit: 'keys/s' },
    { what: "Time for a key, of the baseline's", value: (100 * baseline.whole) / whole, unit: '%', limit: 150 },
    { what: 'Peak resident', value: peakMegabytes, unit: 'MB', limit: 300 },
    { what: 'Waits for a page from disk', value: faultsPerKey, unit: 'per key' },
  ];
}
