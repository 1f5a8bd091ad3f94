import { setTimeout as sleep } from 'node:timers/promises';

type Work<T> = (say: (phase: string) => void) => Promise<T>;

export type Progress<T> = { readonly done: true; readonly value: T } | { readonly done: false; readonly phase: string };

/** Most work is over by then, and so costs no second round. */
const LINGER_MS = 1_000;

class Job {
  phase = 'under way';
  result?: PromiseSettledResult<unknown>;
  readonly ended: Promise<unknown>;

  constructor(
    readonly key: string,
    work: Work<unknown>,
  ) {
    this.ended = Promise.allSettled([work((phase) => (this.phase = phase))]).then(([result]) => (this.result = result));
  }
}

/** Runs the steps that take minutes beside the loop, one at a time, so that the member goes on reporting and healing. */
export class Background {
  private job?: Job;

  /** Starts the work unless it is under way. Once it has ended, one call gets its value or its error. */
  async poll<T>(key: string, work: Work<T>): Promise<Progress<T>> {
    if (this.job?.key !== key && this.job?.result) this.job = undefined;
    const job = (this.job ??= new Job(key, work));
    if (job.key !== key) return { done: false, phase: 'earlier work has yet to end' };
    await Promise.race([job.ended, sleep(LINGER_MS)]);
    if (!job.result) return { done: false, phase: job.phase };
    this.job = undefined;
    if (job.result.status === 'rejected') throw job.result.reason;
    return { done: true, value: job.result.value as T };
  }
}
