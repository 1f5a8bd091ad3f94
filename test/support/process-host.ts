import { spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { EtcdCommand, Host } from '../../lib/agent/host';
import type { VolumeState } from '../../lib/model/agent/decide/observation';
import { until } from '../sandbox/until';
import { FileLogs } from './file-logs';

/** What systemd does for etcd: outlives the agent, restarts it after a crash, and counts the crashes. */
const SUPERVISOR = `
  trap 'kill $etcd; wait $etcd; exit' TERM
  while :; do
    "$@" >> etcd.log 2>&1 & etcd=$!
    echo $etcd > etcd.child
    wait $etcd && exit
    printf x >> etcd.crashes
    sleep 0.5
  done`;

/**
 * The agent's view of a process-tier machine, where a directory is the volume. The file `formatted` in it holds the file
 * system's size in GiB.
 */
export class ProcessHost implements Host {
  readonly mountPoint: string;
  readonly logs: FileLogs;

  constructor(
    private readonly directory: string,
    private readonly canMount: boolean,
  ) {
    this.mountPoint = this.path('mnt');
    this.logs = new FileLogs(directory);
  }

  /** Linux sends from this address to any other on loopback. */
  addresses() {
    return ['127.0.0.1'];
  }

  async hasAddress(address: string) {
    return existsSync(this.path('interfaces', address));
  }

  async probeVolume(volumeId: string): Promise<VolumeState> {
    const volume = this.path('volumes', volumeId);
    if (!existsSync(volume)) return { state: 'detached' };
    if (existsSync(this.mountPoint)) {
      const canGrow = Number(this.read('mnt/formatted')) < Number(this.sizeOf(volumeId));
      return { state: 'mounted', ...(canGrow && { canGrow }) };
    }
    return { state: readdirSync(volume).length === 0 ? 'blank' : 'formatted' };
  }

  async formatVolume(volumeId: string) {
    writeFileSync(this.path('volumes', volumeId, 'formatted'), this.sizeOf(volumeId));
  }

  async growVolume(volumeId: string) {
    writeFileSync(join(this.mountPoint, 'formatted'), this.sizeOf(volumeId));
  }

  async mountVolume(volumeId: string) {
    if (!this.canMount) throw new Error("unknown filesystem type 'xfs'");
    symlinkSync(this.path('volumes', volumeId), this.mountPoint);
  }

  /** Everything here runs as one user. */
  async giveToEtcd() {}

  async startEtcd({ binary, args, env }: EtcdCommand) {
    writeFileSync(this.path('etcd.crashes'), '');
    const options = { cwd: this.directory, env: { PATH: process.env.PATH, ...env }, stdio: 'ignore' } as const;
    const supervisor = spawn('sh', ['-c', SUPERVISOR, 'supervisor', binary, ...args], options);
    writeFileSync(this.path('etcd.pid'), String(supervisor.pid));
  }

  async stopEtcd(killAfterMs?: number) {
    if (this.isSupervised()) process.kill(Number(this.read('etcd.pid')), 'SIGTERM');
    const killing = killAfterMs && setTimeout(() => this.killEtcd().catch(() => undefined), killAfterMs);
    await until('etcd to stop', () => !this.isSupervised()).finally(() => clearTimeout(killing));
  }

  async killEtcd() {
    if (this.isSupervised()) process.kill(Number(this.read('etcd.child')), 'SIGKILL');
  }

  async etcdState() {
    return { active: this.isSupervised(), crashes: this.read('etcd.crashes').length, args: this.commandLine() };
  }

  async etcdOutput() {
    return this.read('etcd.log').slice(-20_000);
  }

  private sizeOf(volumeId: string) {
    return this.read(`volumes/${volumeId}.size`);
  }

  private isSupervised() {
    return this.commandLine() !== undefined;
  }

  /** The supervisor's, which ends in etcd's. */
  private commandLine() {
    try {
      const text = readFileSync(`/proc/${Number(this.read('etcd.pid'))}/cmdline`, 'utf8');
      return text.includes(this.mountPoint) ? text.split('\0') : undefined;
    } catch {
      return undefined;
    }
  }

  private read(name: string) {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), 'utf8') : '';
  }

  private path(...parts: string[]) {
    return join(this.directory, ...parts);
  }
}
