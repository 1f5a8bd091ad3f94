import { setTimeout as sleep } from 'node:timers/promises';
import type { Work } from '../../model/state/status';

export type Say = (phase: string, done?: number, total?: number) => void;

type Task<T> = (say: Say, signal: AbortSignal) => Promise<T>;

export type Progress<T> = { readonly done: true; readonly value: T } | { readonly done: false; readonly phase: string };

/** Most work is over by then, and so costs no second round. */
const LINGER_MS = 1_000;

class Job {
  work?: Work;
  result?: PromiseSettledResult<unknown>;
  readonly ended: Promise<unknown>;
  readonly stopping = new AbortController();

  constructor(
    readonly key: string,
    task: Task<unknown>,
  ) {
    const say: Say = (phase, done, total) => (this.work = { phase, done, total });
    this.ended = Promise.allSettled([task(say, this.stopping.signal)]).then(([result]) => (this.result = result));
  }
}

/** Runs the steps that take minutes beside the loop, one at a time, so that the member goes on reporting and healing. */
export class Background {
  private job?: Job;

  /** `wake` asks for a round at once. */
  constructor(private readonly wake: () => void) {}

  /** What the job under way last said of itself. */
  get work(): Work | undefined {
    return this.job?.result ? undefined : this.job?.work;
  }

  /** Asks the work with this key to stop, if it is under way. */
  stop(key: string, reason: string): void {
    if (this.job?.key === key) this.job.stopping.abort(new Error(reason));
  }

  /** Starts the work unless it is under way. Once it has ended, one call gets its value or its error. */
  async poll<T>(key: string, task: Task<T>): Promise<Progress<T>> {
    if (this.job?.key !== key && this.job?.result) this.job = undefined;
    if (!this.job) void (this.job = new Job(key, task)).ended.then(this.wake);
    const { job } = this;
    if (job.key !== key) return { done: false, phase: 'earlier work has yet to end' };
    await Promise.race([job.ended, sleep(LINGER_MS)]);
    if (!job.result) return { done: false, phase: job.work?.phase ?? 'under way' };
    this.job = undefined;
    if (job.result.status === 'rejected') throw job.result.reason;
    return { done: true, value: job.result.value as T };
  }
}
