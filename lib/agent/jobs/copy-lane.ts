import { messageOf } from '../../model/errors';
import type { Scope } from '../../snapshots/backup-copy';
import type { Clock } from '../clock';

/** The second lists the source's whole log, and reads every manifest. */
const SWEEP_EVERY_MS: Record<Scope, number> = { recent: 60_000, all: 60 * 60_000 };
const PAUSE_MS = { least: 2_000, most: 60_000 };
const IDLE_MS = 15_000;
/** How long new keys wait for the first sweep, which may find some that belong before them. */
const FIRST_SWEEP_MS = 2_000;
/** How long the first member has to make up for a failure, before another checks that it has. */
const CHECK_AFTER_MS = 2 * PAUSE_MS.most;

export interface LaneParts {
  /** The keys, at the source, of what the copy lacks. */
  readonly missing: (scope: Scope) => Promise<string[]>;
  /** With `inOrder`, none arrives before those ahead of it, so that a Region that dies meanwhile leaves no hole. */
  readonly copy: (keys: readonly string[], options: { inOrder: boolean }) => Promise<void>;
  readonly atOnce: number;
  readonly isFirst: () => Promise<boolean>;
  readonly complain: (problem: string) => void;
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

interface Sweep {
  readonly found: Promise<string[]>;
  isOver: boolean;
}

/** Keeps one kind of object flowing to one copy. Sweeps and old objects run beside what is new, so that it waits for neither. */
export class CopyLane {
  private failure?: { readonly reason: string; readonly sinceMs: number };
  /** Each with when it became known. */
  private fresh = new Map<string, number>();
  private sweep?: Sweep;
  private sweptAtMs = -Infinity;
  /** Whatever its rank, a member sweeps as it starts, since it may have been stopped between a write and its copy. */
  private sweepOwedAtMs = -Infinity;
  /** Whether the newest part has been copied, since the start or the last failure. */
  private isLevel = false;
  private readonly old = { dueAtMs: -Infinity, batch: [] as string[], failedInARow: 0, reason: '' };
  private readonly resting: { fresh?: AbortController; old?: AbortController } = {};

  constructor(private readonly parts: LaneParts) {}

  /** One old batch that fails is only logged. A second in a row is more than a bad object. */
  get error(): string | undefined {
    return this.failure?.reason ?? (this.old.failedInARow > 1 ? this.old.reason : undefined);
  }

  get behindSeconds(): number {
    const { nowMs, fresh, failure } = this;
    return (nowMs - [...fresh.values()].reduce((a, b) => Math.min(a, b), failure?.sinceMs ?? nowMs)) / 1000;
  }

  add(key: string): void {
    if (!this.fresh.has(key)) this.fresh.set(key, this.nowMs);
    this.wake();
  }

  /** Until it is stopped. */
  async run(): Promise<void> {
    const { signal } = this.parts;
    signal.addEventListener('abort', () => Object.values(this.resting).forEach((each) => each.abort()), { once: true });
    // Both have ended by the time that this does.
    for (const outcome of await Promise.allSettled([this.runFresh(), this.runOld()])) {
      if (outcome.status === 'rejected' && !signal.aborted) throw outcome.reason;
    }
  }

  private async runFresh(): Promise<void> {
    const { signal, clock, complain } = this.parts;
    await Promise.race([this.beginSweep(), clock.sleep(FIRST_SWEEP_MS, signal)]);
    while (!signal.aborted) {
      try {
        await this.tendSweep();
        await this.copyFresh();
        this.failure = undefined;
        if (!this.isLevel && !this.sweep) {
          this.isLevel = true;
          this.resting.old?.abort();
        }
        if (this.fresh.size === 0 && !this.sweep?.isOver) await this.rest('fresh', IDLE_MS);
      } catch (error) {
        if (signal.aborted) return;
        const sinceMs = this.nowMs - this.behindSeconds * 1000;
        this.failure = { reason: messageOf(error), sinceMs };
        complain(this.failure.reason);
        await this.startOver();
        await this.rest('fresh', Math.min(Math.max(this.nowMs - sinceMs, PAUSE_MS.least), PAUSE_MS.most));
      }
    }
  }

  /** Resolves when the sweep is over, however it ends. */
  private async beginSweep(): Promise<void> {
    const sweep: Sweep = (this.sweep = { found: this.parts.missing('recent'), isOver: false });
    await sweep.found.catch(() => undefined);
    sweep.isOver = true;
    this.wake();
  }

  /** Only after a failure is a sweep waited for: keys were dropped then, and later ones are of no use without them. */
  private async tendSweep(): Promise<void> {
    const isDue = this.nowMs - this.sweptAtMs >= SWEEP_EVERY_MS.recent && (await this.parts.isFirst());
    if (!this.sweep && (isDue || this.nowMs >= this.sweepOwedAtMs)) void this.beginSweep();
    if (!this.sweep || !(this.sweep.isOver || this.failure)) return;
    const found = (await this.sweep.found).filter((key) => !this.old.batch.includes(key));
    [this.sweep, this.sweptAtMs, this.sweepOwedAtMs] = [undefined, this.nowMs, Infinity];
    // Any that were announced meanwhile take their turn among them, or after them.
    this.fresh = new Map([...found.map((key) => [key, this.nowMs] as const), ...this.fresh]);
  }

  private async copyFresh(): Promise<void> {
    const { copy, atOnce } = this.parts;
    for (const keys = [...this.fresh.keys()]; keys.length > 0;) {
      const batch = keys.splice(0, atOnce);
      await copy(batch, { inOrder: true });
      for (const key of batch) this.fresh.delete(key);
    }
  }

  /** The first member learns from the buckets what is missing. The others try only their last key, or all would send the same. */
  private async startOver(): Promise<void> {
    const isFirst = await this.parts.isFirst();
    this.fresh = new Map(isFirst ? [] : [...this.fresh].slice(-1));
    [this.sweep, this.isLevel, this.old.dueAtMs] = [undefined, false, -Infinity];
    // The first in rank may have a healthy etcd and a dead agent.
    this.sweepOwedAtMs = this.nowMs + (this.fresh.size > 0 ? CHECK_AFTER_MS : 0);
  }

  /** What could not be copied is looked for again soon, and then ever less often, since it may never be. */
  private async runOld(): Promise<void> {
    const { signal, isFirst } = this.parts;
    for (let retryMs = PAUSE_MS.most; !signal.aborted;) {
      if (!(await isFirst())) this.old.failedInARow = 0;
      else if (this.isLevel && this.nowMs >= this.old.dueAtMs) {
        this.old.dueAtMs = this.nowMs + SWEEP_EVERY_MS.all;
        const isDone = await this.copyOld();
        if (!isDone) this.old.dueAtMs = Math.min(this.old.dueAtMs, this.nowMs + retryMs);
        retryMs = isDone ? PAUSE_MS.most : 2 * retryMs;
      }
      await this.rest('old', IDLE_MS);
    }
  }

  /** False if any is left. A batch that fails is passed over, so that it does not hold up the rest. */
  private async copyOld(): Promise<boolean> {
    const { missing, copy, atOnce, isFirst } = this.parts;
    const { old } = this;
    const backlog = await missing('all').catch((error: unknown) => this.complainOfOld(error));
    if (!backlog) return false;
    let isDone = true;
    for (old.failedInARow = 0; backlog.length > 0;) {
      if (!(await isFirst()) || !this.isLevel) return false;
      old.batch = backlog.splice(0, atOnce).filter((key) => !this.fresh.has(key));
      try {
        await copy(old.batch, { inOrder: false }).finally(() => (old.batch = []));
        old.failedInARow = 0;
      } catch (error) {
        isDone = false;
        this.complainOfOld(error);
        await this.rest('old', Math.min(PAUSE_MS.least * 2 ** old.failedInARow++, PAUSE_MS.most));
      }
    }
    return isDone;
  }

  private complainOfOld(error: unknown): void {
    this.parts.signal.throwIfAborted();
    this.old.reason = messageOf(error);
    this.parts.complain(this.old.reason);
  }

  private wake(): void {
    if (!this.failure) this.resting.fresh?.abort();
  }

  private async rest(loop: 'fresh' | 'old', ms: number): Promise<void> {
    const { signal } = (this.resting[loop] = new AbortController());
    if (!this.parts.signal.aborted) await this.parts.clock.sleep(ms, signal);
  }

  private get nowMs(): number {
    return this.parts.clock.now().steadyMs;
  }
}
