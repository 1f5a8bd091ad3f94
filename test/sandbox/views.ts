import type { Stack } from './cloudformation/stack';
import type { Compute, Instance, Volume } from './ec2/compute';
import type { Machine } from './tiers/tier';

export interface InstanceView {
  readonly instanceId: string;
  readonly state: Instance['state'];
  readonly imageId: string;
  readonly instanceType: string;
  readonly address: string;
  readonly zone: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly userData: string;
  readonly roleName?: string;
  readonly groupLogicalId?: string;
  /** What is attached now, so nothing once the instance is terminated. */
  readonly volumeIds: string[];
  /** Of secondary interfaces that are attached now. */
  readonly interfaceAddresses: string[];
  readonly machine: Machine;
}

export interface VolumeView {
  readonly volumeId: string;
  readonly zone: string;
  readonly sizeGiB: number;
  readonly deleted: boolean;
  /** Whether a `Snapshot` policy took a copy. */
  readonly snapshotted: boolean;
}

export interface StackView {
  readonly id: string;
  readonly status: string;
  readonly outputs: Record<string, string>;
  /** Oldest first. */
  readonly events: { logicalId: string; type: string; status: string; reason?: string }[];
  readonly resources: { logicalId: string; type: string; physicalId?: string; status: string }[];
}

export function viewInstance(instance: Instance, compute: Compute): InstanceView {
  const { instanceId, state, imageId, instanceType, address, zone, tags, roleName, groupLogicalId, machine } = instance;
  return {
    ...{ instanceId, state, imageId, instanceType, address, zone, tags, roleName, groupLogicalId },
    userData: instance.userData,
    volumeIds: compute.volumesOf(instance).map(({ volumeId }) => volumeId),
    interfaceAddresses: compute.interfacesOf(instance).map((attached) => attached.address),
    machine: machine!,
  };
}

export function viewVolume({ volumeId, zone, sizeGiB, deleted, snapshotted }: Volume): VolumeView {
  return { volumeId, zone, sizeGiB, deleted, snapshotted };
}

export function viewStack(stack: Stack): StackView {
  return {
    id: stack.id,
    status: stack.status,
    outputs: Object.fromEntries(stack.outputs.map(({ key, value }) => [key, value])),
    events: stack.events.map(({ logicalId, type, status, reason }) => ({ logicalId, type, status, reason })),
    resources: [...stack.resources.values()].map(({ logicalId, type, physicalId, status }) => {
      return { logicalId, type, physicalId, status };
    }),
  };
}
