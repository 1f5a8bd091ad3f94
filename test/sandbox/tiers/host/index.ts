import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import path from 'node:path';
import { type HostTools, requireHostTools } from '../../tools/host';
import { reasonOf } from '../../tools/programs';
import type { LaunchRequest, Tier } from '../tier';
import { type HostMachine, NspawnMachine } from './machine';
import { Network } from './network';
import { Partition, type Flow } from './partition';
import { RootDisk } from './root-disk';
import { AttachedVolume, createVolumeFile, growVolumeFile } from './volume';

export type { HostMachine } from './machine';
export type { Flow, Partition } from './partition';

export interface HostTier extends Tier {
  launch(request: LaunchRequest): Promise<HostMachine>;
  /** Drops these packets on the tier's own bridge, until the partition is healed. */
  partition(flows: readonly Flow[]): Promise<Partition>;
}

/** Machines are systemd-nspawn containers, volumes are loop devices, and interfaces are veth pairs on a bridge. */
export function hostTier(): HostTier {
  return new NspawnTier();
}

interface Site {
  readonly tools: HostTools;
  readonly network: Network;
  readonly directory: string;
}

class NspawnTier implements HostTier {
  private site: Site | undefined;
  private readonly machines: NspawnMachine[] = [];
  private readonly partitions: Partition[] = [];
  private readonly faults: unknown[] = [];

  async start(): Promise<{ frontAddress: string }> {
    requirePrivateNetwork();
    const tools = requireHostTools();
    const network = await Network.create();
    // On the namespace's own tmpfs, so that even a killed test leaves no files.
    this.site = { tools, network, directory: await mkdtemp(`/run/${network.name}-`) };
    await mkdir(path.join(this.site.directory, 'volumes'));
    return { frontAddress: network.bridgeAddress };
  }

  allocateAddress(): string {
    return this.started.network.allocateAddress();
  }

  async createVolume(volume: { volumeId: string; sizeGiB: number; encrypted: boolean }): Promise<void> {
    await createVolumeFile(this.volumeFile(volume.volumeId), volume);
  }

  async growVolume(volumeId: string, sizeGiB: number): Promise<void> {
    await growVolumeFile(this.volumeFile(volumeId), sizeGiB);
  }

  async deleteVolume(volumeId: string): Promise<void> {
    this.requireDetached(volumeId);
    await rm(this.volumeFile(volumeId), { force: true });
  }

  async launch(request: LaunchRequest): Promise<HostMachine> {
    const { tools, network, directory } = this.started;
    if (request.userData && !request.userData.startsWith('#!')) {
      throw new Error('The host tier models only user data that is a script, starting with #!.');
    }
    const machine = new NspawnMachine(
      { request, network, tools, onFault: (error) => this.faults.push(error) },
      new RootDisk(path.join(directory, `machine-${this.machines.length}`)),
      (volumeId) => {
        this.requireDetached(volumeId);
        return AttachedVolume.attach(volumeId, this.volumeFile(volumeId));
      },
    );
    this.machines.push(machine);
    await machine.powerOn();
    return machine;
  }

  async partition(flows: readonly Flow[]): Promise<Partition> {
    const partition = await Partition.create(this.started.network, flows);
    this.partitions.push(partition);
    return partition;
  }

  /** Cleans up first, then reports what went wrong in the background. */
  async stop(): Promise<void> {
    const { site } = this;
    if (!site) return;
    this.site = undefined;
    await Promise.all(this.machines.splice(0).map((machine) => machine.powerOff()));
    // The next tier may get the same subnet.
    await Promise.all(this.partitions.splice(0).map((partition) => partition.heal()));
    await site.network.remove();
    await rm(site.directory, { recursive: true, force: true });

    const faults = this.faults.splice(0);
    if (faults.length > 0) throw new AggregateError(faults, `The host tier failed: ${faults.map(reasonOf).join('; ')}`);
  }

  private get started(): Site {
    if (!this.site) throw new Error('The host tier is not started.');
    return this.site;
  }

  private volumeFile(volumeId: string): string {
    return path.join(this.started.directory, 'volumes', volumeId);
  }

  private requireDetached(volumeId: string): void {
    if (this.machines.some((machine) => machine.holds(volumeId))) throw new Error(`${volumeId} is attached.`);
  }
}

function requirePrivateNetwork(): void {
  const marker = '/run/private-network';
  const isPrivate = existsSync(marker) && readFileSync(marker, 'utf8').trim() === readlinkSync('/proc/self/ns/net');
  if (process.getuid?.() !== 0 || !isPrivate) {
    throw new Error('The host tier runs only as root, under scripts/in-private-network.sh.');
  }
  if (!existsSync('/sys/fs/cgroup/cgroup.controllers')) throw new Error('The host tier needs cgroup v2.');
}
