import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { run } from '../../os/run';
import type { VolumeState } from '../../model/agent/decide/observation';
import type { EtcdCommand, Host, ServiceState } from '../host';
import { devicePath, formatDevice, growFileSystem, mountDevice, probeDevice } from './block-device';
import { ETCD_UNIT, ETCD_USER, etcdUnit } from './etcd-unit';
import { Journal } from './journal';

const USERADD_EXISTS = 9;

/** An EC2 instance with systemd. */
export class LinuxHost implements Host {
  readonly mountPoint = '/var/lib/cdk-etcd';
  readonly logs = new Journal();
  private routedAddress?: string;
  private running?: { readonly pid: string; readonly state: ServiceState };

  addresses(): string[] {
    return Object.values(networkInterfaces())
      .flatMap((addresses) => addresses ?? [])
      .filter(({ family, internal, address }) => family === 'IPv4' && !internal && !address.startsWith('169.254.'))
      .map(({ address }) => address);
  }

  async hasAddress(address: string): Promise<boolean> {
    if (!this.addresses().includes(address)) return false;
    // Amazon Linux adds the rule a moment after the address. Until then replies leave by the wrong interface.
    if (this.routedAddress !== address && (await run(['ip', 'rule', 'show', 'from', address])).stdout.trim() !== '') {
      this.routedAddress = address;
    }
    return this.routedAddress === address;
  }

  probeVolume(volumeId: string): Promise<VolumeState> {
    return probeDevice(devicePath(volumeId), this.mountPoint);
  }

  formatVolume(volumeId: string): Promise<void> {
    return formatDevice(devicePath(volumeId));
  }

  async mountVolume(volumeId: string): Promise<void> {
    await mkdir(this.mountPoint, { recursive: true });
    await mountDevice(devicePath(volumeId), this.mountPoint);
  }

  growVolume(volumeId: string): Promise<void> {
    return growFileSystem(devicePath(volumeId), this.mountPoint);
  }

  async giveToEtcd(path: string): Promise<void> {
    await run(['useradd', '--system', '--user-group', '--no-create-home', ETCD_USER], { answers: [USERADD_EXISTS] });
    await run(['chown', '-R', `${ETCD_USER}:${ETCD_USER}`, path]);
  }

  async startEtcd(command: EtcdCommand): Promise<void> {
    // Under /run, so that no flags outlive a boot.
    await writeFile(`/run/systemd/system/${ETCD_UNIT}`, etcdUnit(command, this.mountPoint));
    await run(['systemctl', 'daemon-reload']);
    await run(['systemctl', 'start', ETCD_UNIT]);
  }

  async stopEtcd(killAfterMs?: number): Promise<void> {
    const stopping = run(['systemctl', 'stop', ETCD_UNIT]);
    const isOverdue =
      killAfterMs !== undefined && (await Promise.race([stopping.then(() => false), sleep(killAfterMs, true)]));
    // It may have gone just now, and the stop says how it ended.
    if (isOverdue) await this.killEtcd().catch(() => undefined);
    await stopping;
  }

  async killEtcd(): Promise<void> {
    await run(['systemctl', 'kill', '--signal=KILL', ETCD_UNIT]);
  }

  /** What systemd says changes only when etcd's process ends, and starting systemctl is much of an idle round's cost. */
  async etcdState(): Promise<ServiceState> {
    if (this.running && isDeepStrictEqual(await etcdArgsOf(this.running.pid), this.running.state.args))
      return this.running.state;
    const { stdout } = await run(['systemctl', 'show', '--property=ActiveState,NRestarts,MainPID', ETCD_UNIT]);
    const pid = /^MainPID=(\d+)$/m.exec(stdout)?.[1] ?? '0';
    const state = {
      active: !/^ActiveState=(inactive|failed)$/m.test(stdout),
      crashes: Number(/^NRestarts=(\d+)$/m.exec(stdout)?.[1] ?? 0),
      args: await etcdArgsOf(pid),
    };
    this.running = state.args && { pid, state };
    return state;
  }

  async etcdOutput(): Promise<string> {
    // By this field, and not --unit, which would add systemd's own remarks.
    const command = ['journalctl', `_SYSTEMD_UNIT=${ETCD_UNIT}`, '--lines=200', '--output=cat', '--no-pager'] as const;
    return (await run(command)).stdout;
  }
}

/** Undefined if the process has ended, and for a moment after a start, while it is still systemd's own. */
async function etcdArgsOf(pid: string): Promise<string[] | undefined> {
  const [program = '', ...args] = (await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')).split('\0');
  return basename(program) === 'etcd' ? args : undefined;
}
