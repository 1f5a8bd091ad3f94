import type { BootConfig } from '../../lib/model/machine/boot-config';
import { EMPTY_NOTE, type VolumeNote } from '../../lib/model/machine/volume-note';
import type { Staged } from '../../lib/model/state/record';
import type { Flushes } from '../../lib/model/upkeep/slow-disk';
import type { Agent } from './agent';
import type { DataDirectory, Server } from './etcd';

export class Volume {
  isFormatted = false;
  /** As when its zone is lost: it never attaches again. */
  isGone = false;
  note: VolumeNote = EMPTY_NOTE;
  data?: DataDirectory;
  staging?: { readonly staged?: Staged; data?: DataDirectory };
  setAside: readonly string[] = [];
  /** It is larger than its file system. */
  canGrow = false;
  installedVersions: readonly string[] = [];
  hasCertificates = false;
  revoked?: string[];
}

/** How long its flushes take. It makes ten a second. */
class Disk {
  isSlow = false;
  changedAt = 0;
  private secondsBefore = 0;

  flushesBy(now: number): Flushes {
    return {
      count: 10 * now,
      seconds: this.secondsBefore + 10 * (now - this.changedAt) * (this.isSlow ? 0.09 : 0.002),
    };
  }

  setSlow(isSlow: boolean, now: number): void {
    [this.secondsBefore, this.changedAt, this.isSlow] = [this.flushesBy(now).seconds, now, isSlow];
  }
}

/** `unbootable` never starts the agent, and on `starved` etcd keeps exiting. */
export interface Image {
  readonly flaw?: 'unbootable' | 'starved';
}

export interface Launch {
  readonly version: string;
  readonly image: Image;
}

export interface Machine {
  readonly id: string;
  readonly launch: Launch;
  hasAddress: boolean;
  hasVolume: boolean;
  isMounted: boolean;
  agent?: Agent;
}

/** An address and a volume, which last, and a machine and its etcd, which do not. */
export class Member {
  readonly self: BootConfig;
  volume = new Volume();
  readonly disk = new Disk();
  machine?: Machine;
  server?: Server;
  /** Members reach each other only on the same side of a partition. */
  side = 0;
  /** The number of outages that keep it from S3 and CloudFormation. */
  awsOutages = 0;
  /** It stays set when the volume is wiped. */
  hasHeldData = false;
  machinesHad = 0;

  constructor(
    readonly name: string,
    serial: number,
    /** The newest version of its launch template. */
    public launch: Launch,
    stateBucket: string,
  ) {
    this.self = {
      region: 'region',
      stateBucket,
      name,
      address: `10.0.0.${serial}`,
      volumeId: `vol-${serial}`,
      interfaceId: `eni-${serial}`,
    };
  }
}
