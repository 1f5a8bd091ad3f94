import { spawn } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HostTools } from '../../tools/host';
import { attempt } from '../../tools/programs';
import type { LaunchRequest } from '../tier';
import { Cgroup } from './cgroup';
import { type Network, type NetworkInterface, NetworkNamespace } from './network';
import { type AttachedVolume, losingUnsyncedWrites } from './volume';
import { waitFor } from './wait';

/** systemd's own signals, SIGRTMIN+4 and SIGRTMIN+5. */
const SIGNALS = { poweroff: 38, reboot: 39 };
const NSPAWN_EXIT_ON_REBOOT = 133;
const SERVICE_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

export interface Hardware {
  readonly request: LaunchRequest;
  readonly network: Network;
  readonly tools: HostTools;
  /** Told of failures in the background, where no caller waits. */
  readonly onFault: (error: unknown) => void;
}

/** One run of a machine's operating system, from power on to the end of its PID 1. */
export class Boot {
  private readonly name: string;
  private readonly cgroup: Cgroup;
  private readonly namespace: NetworkNamespace;
  private readonly hotPlugs: Promise<void>[] = [];
  private readonly noMoreHotPlugs = new AbortController();
  private exitCode: Promise<number | null> = Promise.resolve(null);
  private initPid: number | undefined;
  private powerCut: Promise<void> | undefined;

  constructor(private readonly hardware: Hardware) {
    this.name = `sandbox-${hardware.request.instanceId}-${randomUUID().slice(0, 8)}`;
    this.cgroup = new Cgroup(this.name);
    this.namespace = new NetworkNamespace(hardware.network, this.name);
  }

  /** Resolves once systemd takes commands. */
  async start(root: string): Promise<void> {
    await this.namespace.create(this.hardware.request.address);
    await this.cgroup.create();

    const inCgroup = ['-c', 'echo $$ > "$0/cgroup.procs" && exec "$@"', this.cgroup.directory];
    const nspawn = spawn('sh', [...inCgroup, 'systemd-nspawn', ...this.nspawnOptions(root)], {
      env: { PATH: process.env.PATH },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let complaints = '';
    let exited = false;
    nspawn.stderr.on('data', (chunk) => (complaints += chunk));
    nspawn.on('error', (error) => (complaints += error.message));
    this.exitCode = new Promise((resolve) =>
      nspawn.on('close', (code) => {
        exited = true;
        this.initPid = undefined;
        resolve(code);
      }),
    );

    this.initPid = await waitFor(`systemd to start on ${this.hardware.request.instanceId}`, async () => {
      if (exited) throw new Error(`systemd-nspawn ended before the machine had booted: ${complaints.trim()}`);
      const pid = await this.cgroup.firstProcessIn('payload/init.scope');
      return pid !== undefined && existsSync(`/proc/${pid}/root/run/systemd/private`) ? pid : undefined;
    });
  }

  /** Resolves when PID 1 has ended, with whether it asked for another boot. */
  async ended(): Promise<{ wantsReboot: boolean }> {
    return { wantsReboot: (await this.exitCode) === NSPAWN_EXIT_ON_REBOOT };
  }

  plugVolume(volume: AttachedVolume, number?: number): void {
    this.hotPlug((initPid) => volume.appearIn(`/proc/${initPid}/root/dev`, number));
  }

  plugInterface(networkInterface: NetworkInterface): void {
    this.hotPlug(
      () => this.namespace.plug(networkInterface),
      () => this.namespace.routeBySource(networkInterface),
    );
  }

  async exec(command: readonly string[]): Promise<{ code: number; output: string }> {
    const { instanceId, env } = this.hardware.request;
    if (!this.initPid) throw new Error(`${instanceId} is not running.`);
    const variables = Object.entries({ PATH: SERVICE_PATH, ...env }).map(([name, value]) => `${name}=${value}`);
    const inside = ['env', '-i', ...variables, 'sh', '-c', 'exec "$@" 2>&1', 'sh', ...command];
    const { code, stdout, stderr } = await attempt('nsenter', [`--target=${this.initPid}`, '--all', ...inside], {
      timeoutMs: 120_000,
    });
    return { code, output: stdout + stderr };
  }

  ask(action: keyof typeof SIGNALS): void {
    try {
      if (this.initPid) process.kill(this.initPid, SIGNALS[action]);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }

  cutPower(): void {
    const { initPid } = this;
    if (!initPid) return;
    this.powerCut ??= (async () => {
      await this.stopHotPlugs();
      // Links first: failed hardware does not close its connections, so peers must hear nothing.
      await this.namespace.unplugAll().catch(this.hardware.onFault);
      await losingUnsyncedWrites(initPid, () => this.cgroup.kill());
    })().catch(this.hardware.onFault);
  }

  /** Also copes with a boot that failed half way. */
  async remove(): Promise<void> {
    await this.powerCut;
    await this.stopHotPlugs();
    await this.cgroup.remove();
    await this.namespace.remove();
  }

  /** On EC2 a device shows up some time after its attachment, and is configured step by step. */
  private hotPlug(...steps: ((initPid: number) => Promise<void>)[]): void {
    const { signal } = this.noMoreHotPlugs;
    const plug = async () => {
      for (const step of steps) {
        await sleep(randomInt(150, 500), undefined, { signal });
        if (this.initPid) await step(this.initPid);
      }
    };
    this.hotPlugs.push(
      plug().catch(async (error: unknown) => {
        // A step may well fail on a machine that is just going down.
        const stillRunning = await sleep(1000, true, { signal }).catch(() => false);
        if (stillRunning) this.hardware.onFault(error);
      }),
    );
  }

  private async stopHotPlugs(): Promise<void> {
    this.noMoreHotPlugs.abort();
    await Promise.all(this.hotPlugs);
  }

  private nspawnOptions(root: string): string[] {
    const { node24Prefix, awsCliPrefix } = this.hardware.tools;
    return [
      '--quiet',
      '--boot',
      `--directory=${root}`,
      `--machine=${this.name}`,
      `--network-namespace-path=${this.namespace.path}`,
      `--bind-ro=${node24Prefix}:/opt/sandbox/node24`,
      `--bind-ro=${awsCliPrefix}:/opt/sandbox/awscli`,
      // This system need not run systemd itself.
      '--register=no',
      '--keep-unit',
      '--console=passive',
      '--link-journal=no',
      '--resolv-conf=off',
      '--timezone=off',
    ];
  }
}
