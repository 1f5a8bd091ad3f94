import { randomInt } from 'node:crypto';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../errors';
import { ProcessGroup } from '../support/process-group';
import type { LaunchRequest, Machine, Tier } from './tier';

export interface Program {
  readonly command: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

export interface ProcessTierOptions {
  /** Stands in for user data: says what the machine runs, if anything. */
  readonly boot: (request: LaunchRequest) => Program | undefined;
}

export interface ProcessTier extends Tier {
  /** So that a test can damage what a volume holds. */
  volumeDirectory(volumeId: string): string;
}

const RESTART_DELAY_MS = 500;
const SHUTDOWN_GRACE_MS = 15_000;

/** Machines are processes on loopback addresses, and volumes are directories. It needs no privileges. */
export function processTier({ boot }: ProcessTierOptions): ProcessTier {
  const network = `127.${randomInt(1, 255)}.${randomInt(0, 256)}`;
  const machines: ProcessMachine[] = [];
  let lastHost = 1;
  let root: string | undefined;
  const inRoot = (...parts: string[]): string => {
    if (!root) throw new Error('The process tier has not been started');
    return join(root, ...parts);
  };

  return {
    volumeDirectory: (volumeId) => inRoot('volumes', volumeId),
    async start() {
      root = await mkdtemp(join(tmpdir(), 'sandbox-machines-'));
      return { frontAddress: `${network}.1` };
    },
    allocateAddress() {
      if (lastHost === 254) throw new Error(`No address is left in ${network}.0/24`);
      return `${network}.${++lastHost}`;
    },
    async createVolume({ volumeId, sizeGiB }) {
      await mkdir(inRoot('volumes', volumeId), { recursive: true });
      await writeFile(inRoot('volumes', `${volumeId}.size`), String(sizeGiB));
    },
    async growVolume(volumeId, sizeGiB) {
      await writeFile(inRoot('volumes', `${volumeId}.size`), String(sizeGiB));
    },
    async deleteVolume(volumeId) {
      await rm(inRoot('volumes', volumeId), { recursive: true });
    },
    async launch(request) {
      const machine = new ProcessMachine(inRoot(request.instanceId), inRoot('volumes'), request, boot(request));
      machines.push(machine);
      await machine.powerOn();
      return machine;
    },
    async stop() {
      await Promise.all(machines.map((machine) => machine.powerOff()));
      if (root) await rm(root, { recursive: true, force: true });
    },
  };
}

class ProcessMachine implements Machine {
  /** One for each start of the program: what an earlier start left behind runs on until the machine stops. */
  private readonly groups: ProcessGroup[] = [];
  private readonly logFile: string;
  private supervised?: ProcessGroup;
  private restart?: NodeJS.Timeout;
  private off = false;
  private finalLog?: string;

  constructor(
    private readonly directory: string,
    private readonly volumesDirectory: string,
    private readonly request: LaunchRequest,
    private readonly program: Program | undefined,
  ) {
    this.logFile = join(directory, 'log');
  }

  async powerOn(): Promise<void> {
    await mkdir(join(this.directory, 'volumes'), { recursive: true });
    await mkdir(join(this.directory, 'interfaces'));
    await writeFile(join(this.directory, 'user-data'), this.request.userData);
    await writeFile(this.logFile, '');
    this.startProgram();
  }

  async attachVolume(volumeId: string): Promise<void> {
    for (const name of [`${volumeId}.size`, volumeId]) {
      await symlink(join(this.volumesDirectory, name), join(this.directory, 'volumes', name));
    }
  }

  async attachInterface({ address }: { address: string }): Promise<void> {
    await writeFile(join(this.directory, 'interfaces', address), '');
  }

  async reboot(): Promise<void> {
    await this.stopPrograms((group) => group.terminate(SHUTDOWN_GRACE_MS));
    this.startProgram();
  }

  shutDown(): Promise<void> {
    return this.turnOff((group) => group.terminate(SHUTDOWN_GRACE_MS));
  }

  powerOff(): Promise<void> {
    return this.turnOff((group) => group.kill());
  }

  async log(): Promise<string> {
    return this.finalLog ?? readFile(this.logFile, 'utf8');
  }

  private async turnOff(end: (group: ProcessGroup) => Promise<void>): Promise<void> {
    this.off = true;
    await this.stopPrograms(end);
    // Kept in memory, because a failed test reads it after the tier's files are gone.
    this.finalLog = await this.log();
    for (const attachments of ['volumes', 'interfaces']) {
      await rm(join(this.directory, attachments), { recursive: true, force: true });
    }
  }

  private async stopPrograms(end: (group: ProcessGroup) => Promise<void>): Promise<void> {
    this.supervised = undefined;
    clearTimeout(this.restart);
    await Promise.all(this.groups.map(end));
  }

  private startProgram(): void {
    if (!this.program || this.off) return;
    const log = openSync(this.logFile, 'a');
    const group = new ProcessGroup(this.program.command, this.program.args, {
      cwd: this.directory,
      stdio: ['ignore', log, log],
      env: {
        PATH: process.env.PATH,
        // Or the SDK would find the developer's own ~/.aws before it asked instance metadata.
        HOME: this.directory,
        ...this.request.env,
        SANDBOX_MACHINE_DIR: this.directory,
        SANDBOX_MACHINE_ADDRESS: this.request.address,
        ...this.program.env,
      },
    });
    closeSync(log);
    this.groups.push(group);
    this.supervised = group;
    void group.exited.catch(messageOf).then((outcome) => {
      if (outcome === 0 || this.supervised !== group) return;
      appendFileSync(this.logFile, `sandbox: the program ended (${outcome ?? group.leader.signalCode}); restarting\n`);
      this.restart = setTimeout(() => this.startProgram(), RESTART_DELAY_MS);
    });
  }
}
