import { requireFaketime } from '../../tools/host';
import type { Machine } from '../tier';
import { Boot, type Hardware } from './boot';
import type { NetworkInterface } from './network';
import type { RootDisk } from './root-disk';
import type { AttachedVolume } from './volume';
import { waitFor } from './wait';

export interface HostMachine extends Machine {
  /** Runs a command inside the machine, as root and with the launch environment. `output` is stdout and stderr. */
  exec(command: string[]): Promise<{ code: number; output: string }>;
  /** From the next boot on, these attached volumes are `nvme0n1`, `nvme1n1` and so on. Otherwise numbers are random. */
  numberVolumes(volumeIds: readonly string[]): void;
  /**
   * Puts the time of day this far ahead for one service. The first call takes effect when the service next starts, and
   * later ones within a second. Go programs do not ask the C library for the time, and keep the real one.
   */
  skewClock(unit: string, seconds: number): Promise<void>;
}

/** Longer than the 90 s that systemd gives a service. EC2 too cuts the power of a machine that will not stop. */
const SHUTDOWN_TIMEOUT_MS = 120_000;

/** What outlasts a boot: the root disk and the attachments. */
export class NspawnMachine implements HostMachine {
  private readonly volumes: AttachedVolume[] = [];
  private readonly interfaces: NetworkInterface[] = [];
  private volumeOrder: readonly string[] = [];
  /** Unset between boots. */
  private boot: Boot | undefined;
  /** Set once the machine is not to boot again. It is applied to a boot that was just starting, too. */
  private stop: ((boot: Boot) => void) | undefined;
  private life: Promise<void> = Promise.resolve();
  private bootFailure: unknown;
  private lastLog: Promise<string> | undefined;

  constructor(
    private readonly hardware: Hardware,
    private readonly disk: RootDisk,
    private readonly openVolume: (volumeId: string) => Promise<AttachedVolume>,
  ) {}

  async powerOn(): Promise<void> {
    this.life = this.live().catch(this.hardware.onFault);
    await this.bootAfter(undefined);
  }

  holds(volumeId: string): boolean {
    return this.volumes.some((volume) => volume.volumeId === volumeId);
  }

  async attachVolume(volumeId: string): Promise<void> {
    const volume = await this.openVolume(volumeId);
    if (this.stopped) {
      await volume.detach();
      throw this.notRunning();
    }
    this.volumes.push(volume);
    this.boot?.plugVolume(volume);
  }

  async attachInterface(networkInterface: NetworkInterface): Promise<void> {
    if (this.stopped) throw this.notRunning();
    this.interfaces.push(networkInterface);
    this.boot?.plugInterface(networkInterface);
  }

  async exec(command: string[]): Promise<{ code: number; output: string }> {
    if (!this.boot) throw this.notRunning();
    return this.boot.exec(command);
  }

  numberVolumes(volumeIds: readonly string[]): void {
    this.volumeOrder = volumeIds;
  }

  async skewClock(unit: string, seconds: number): Promise<void> {
    await this.disk.skewClock(unit, seconds, requireFaketime());
    await this.exec(['systemctl', 'daemon-reload']);
  }

  async reboot(): Promise<void> {
    const { boot } = this;
    if (this.stop || this.stopped) throw this.notRunning();
    boot?.ask('reboot');
    await this.bootAfter(boot);
  }

  async shutDown(): Promise<void> {
    if (!this.stop) this.stopWith((boot) => boot.ask('poweroff'));
    const patience = setTimeout(() => void this.powerOff(), SHUTDOWN_TIMEOUT_MS);
    await this.life;
    clearTimeout(patience);
  }

  async powerOff(): Promise<void> {
    this.stopWith((boot) => boot.cutPower());
    await this.life;
  }

  async log(): Promise<string> {
    const current = await (this.lastLog ?? this.disk.journal()).catch((error: unknown) => {
      if (!this.lastLog) throw error;
      return '';
    });
    // The disk may have gone while it was being read.
    return this.lastLog ?? current;
  }

  private get stopped(): boolean {
    return this.lastLog !== undefined;
  }

  private stopWith(stop: (boot: Boot) => void): void {
    this.stop = stop;
    if (this.boot) stop(this.boot);
  }

  /** Boots for as long as the machine asks for it, so a reboot or poweroff from inside works as well. */
  private async live(): Promise<void> {
    try {
      await this.disk.create(this.hardware.tools.rootImage, this.hardware.request);
      for (let again = true; again && !this.stop;) again = (await this.bootOnce()).wantsReboot;
    } catch (error) {
      this.bootFailure = error;
      throw error;
    } finally {
      this.lastLog = this.disk.journal().catch((error: unknown) => `The journal could not be read: ${error}`);
      await this.lastLog;
      for (const volume of this.volumes.splice(0)) await volume.detach();
      await this.disk.remove();
    }
  }

  private async bootOnce(): Promise<{ wantsReboot: boolean }> {
    const boot = new Boot(this.hardware);
    try {
      await boot.start(this.disk.root);
      this.boot = boot;
      for (const volume of this.volumes) {
        const number = this.volumeOrder.indexOf(volume.volumeId);
        boot.plugVolume(volume, number < 0 ? undefined : number);
      }
      for (const networkInterface of this.interfaces) boot.plugInterface(networkInterface);
      this.stop?.(boot);
      return await boot.ended();
    } finally {
      this.boot = undefined;
      await boot.remove();
      for (const volume of this.volumes) await volume.waitUntilUnmounted();
    }
  }

  private async bootAfter(previous: Boot | undefined): Promise<void> {
    const settled = () => this.stopped || (this.boot !== undefined && this.boot !== previous);
    await waitFor(`${this.hardware.request.instanceId} to boot`, settled, SHUTDOWN_TIMEOUT_MS);
    if (this.bootFailure) throw this.bootFailure;
  }

  private notRunning(): Error {
    return new Error(`${this.hardware.request.instanceId} is not running.`);
  }
}
