import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { until } from '../until';

/** Reads a line from this process. If the pipe closes first, this process has died, and the group must follow. */
const GUARD = 'read -r released || kill -s KILL -- "-$0"';

/** A program with all its descendants. They do not outlive this process, even if it is killed. */
export class ProcessGroup {
  readonly leader: ChildProcess;
  /** The leader's exit code: null after a signal. It rejects if the program could not be started. */
  readonly exited: Promise<number | null>;
  private guard?: ChildProcess;

  constructor(command: string, args: readonly string[], options: SpawnOptions) {
    this.leader = spawn(command, args, { ...options, detached: true });
    this.exited = new Promise((resolve, reject) => this.leader.once('exit', resolve).on('error', reject));
    this.exited.catch(() => undefined);
    if (this.leader.pid === undefined) return;
    this.guard = spawn('/bin/sh', ['-c', GUARD, String(this.leader.pid)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.guard.stdin?.on('error', () => undefined);
    // An empty group's id can be given to a stranger, so it is let go of early.
    this.leader.once('exit', () => this.isGone());
  }

  isGone(): boolean {
    if (this.guard && !(this.send(0) && hasLivingMember(this.leader.pid!))) {
      this.guard.stdin?.end('\n');
      this.guard = undefined;
    }
    return !this.guard;
  }

  /** Sends SIGTERM, and SIGKILL to what is left after the grace period. */
  async terminate(graceMs: number): Promise<void> {
    this.send('SIGTERM');
    await until('processes to end', () => this.isGone(), graceMs).catch(() => this.kill());
  }

  async kill(): Promise<void> {
    await until('killed processes to end', () => {
      this.send('SIGKILL');
      return this.isGone();
    });
  }

  private send(signal: NodeJS.Signals | 0): boolean {
    try {
      return this.guard !== undefined && process.kill(-this.leader.pid!, signal);
    } catch {
      return false;
    }
  }
}

/** A zombie still takes signals, and in a container whose first process reaps nothing it stays for good. */
function hasLivingMember(groupId: number): boolean {
  if (!existsSync('/proc/self/stat')) return true;
  return readdirSync('/proc').some((entry) => {
    if (!/^\d+$/.test(entry)) return false;
    try {
      const stat = readFileSync(`/proc/${entry}/stat`, 'utf8');
      const [state, , group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      // Threads that are still ending hold the process's ports and locks.
      return Number(group) === groupId && (state !== 'Z' || readdirSync(`/proc/${entry}/task`).length > 1);
    } catch {
      return false;
    }
  });
}
