import { ACCOUNT, zoneId } from '../account';
import type { Cloud } from '../cloud';
import { requireKnownKeys } from '../errors';
import type { QueryApi } from '../front/wire';
import type { Attachment, Instance, NetworkInterface, Volume } from './compute';

const STATE_CODES = { pending: 0, running: 16, 'shutting-down': 32, terminated: 48 };

export function ec2Api({ compute, region, zones }: Cloud): QueryApi {
  /** What a Describe call names by id, or everything. Ignoring a filter would give a wrong answer, so none is taken. */
  function select<T>(input: any, idField: string, all: Iterable<T>, find: (id: string) => T): T[] {
    requireKnownKeys('an EC2 Describe call', input, ['Version', idField]);
    return input[idField]?.map(find) ?? [...all];
  }
  // The CDK's own handler empties a VPC's default group with these. Security groups filter nothing here.
  const changeRules = () => ({ return: true });

  return {
    DescribeAvailabilityZones: () => ({
      availabilityZoneInfo: zones.map((zone) => ({
        zoneName: zone,
        zoneId: zoneId(region, zone),
        zoneState: 'available',
        zoneType: 'availability-zone',
        regionName: region,
      })),
    }),

    DescribeInstances: (input) => ({
      reservationSet: select(input, 'InstanceId', compute.instances.values(), (id) => compute.instance(id)).map(
        (instance) => ({ ownerId: ACCOUNT, instancesSet: [describeInstance(instance)] }),
      ),
    }),

    DescribeVolumes(input) {
      const existing = [...compute.volumes.values()].filter(({ deleted }) => !deleted);
      return { volumeSet: select(input, 'VolumeId', existing, (id) => compute.volume(id)).map(describeVolume) };
    },

    DescribeNetworkInterfaces(input) {
      const found = select(input, 'NetworkInterfaceId', compute.interfaces.values(), (id) =>
        compute.networkInterface(id),
      );
      return { networkInterfaceSet: found.map(describeInterface) };
    },

    AttachVolume({ VolumeId, InstanceId, Device }) {
      const attachment = compute.attachVolume(compute.volume(VolumeId), compute.instance(InstanceId), Device);
      return describeVolumeAttachment(VolumeId, attachment);
    },

    AttachNetworkInterface({ NetworkInterfaceId, InstanceId, DeviceIndex }) {
      const target = compute.networkInterface(NetworkInterfaceId);
      compute.attachInterface(target, compute.instance(InstanceId), Number(DeviceIndex));
      return { attachmentId: attachmentId(target), networkCardIndex: 0 };
    },

    TerminateInstances({ InstanceId = [], Force, SkipOsShutdown }) {
      const instances = (InstanceId as string[]).map((id) => compute.instance(id));
      const instancesSet = instances.map((instance) => {
        const previousState = describeState(instance);
        if (Force === 'true') instance.stuck?.end();
        void compute.terminate(instance, SkipOsShutdown === 'true' ? 'powerOff' : 'shutDown');
        return { instanceId: instance.instanceId, previousState, currentState: describeState(instance) };
      });
      return { instancesSet };
    },

    AuthorizeSecurityGroupIngress: changeRules,
    AuthorizeSecurityGroupEgress: changeRules,
    RevokeSecurityGroupIngress: changeRules,
    RevokeSecurityGroupEgress: changeRules,
  };
}

function describeState({ state }: Instance): object {
  return { code: STATE_CODES[state], name: state };
}

function describeInstance(instance: Instance): object {
  const { instanceId, imageId, instanceType, subnetId, launchTime } = instance;
  return {
    ...{ instanceId, imageId, instanceType, subnetId, launchTime },
    instanceState: describeState(instance),
    privateIpAddress: instance.state === 'terminated' ? undefined : instance.address,
    placement: { availabilityZone: instance.zone },
    tagSet: Object.entries(instance.tags).map(([key, value]) => ({ key, value })),
  };
}

function describeVolume({ volumeId, zone, sizeGiB, encrypted, attachment }: Volume): object {
  return {
    volumeId,
    size: sizeGiB,
    encrypted,
    availabilityZone: zone,
    status: attachment ? 'in-use' : 'available',
    attachmentSet: attachment ? [describeVolumeAttachment(volumeId, attachment)] : [],
  };
}

function describeVolumeAttachment(volumeId: string, { instance, device, state }: Attachment): object {
  return { volumeId, instanceId: instance.instanceId, device, status: state, deleteOnTermination: false };
}

function describeInterface(described: NetworkInterface): object {
  const { interfaceId, subnetId, zone, address, macAddress, attachment } = described;
  return {
    networkInterfaceId: interfaceId,
    subnetId,
    availabilityZone: zone,
    privateIpAddress: address,
    macAddress,
    status: attachment ? 'in-use' : 'available',
    attachment: attachment && {
      attachmentId: attachmentId(described),
      instanceId: attachment.instance.instanceId,
      deviceIndex: attachment.device,
      status: attachment.state,
      deleteOnTermination: false,
    },
  };
}

function attachmentId({ interfaceId }: NetworkInterface): string {
  return interfaceId.replace('eni', 'eni-attach');
}
