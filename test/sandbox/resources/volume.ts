import { ec2Id } from '../account';
import { changedProperties } from '../cloudformation/changes';
import { isTrue, type ResourceTypes } from './type';

const IMMUTABLE = ['AvailabilityZone', 'Encrypted', 'KmsKeyId'];

export const volumeTypes: ResourceTypes = {
  'AWS::EC2::Volume': {
    properties:
      'AvailabilityZone Size Encrypted KmsKeyId VolumeType Iops Throughput AutoEnableIO MultiAttachEnabled Tags',
    async create({ cloud, properties }) {
      const zone = properties.AvailabilityZone;
      if (!cloud.zones.includes(zone)) throw new Error(`The zone '${zone}' does not exist`);
      const volume = {
        volumeId: ec2Id('vol'),
        sizeGiB: Number(properties.Size),
        encrypted: isTrue(properties.Encrypted),
      };
      if (!(volume.sizeGiB >= 1)) throw new Error('The request must contain the parameter size or snapshotId');
      await cloud.tier.createVolume(volume);
      cloud.compute.volumes.set(volume.volumeId, { ...volume, zone, deleted: false, snapshotted: false });
      return { physicalId: volume.volumeId, attributes: { VolumeId: volume.volumeId } };
    },
    async update({ cloud, resource, properties, rollingBack }, previous) {
      // A volume never shrinks, not even on rollback.
      if (rollingBack) return;
      const volume = cloud.compute.volume(resource.physicalId!);
      const changed = changedProperties(previous, properties);
      if (changed.some((name) => IMMUTABLE.includes(name))) {
        throw new Error('Volume properties other than AutoEnableIO, type, size, and IOPS cannot be updated.');
      }
      if (!changed.includes('Size')) return;
      if (Number(properties.Size) < volume.sizeGiB) throw new Error('New size cannot be smaller than existing size');
      volume.sizeGiB = Number(properties.Size);
      await cloud.tier.growVolume(volume.volumeId, volume.sizeGiB);
    },
    snapshot({ cloud, resource }) {
      cloud.compute.volume(resource.physicalId!).snapshotted = true;
    },
    async delete({ cloud, resource }) {
      const volume = cloud.compute.volume(resource.physicalId!);
      const holder = volume.attachment?.instance.instanceId;
      if (holder) throw new Error(`Volume ${volume.volumeId} is currently attached to ${holder}`);
      volume.deleted = true;
      await cloud.tier.deleteVolume(volume.volumeId);
    },
  },
};
