import type { DutiesOf, Duty, End, JobRule, JobType, JobTypesOf, NewsOf, Run } from '../model/agent/supervision';
import { failureOf, messageOf } from '../model/errors';
import type { Clock } from './clock';
import type { Log } from './log';

const SHORTEST_RETRY_MS = 250;
/** Longer than any one call may take. */
const STOPS_WITHIN_MS = 45 * 60_000;

export interface JobTools<Type extends JobType> {
  readonly signal: AbortSignal;
  /** Each round asks this for the job's progress. */
  readonly show: (progress: () => Type['progress']) => void;
  /** Asks for a round at once. */
  readonly wake: () => void;
  /** Waits for a round that gives such terms, and throws if the job is stopped first. */
  readonly until: (holds: (terms: Type['terms']) => boolean) => Promise<Type['terms']>;
}

export type Work<Type extends JobType> = (terms: Type['terms'], tools: JobTools<Type>) => Promise<Type['result']>;
export type WorkOf<Types extends JobTypesOf<Types>> = { readonly [Kind in keyof Types]: Work<Types[Kind]> };

interface Parts {
  readonly clock: Clock;
  readonly log: Pick<Log, 'ongoing'>;
  readonly wake: () => void;
}

/** Starts, stops and times out the jobs that run beside the loop, one of each kind at a time. None holds a round up. */
export class Supervisor<Types extends JobTypesOf<Types>> {
  private readonly jobs = new Map<keyof Types, Pick<Job<JobType>, keyof Job<JobType>>>();

  constructor(
    private readonly rules: Record<keyof Types, JobRule>,
    private readonly work: WorkOf<Types>,
    private readonly parts: Parts,
  ) {}

  /** A job that has ignored its signal for so long that only a new process can be rid of it. */
  get stuck(): keyof Types | undefined {
    const nowMs = this.parts.clock.now().steadyMs;
    return [...this.jobs].find(([, job]) => job.isStuckAt(nowMs))?.[0];
  }

  news(): NewsOf<Types> {
    const news = { running: {} as Record<keyof Types, Run<JobType>>, ended: {} as Record<keyof Types, End<JobType>> };
    for (const [kind, job] of this.jobs) {
      if (!job.end) news.running[kind] = job.state;
      else if (!job.isTold) news.ended[kind] = job.end;
      job.isTold = job.end !== undefined;
    }
    return news as NewsOf<Types>;
  }

  /** All that can be done in a round that gives no duties. */
  stopOverdue(): void {
    for (const job of this.jobs.values()) job.stopIfOverdue();
  }

  match(duties: DutiesOf<Types>): void {
    for (const [kind, job] of this.jobs) if (!job.keepFor(duties[kind])) this.jobs.delete(kind);
    this.stopOverdue();
    for (const kind in duties) {
      const duty = duties[kind];
      if (duty && !this.jobs.has(kind))
        this.jobs.set(kind, new Job(duty, this.rules[kind], this.work[kind], this.parts));
    }
  }
}

class Job<Type extends JobType> {
  end?: End<Type>;
  isTold = false;
  private readonly beganAtMs: number;
  private readonly stopping = new AbortController();
  private stopped?: { readonly atMs: number; readonly isOverdue: boolean };
  private progress?: () => Type['progress'];
  private onTerms?: () => void;

  constructor(
    private duty: Duty<Type>,
    private readonly rule: JobRule,
    work: Work<Type>,
    private readonly parts: Parts,
  ) {
    this.beganAtMs = parts.clock.now().steadyMs;
    this.persist(work).then(
      (result) => this.finish({ isDone: true, result }),
      (error: unknown) => this.finish({ isDone: false, failure: this.failureOf(error) }),
    );
  }

  get state(): Run<Type> {
    const { key, terms } = this.duty;
    // One that is overdue is still wanted, and so its end is a failure.
    return { key, terms, progress: this.progress?.(), isStopping: this.stopped?.isOverdue === false };
  }

  isStuckAt(nowMs: number): boolean {
    return !this.end && nowMs - (this.stopped?.atMs ?? nowMs) > STOPS_WITHIN_MS;
  }

  /** False once another may take its place. */
  keepFor(duty: Duty<Type> | undefined): boolean {
    const isWanted = duty?.key === this.duty.key;
    if (this.end)
      return !this.isTold || (isWanted && this.end.isDone && !this.stopped && this.rule.retriesWithinMs !== undefined);
    if (this.stopped) return true;
    if (isWanted) this.duty = duty;
    else this.stop({ isOverdue: false });
    this.onTerms?.();
    return true;
  }

  stopIfOverdue(): void {
    const ageMs = this.parts.clock.now().steadyMs - this.beganAtMs;
    if (!this.end && !this.stopped && ageMs > this.rule.deadlineMs) this.stop({ isOverdue: true });
  }

  private stop({ isOverdue }: { isOverdue: boolean }): void {
    this.stopped = { atMs: this.parts.clock.now().steadyMs, isOverdue };
    this.stopping.abort(new Error(isOverdue ? 'it took too long' : 'it is no longer wanted'));
    this.onTerms?.();
  }

  private async persist(work: Work<Type>): Promise<Type['result']> {
    const { retriesWithinMs } = this.rule;
    const { signal } = this.stopping;
    const tools: JobTools<Type> = {
      signal,
      show: (progress) => (this.progress = progress),
      wake: this.parts.wake,
      until: (holds) => this.until(holds),
    };
    for (let pauseMs = SHORTEST_RETRY_MS; ; pauseMs *= 2) {
      try {
        return await work(this.duty.terms, tools);
      } catch (error) {
        if (retriesWithinMs === undefined || signal.aborted) throw error;
        this.complain(error);
        await this.parts.clock.sleep(Math.min(pauseMs, retriesWithinMs), signal);
        signal.throwIfAborted();
      }
    }
  }

  private async until(holds: (terms: Type['terms']) => boolean): Promise<Type['terms']> {
    for (;;) {
      this.stopping.signal.throwIfAborted();
      if (holds(this.duty.terms)) return this.duty.terms;
      await new Promise<void>((resolve) => (this.onTerms = resolve));
    }
  }

  private failureOf(error: unknown): End<Type>['failure'] {
    if (this.state.isStopping) return undefined;
    const cause: unknown = this.stopped ? this.stopping.signal.reason : error;
    this.complain(cause);
    return failureOf(cause);
  }

  private complain(error: unknown): void {
    const { what, level = 'warn' } = this.rule;
    if (what) this.parts.log.ongoing(what, level, `cannot ${what}: ${messageOf(error)}`);
  }

  private finish(outcome: Pick<End<Type>, 'isDone' | 'result' | 'failure'>): void {
    const atMs = this.parts.clock.now().steadyMs;
    this.end = { ...this.state, ...outcome, atMs, tookMs: atMs - this.beganAtMs };
    if (this.rule.isAwaited) this.parts.wake();
  }
}
