import { ec2Id, randomHex } from '../account';
import type { Cloud } from '../cloud';
import { AwsError } from '../errors';
import type { Listener } from '../support/http';
import type { Machine } from '../tiers/tier';
import { serveMetadata } from './metadata';

export interface InstanceSpec {
  readonly imageId: string;
  readonly instanceType: string;
  readonly subnetId?: string;
  readonly zone: string;
  readonly userData: string;
  readonly roleName?: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly groupLogicalId?: string;
}

export interface Instance extends InstanceSpec {
  readonly instanceId: string;
  readonly address: string;
  readonly launchTime: Date;
  state: 'pending' | 'running' | 'shutting-down' | 'terminated';
  poweredOn: Promise<Machine>;
  machine?: Machine;
  metadata?: Listener;
  /** Called as soon as the instance starts to go, while it still holds its attachments. */
  onLost?: () => void;
  terminated?: Promise<void>;
  /** Set if it stays `shutting-down` until it is forced. */
  stuck?: { readonly ended: Promise<void>; end(): void };
}

export interface Attachment {
  readonly instance: Instance;
  /** A volume's device name, or an interface's device index. */
  readonly device: string;
  state: 'attaching' | 'attached' | 'detaching';
  plugged?: Promise<void>;
  /** Set while a test keeps it from ending with its instance. */
  stuck?: boolean;
}

export interface Volume {
  readonly volumeId: string;
  readonly zone: string;
  readonly encrypted: boolean;
  sizeGiB: number;
  deleted: boolean;
  snapshotted: boolean;
  attachment?: Attachment;
}

export interface NetworkInterface {
  readonly interfaceId: string;
  readonly subnetId: string;
  readonly zone: string;
  readonly address: string;
  readonly macAddress: string;
  attachment?: Attachment;
}

/** Instances, volumes and network interfaces, and which is attached to which. */
export class Compute {
  readonly instances = new Map<string, Instance>();
  readonly volumes = new Map<string, Volume>();
  readonly interfaces = new Map<string, NetworkInterface>();
  /** The data of each version, by template id. Version 1 comes first. */
  readonly launchTemplates = new Map<string, any[]>();
  stopped = false;

  constructor(private readonly cloud: Cloud) {}

  instance(id: string): Instance {
    return this.instances.get(id) ?? notFound('InvalidInstanceID.NotFound', `The instance ID '${id}'`);
  }

  volume(id: string): Volume {
    const volume = this.volumes.get(id);
    return volume && !volume.deleted ? volume : notFound('InvalidVolume.NotFound', `The volume '${id}'`);
  }

  networkInterface(id: string): NetworkInterface {
    return this.interfaces.get(id) ?? notFound('InvalidNetworkInterfaceID.NotFound', `The networkInterface ID '${id}'`);
  }

  zoneOf(subnetId: string): string {
    const subnet = this.cloud.findResource('AWS::EC2::Subnet', subnetId);
    return subnet?.attributes.AvailabilityZone ?? notFound('InvalidSubnetID.NotFound', `The subnet ID '${subnetId}'`);
  }

  volumesOf(instance: Instance): Volume[] {
    return [...this.volumes.values()].filter(({ attachment }) => attachment?.instance === instance);
  }

  interfacesOf(instance: Instance): NetworkInterface[] {
    return [...this.interfaces.values()].filter(({ attachment }) => attachment?.instance === instance);
  }

  createInterface(subnetId: string): NetworkInterface {
    const created = {
      interfaceId: ec2Id('eni'),
      subnetId,
      zone: this.zoneOf(subnetId),
      address: this.cloud.tier.allocateAddress(),
      macAddress: `02${randomHex(10).replace(/../g, ':$&')}`,
    };
    this.interfaces.set(created.interfaceId, created);
    return created;
  }

  /** Returns the instance while it is still pending. */
  launch(spec: InstanceSpec): Instance {
    if (this.stopped) throw new Error('The sandbox has stopped');
    const identity = { instanceId: ec2Id('i'), address: this.cloud.tier.allocateAddress() };
    const instance = { ...spec, ...identity, launchTime: this.cloud.clock.now(), state: 'pending' } as Instance;
    this.instances.set(instance.instanceId, instance);
    instance.poweredOn = this.powerOn(instance);
    instance.poweredOn.catch((error) => this.cloud.problems.fault(error));
    return instance;
  }

  /** Resolves when the instance is terminated and what was attached to it is free. */
  async terminate(instance: Instance, how: 'shutDown' | 'powerOff' = 'shutDown'): Promise<void> {
    if (!instance.terminated) {
      instance.state = 'shutting-down';
      instance.terminated = this.takeDown(instance, how);
      instance.onLost?.();
    } else if (how === 'powerOff' && instance.state !== 'terminated') {
      await instance.machine?.powerOff();
    }
    await instance.terminated;
  }

  attachVolume(volume: Volume, instance: Instance, device: string): Attachment {
    const { volumeId } = volume;
    requireAlive(instance, 'IncorrectState');
    if (volume.zone !== instance.zone) {
      const message = `The volume '${volumeId}' is not in the same availability zone as instance '${instance.instanceId}'`;
      throw new AwsError('InvalidVolume.ZoneMismatch', message);
    }
    if (volume.attachment) throw new AwsError('VolumeInUse', `${volumeId} is already attached to an instance`);
    if (this.volumesOf(instance).some(({ attachment }) => attachment?.device === device)) {
      throw new AwsError('InvalidParameterValue', `Attachment point ${device} is already in use`);
    }
    return (volume.attachment = this.plug(instance, device, (machine) => machine.attachVolume(volumeId)));
  }

  attachInterface(target: NetworkInterface, instance: Instance, deviceIndex: number): Attachment {
    const { interfaceId, address, macAddress } = target;
    const device = String(deviceIndex);
    requireAlive(instance, 'IncorrectInstanceState');
    if (target.zone !== instance.zone) {
      const message =
        'You may not attach a network interface to an instance if they are not in the same availability zone';
      throw new AwsError('InvalidParameterCombination', message);
    }
    if (target.attachment) throw new AwsError('InvalidNetworkInterface.InUse', `Interface: [${interfaceId}] in use.`);
    if (deviceIndex === 0 || this.interfacesOf(instance).some(({ attachment }) => attachment?.device === device)) {
      const message = `Instance '${instance.instanceId}' already has an interface attached at device index '${device}'.`;
      throw new AwsError('InvalidParameterValue', message);
    }
    const plugIn = (machine: Machine) => machine.attachInterface({ address, macAddress, deviceIndex });
    return (target.attachment = this.plug(instance, device, plugIn));
  }

  /** Once its instance has gone, the volume or the interface stays `detaching` until the returned function is called. */
  delayDetachment(volumeIdOrAddress: string): () => void {
    const held =
      [...this.interfaces.values()].find(({ address }) => address === volumeIdOrAddress) ??
      this.volume(volumeIdOrAddress);
    const { attachment } = held;
    if (!attachment) throw new Error(`${volumeIdOrAddress} is not attached`);
    attachment.stuck = true;
    return () => {
      attachment.stuck = false;
      if (held.attachment?.state === 'detaching') held.attachment = undefined;
    };
  }

  /** Its hardware fails, and it keeps what is attached to it until it is terminated by force. */
  killAndStick(instance: Instance): void {
    let end!: () => void;
    instance.stuck = { ended: new Promise((resolve) => (end = resolve)), end };
    void this.terminate(instance, 'powerOff');
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.cutPower();
  }

  /** Every instance is lost at once. */
  async cutPower(): Promise<void> {
    for (const { stuck } of this.instances.values()) stuck?.end();
    await Promise.all([...this.instances.values()].map((instance) => this.terminate(instance, 'powerOff')));
  }

  private async powerOn(instance: Instance): Promise<Machine> {
    const { instanceId, imageId, instanceType, address, userData } = instance;
    instance.metadata = await serveMetadata(this.cloud, instance);
    const env = { AWS_ENDPOINT_URL: this.cloud.front.url, AWS_EC2_METADATA_SERVICE_ENDPOINT: instance.metadata.url };
    instance.machine = await this.cloud.tier.launch({ instanceId, imageId, instanceType, address, userData, env });
    if (instance.state === 'pending') instance.state = 'running';
    return instance.machine;
  }

  private async takeDown(instance: Instance, how: 'shutDown' | 'powerOff'): Promise<void> {
    const attached = [...this.volumesOf(instance), ...this.interfacesOf(instance)];
    await Promise.allSettled([instance.poweredOn, ...attached.map(({ attachment }) => attachment?.plugged)]);
    await instance.machine?.[this.stopped ? 'powerOff' : how]().catch((error) => this.cloud.problems.fault(error));
    await instance.metadata?.close();
    await instance.stuck?.ended;
    for (const each of attached) {
      if (each.attachment?.stuck) each.attachment.state = 'detaching';
      else each.attachment = undefined;
    }
    instance.state = 'terminated';
  }

  /** As in EC2, the call returns before the device is there. */
  private plug(instance: Instance, device: string, plugIn: (machine: Machine) => Promise<void>): Attachment {
    const attachment: Attachment = { instance, device, state: 'attaching' };
    attachment.plugged = instance.poweredOn.then(plugIn).then(
      () => void (attachment.state = 'attached'),
      (error) => this.cloud.problems.fault(error),
    );
    return attachment;
  }
}

function requireAlive({ instanceId, terminated }: Instance, code: string): void {
  if (terminated) throw new AwsError(code, `Instance '${instanceId}' is not 'running'.`);
}

function notFound(code: string, subject: string): never {
  throw new AwsError(code, `${subject} does not exist`);
}
