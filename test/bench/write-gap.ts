import { Duration } from 'aws-cdk-lib';
import { MachineImage } from 'aws-cdk-lib/aws-ec2';
import type { EtcdClusterProps } from '../../lib';
import { REGION } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { ClusterRig, succeeded } from '../support/cluster-rig';
import type { Benchmark, Figure } from './benchmark';

const LIMIT_MS = 200;
/** A client that gives up on a member quickly, and tries the next. */
const PACE = { pauseMs: 5, deadlineMs: 100 };

/** The longest time between two acknowledged writes, during each kind of deploy. */
export const writeGap: Benchmark = async () => {
  const rig = new ClusterRig();
  try {
    await rig.start({ etcd: '3.4' });
    const earlier = await rig.publish(await ensureEarlierPatch());
    const later = await rig.publish((await ensureTools()).etcd['3.5']);
    const machineImage = MachineImage.genericLinux({ [REGION]: 'ami-0123456789abcdef0' });
    const group = (name: string, members: number) => ({ nodeGroups: [{ name, members, machineImage }] });
    const edits: [string, Partial<EtcdClusterProps>][] = [
      ['a deploy that restarts nothing', { snapshots: { every: Duration.hours(1) } }],
      [`${rig.version.version} to ${earlier.version}`, { version: earlier }],
      [`${earlier.version} to ${later.version}`, { version: later }],
      [`${later.version} to ${earlier.version}, and a new image`, { version: earlier, ...group('a', 3) }],
      ['three members to five', group('a', 5)],
      ['five members to three', group('a', 3)],
      ['group a to group b', group('b', 3)],
    ];
    let props: Partial<EtcdClusterProps> = { upgrades: { soak: Duration.seconds(2) } };
    await rig.deploy(props);
    await rig.untilStatus('the first drill', ({ lastDrill }) => lastDrill);
    const figures: Figure[] = [];
    for (const [what, edit] of edits) {
      props = { ...props, ...edit };
      figures.push({ what, value: await longestGap(rig, props), unit: 'ms', limit: LIMIT_MS });
    }
    return figures;
  } finally {
    await rig.stop();
  }
};

async function longestGap(rig: ClusterRig, props: Partial<EtcdClusterProps>): Promise<number> {
  // Synthesis is over once this returns. It runs in this process, and would hold the writer up.
  const deploying = rig.tryDeploy(props);
  const writer = await rig.startWriting(PACE);
  succeeded(await deploying);
  const lost = await writer.lostKeys();
  if (lost.length > 0) throw new Error(`${lost.length} acknowledged writes were lost`);
  return writer.longestGapMs;
}
