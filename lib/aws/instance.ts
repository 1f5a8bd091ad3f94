import {
  AttachNetworkInterfaceCommand,
  AttachVolumeCommand,
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  DescribeVolumesCommand,
  TerminateInstancesCommand,
  type EC2Client,
} from '@aws-sdk/client-ec2';
import { MetadataService } from '@aws-sdk/ec2-metadata-service';
import { launchVersionOf } from '../model/layout';
import { deadline } from './client-config';

/** EC2, as the instance that this process runs on sees it. */
export class ThisInstance {
  private knownId?: string;
  private knownLaunchVersion?: string;

  constructor(private readonly ec2: EC2Client) {}

  async id(): Promise<string> {
    if (this.knownId) return this.knownId;
    // A new one each time, because one that has been refused a token never asks for another. The agent's loop retries.
    const metadata = new MetadataService({ ec2MetadataV1Disabled: true, retries: 0, httpOptions: { timeout: 2_000 } });
    return (this.knownId = await metadata.request('/latest/meta-data/instance-id', {}));
  }

  /** The launch template, and its version, that it was launched from. EC2 may take a moment to tag it. */
  async launchVersion(): Promise<string | undefined> {
    if (this.knownLaunchVersion) return this.knownLaunchVersion;
    const command = new DescribeInstancesCommand({ InstanceIds: [await this.id()] });
    const tags = (await this.ec2.send(command, deadline())).Reservations?.[0]?.Instances?.[0]?.Tags;
    const [id, version] = ['id', 'version'].map(
      (name) => tags?.find(({ Key }) => Key === `aws:ec2launchtemplate:${name}`)?.Value,
    );
    return (this.knownLaunchVersion = id && version && launchVersionOf(id, version));
  }

  /** The instance that a volume is attached to, or on its way to or from. */
  async holderOf(volumeId: string): Promise<string | undefined> {
    const { Volumes } = await this.ec2.send(new DescribeVolumesCommand({ VolumeIds: [volumeId] }), deadline());
    return Volumes?.[0]?.Attachments?.find((attachment) => attachment.State !== 'detached')?.InstanceId;
  }

  /** To its volumes this is a power cut, which etcd survives. A forced detach would leave the machine running on them. */
  async terminateByForce(instanceId: string): Promise<void> {
    const input = { InstanceIds: [instanceId], Force: true, SkipOsShutdown: true };
    await this.ec2.send(new TerminateInstancesCommand(input), deadline());
  }

  /** Asks for the volume if it is free, and says what is still being waited for. It never takes it by force. */
  async attachVolume(volumeId: string): Promise<string> {
    const instanceId = await this.id();
    const holder = await this.holderOf(volumeId);
    if (holder && holder !== instanceId) return `held by ${holder}`;
    if (!holder) {
      const command = new AttachVolumeCommand({ VolumeId: volumeId, InstanceId: instanceId, Device: '/dev/sdf' });
      await this.ec2.send(command, deadline());
    }
    return 'no device yet';
  }

  /** As `attachVolume`, for the member's network interface. */
  async attachInterface(interfaceId: string): Promise<string> {
    const instanceId = await this.id();
    const query = new DescribeNetworkInterfacesCommand({ NetworkInterfaceIds: [interfaceId] });
    const attachment = (await this.ec2.send(query, deadline())).NetworkInterfaces?.[0]?.Attachment;
    const holder = attachment?.Status === 'detached' ? undefined : attachment?.InstanceId;
    if (holder && holder !== instanceId) return `held by ${holder}`;
    if (!holder) {
      const input = { NetworkInterfaceId: interfaceId, InstanceId: instanceId, DeviceIndex: 1 };
      await this.ec2.send(new AttachNetworkInterfaceCommand(input), deadline());
    }
    return 'no address yet';
  }
}
