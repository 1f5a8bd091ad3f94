import { messageOf } from '../../model/errors';
import type { Scope } from '../../snapshots/backup-copy';
import type { Clock } from '../clock';

/** The second lists both logs whole, and reads every manifest. */
const SWEEP_EVERY_MS: Record<Scope, number> = { recent: 60_000, all: 60 * 60_000 };
const PAUSE_MS = { least: 2_000, most: 60_000 };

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

/** Keeps one kind of object flowing to one copy. What is new goes before what is old. */
export class CopyLane {
  private failure?: { readonly reason: string; readonly sinceMs: number };
  /** Each with when it became known. */
  private readonly fresh = new Map<string, number>();
  private backlog: string[] = [];
  private sweptAtMs: Partial<Record<Scope, number>> = {};
  private resting?: AbortController;

  constructor(private readonly parts: LaneParts) {}

  get error(): string | undefined {
    return this.failure?.reason;
  }

  get behindSeconds(): number {
    const { nowMs, fresh, failure } = this;
    return (nowMs - [...fresh.values()].reduce((a, b) => Math.min(a, b), failure?.sinceMs ?? nowMs)) / 1000;
  }

  add(key: string): void {
    if (!this.fresh.has(key)) this.fresh.set(key, this.nowMs);
    if (!this.failure) this.resting?.abort();
  }

  /** Until it is stopped. */
  async run(): Promise<void> {
    const { signal, complain } = this.parts;
    signal.addEventListener('abort', () => this.resting?.abort(), { once: true });
    while (!signal.aborted) {
      try {
        await this.copyFresh();
        this.failure = undefined;
        await this.copyOld();
        if (this.fresh.size + this.backlog.length === 0) await this.rest(SWEEP_EVERY_MS.recent / 4);
      } catch (error) {
        if (signal.aborted) return;
        const sinceMs = this.nowMs - this.behindSeconds * 1000;
        this.failure = { reason: messageOf(error), sinceMs };
        complain(this.failure.reason);
        await this.startOver();
        await this.rest(Math.min(Math.max(this.nowMs - sinceMs, PAUSE_MS.least), PAUSE_MS.most));
      }
    }
  }

  /** Every member sweeps as it starts, since it may have been stopped between a write and its copy. */
  private async copyFresh(): Promise<void> {
    const { missing, copy, atOnce } = this.parts;
    if (this.sweptAtMs.recent === undefined || (await this.isDue('recent'))) {
      const found = await missing('recent');
      this.sweptAtMs.recent = this.nowMs;
      // Any that were announced meanwhile take their turn among them.
      for (const key of found) {
        const sinceMs = this.fresh.get(key) ?? this.nowMs;
        this.fresh.delete(key);
        this.fresh.set(key, sinceMs);
      }
    }
    for (const keys = [...this.fresh.keys()]; keys.length > 0;) {
      const batch = keys.splice(0, atOnce);
      await copy(batch, { inOrder: true });
      for (const key of batch) this.fresh.delete(key);
    }
  }

  /** An old object that cannot be copied must not hold up the rest, and is tried again at the next sweep. */
  private async copyOld(): Promise<void> {
    const { missing, copy, atOnce, complain, signal } = this.parts;
    try {
      if (await this.isDue('all')) {
        this.sweptAtMs.all = this.nowMs;
        this.backlog = await missing('all');
      }
      await copy(this.backlog.splice(0, atOnce), { inOrder: false });
    } catch (error) {
      signal.throwIfAborted();
      complain(messageOf(error));
      // That shows whether the whole copy is down.
      this.sweptAtMs.recent = undefined;
    }
  }

  /** The first member learns from the buckets what is missing. The others try only their last key, or all would send the same. */
  private async startOver(): Promise<void> {
    const isFirst = await this.parts.isFirst();
    for (const key of [...this.fresh.keys()].slice(0, isFirst ? Infinity : -1)) this.fresh.delete(key);
    this.backlog = [];
    if (isFirst) this.sweptAtMs = {};
  }

  private async isDue(scope: Scope): Promise<boolean> {
    return this.nowMs - (this.sweptAtMs[scope] ?? -Infinity) >= SWEEP_EVERY_MS[scope] && this.parts.isFirst();
  }

  private async rest(ms: number): Promise<void> {
    this.resting = new AbortController();
    if (!this.parts.signal.aborted) await this.parts.clock.sleep(ms, this.resting.signal);
  }

  private get nowMs(): number {
    return this.parts.clock.now().steadyMs;
  }
}
