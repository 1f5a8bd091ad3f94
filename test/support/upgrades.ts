import { statSync } from 'node:fs';
import { Duration } from 'aws-cdk-lib';
import type { EtcdClusterProps, EtcdVersion } from '../../lib';
import { MEMBERS, type ClusterRig } from './cluster-rig';
import type { EtcdAccess } from './etcd-access';

/** Props for a cluster on that version, which hurries through an upgrade. */
export function on(version: EtcdVersion, more: Partial<EtcdClusterProps> = {}): Partial<EtcdClusterProps> {
  return { version, upgrades: { soak: Duration.seconds(1) }, ...more };
}

export const three = <T>(value: T) => [value, value, value];

/** By inode, which changes if a directory is set aside or replaced. */
export function dataDirectories(rig: ClusterRig): number[] {
  return MEMBERS.map((member) => statSync(rig.onVolume(member, 'data', 'member')).ino);
}

export async function runningVersions(etcd: EtcdAccess): Promise<string[]> {
  const statuses = JSON.parse(await etcd.etcdctl(['endpoint', 'status', '-w', 'json']));
  return statuses.map(({ Status }: any) => Status.version);
}
