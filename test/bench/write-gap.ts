import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import { MachineImage } from 'aws-cdk-lib/aws-ec2';
import type { EtcdClusterProps, EtcdVersion } from '../../lib';
import { REGION } from '../sandbox';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { ClusterRig } from '../support/cluster-rig';
import type { Benchmark, Figure } from './benchmark';
import type { Order, Outcome } from './gap-client';

const LIMIT_MS = 200;

/** On AWS, etcd and its client do not share their cores with CloudFormation, S3 and Lambda. This needs root. */
const FIRST_IN_LINE = 'echo -20 > /proc/self/autogroup; exec nice -n -20';

/** The longest time between two acknowledged writes, during each kind of deploy. */
export const writeGap: Benchmark = async () => {
  const rig = new ClusterRig();
  const { TMPDIR = '/tmp' } = process.env;
  // Nor do members share a disk, on which one's flush would hold up all the others.
  Object.assign(process.env, { TMPDIR: '/dev/shm', CDK_VALIDATION: 'false' });
  try {
    await rig.start();
    const { etcd } = await ensureTools();
    const [old, earlier, later] = [
      await publishFavoured(rig, etcd['3.4']),
      await publishFavoured(rig, await ensureEarlierPatch()),
      await publishFavoured(rig, etcd['3.5']),
    ];
    const machineImage = MachineImage.genericLinux({ [REGION]: 'ami-0123456789abcdef0' });
    const group = (name: string, members: number) => ({ nodeGroups: [{ name, members, machineImage }] });
    const edits: [string, Partial<EtcdClusterProps>][] = [
      ['a deploy that restarts nothing', { snapshots: { every: Duration.hours(1) } }],
      [`${old.version} to ${earlier.version}`, { version: earlier }],
      [`${earlier.version} to ${later.version}`, { version: later }],
      [`${later.version} to ${earlier.version}, and a new image`, { version: earlier, ...group('a', 3) }],
      ['three members to five', group('a', 5)],
      ['five members to three', group('a', 3)],
      ['group a to group b', group('b', 3)],
    ];
    let props: Partial<EtcdClusterProps> = {
      ...{ version: old, extraReleases: [later] },
      ...{ upgrades: { soak: Duration.seconds(2) }, restoreDrill: { enabled: false } },
    };
    await rig.deploy(props);
    const figures: Figure[] = [];
    for (const [what, edit] of edits) {
      props = { ...props, ...edit };
      figures.push({ what, value: await longestGap(rig, props), unit: 'ms', limit: LIMIT_MS });
      console.error(`${what}: ${figures.at(-1)!.value.toFixed(0)} ms`);
    }
    return figures;
  } finally {
    await rig.stop();
    process.env.TMPDIR = TMPDIR;
  }
};

function publishFavoured(rig: ClusterRig, build: EtcdBuild): Promise<EtcdVersion> {
  const directory = mkdtempSync(join(rig.sandbox.directory, 'release-'));
  for (const name of readdirSync(build.directory).filter((each) => each !== 'etcd')) {
    symlinkSync(join(build.directory, name), join(directory, name));
  }
  const script = `#!/bin/sh\n${FIRST_IN_LINE} '${build.directory}/etcd' "$@"\n`;
  writeFileSync(join(directory, 'etcd'), script, { mode: 0o755 });
  return rig.publish({ version: build.version, directory });
}

async function longestGap(rig: ClusterRig, props: Partial<EtcdClusterProps>): Promise<number> {
  const [etcd, prefix] = [await rig.etcd(), `gap/${Date.now()}/`];
  const command = [process.execPath, '--import', 'tsx', join(__dirname, 'gap-client.ts'), prefix];
  const options = {
    detached: true,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'] as ('ignore' | 'inherit' | 'ipc')[],
  };
  const client = spawn('sh', ['-c', `${FIRST_IN_LINE} "$@"`, 'sh', ...command], options);
  const tell = (order: Order) => client.send(order);
  const resolving = setInterval(() => tell({ addresses: etcd.addresses(), tls: etcd.pems }), 100);
  try {
    await once(client, 'message');
    await rig.deploy(props);
    clearInterval(resolving);
    tell('stop');
    const [{ acknowledged, longestGapMs }] = (await once(client, 'message')) as [Outcome];
    const present = new Set((await etcd.etcdctl(['get', prefix, '--prefix', '--keys-only'])).split('\n'));
    if (!acknowledged.every((key) => present.has(key))) throw new Error('An acknowledged write was lost');
    return longestGapMs;
  } finally {
    clearInterval(resolving);
    client.kill();
  }
}
