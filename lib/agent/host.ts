import type { VolumeState } from '../model/agent/decide/observation';
import type { UnitReading } from '../model/agent/readings';
import type { MachineLogs } from './machine-logs';

export interface EtcdCommand {
  readonly binary: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export interface ServiceState extends UnitReading {
  /** The command line of the etcd that is running now, if one is. */
  readonly args?: readonly string[];
}

/** What the agent needs from its operating system. */
export interface Host {
  /** Where the data volume appears once it is mounted. */
  readonly mountPoint: string;
  readonly logs: MachineLogs;

  /** The addresses that this machine's outgoing connections may come from. */
  addresses(): string[];
  /** Whether the address is up, and replies from it leave by its own interface. */
  hasAddress(address: string): Promise<boolean>;

  /** Throws if it cannot tell. */
  probeVolume(volumeId: string): Promise<VolumeState>;
  formatVolume(volumeId: string): Promise<void>;
  mountVolume(volumeId: string): Promise<void>;
  /** Grows the mounted file system to the size of its device, while etcd runs. Repeating it is harmless. */
  growVolume(volumeId: string): Promise<void>;
  /** Makes a file or a tree belong to the user that etcd runs as. */
  giveToEtcd(path: string): Promise<void>;

  /** etcd must outlive the agent, and be started again when it crashes. */
  startEtcd(command: EtcdCommand): Promise<void>;
  /** With `killAfterMs` it waits no longer than that for etcd to go by itself. */
  stopEtcd(killAfterMs?: number): Promise<void>;
  /** As a crash would, so it is started again. */
  killEtcd(): Promise<void>;
  etcdState(): Promise<ServiceState>;
  /** The last lines that etcd printed. */
  etcdOutput(): Promise<string>;
}
