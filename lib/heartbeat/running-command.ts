import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/errors';
import { lastLine, TAIL_BYTES } from './progress-line';

export interface Ending {
  /** As a shell would give it. */
  readonly code: number;
  /** For a failure: the exit code and the last error line. */
  readonly reason?: string;
  readonly signal?: NodeJS.Signals;
}

/** A child of the command may keep standard error open for ever. */
const LAST_WORDS_MS = 1_000;
const GONE_POLL_MS = 50;

/** A command in a process group of its own, so that it can be stopped with all that it has started. */
export class RunningCommand {
  readonly ended: Promise<Ending>;
  private readonly child: ChildProcess;
  private errorTail = Buffer.alloc(0);

  constructor([program = '', ...args]: readonly string[], env: NodeJS.ProcessEnv) {
    this.child = spawn(program, args, { env, detached: true, stdio: ['inherit', 'inherit', 'pipe'] });
    this.child.stderr?.on('data', (bytes: Buffer) => {
      process.stderr.write(bytes);
      this.errorTail = Buffer.concat([this.errorTail, bytes.subarray(-TAIL_BYTES)]).subarray(-TAIL_BYTES);
    });
    this.ended = this.end().catch((error: NodeJS.ErrnoException) => {
      const [code, problem] = error.code === 'ENOENT' ? [127, 'not found'] : [126, messageOf(error)];
      return { code, reason: `exit ${code}: ${program}: ${problem}` };
    });
  }

  /** Signals the whole group. False if nothing is left of it. */
  signal(signal: NodeJS.Signals | 0): boolean {
    try {
      return this.child.pid !== undefined && process.kill(-this.child.pid, signal);
    } catch {
      return false;
    }
  }

  /** Asks the group to stop, and kills what is left of it after `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    const killAtMs = performance.now() + graceMs;
    this.signal('SIGTERM');
    while (this.signal(0) && performance.now() < killAtMs) await sleep(GONE_POLL_MS);
    this.signal('SIGKILL');
    await this.ended;
  }

  private async end(): Promise<Ending> {
    const closed = new Promise((resolve) => this.child.once('close', resolve));
    const [code, signal] = (await once(this.child, 'exit')) as [number, null] | [null, NodeJS.Signals];
    await Promise.race([closed, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    this.child.stderr?.destroy();
    if (code === 0) return { code };
    const explain = (how: string): string => [how, lastLine(this.errorTail)].filter(Boolean).join(': ');
    if (signal === null) return { code, reason: explain(`exit ${code}`) };
    return { code: 128 + constants.signals[signal], reason: explain(`killed by ${signal}`), signal };
  }
}
