import type { Random } from './random';

/** A number is seconds to sleep. A nap ends early, a moment after anything has changed, and so stands in for polling. */
export type Pause = number | { readonly nap: number };

/** Code that takes simulated time. Anything else may happen wherever it yields. */
export type Activity<Result = void> = Generator<Pause, Result, void>;

export interface Process {
  readonly activity: Activity;
  wakesAt: number;
  isNapping: boolean;
}

const NAP = { nap: 30 };

/** Runs processes one at a time, in the order of simulated seconds. */
export class Clock {
  now = 0;
  /** Counts the calls of `stir`, for a process that was too busy to be woken by one. */
  changes = 0;
  private processes: Process[] = [];

  constructor(private readonly random: Random) {}

  spawn(activity: Activity, afterSeconds = 0): Process {
    const process = { activity, wakesAt: this.now + afterSeconds, isNapping: false };
    this.processes.push(process);
    return process;
  }

  kill(process: Process | undefined): void {
    this.processes = this.processes.filter((each) => each !== process);
  }

  /** Says that something has changed. */
  stir(): void {
    this.changes++;
    for (const process of this.processes) {
      if (!process.isNapping) continue;
      process.isNapping = false;
      process.wakesAt = Math.min(process.wakesAt, this.now + this.random.between(0.05, 1.5));
    }
  }

  /** Whether the condition came true in time. */
  *until(holds: () => boolean, seconds: number): Activity<boolean> {
    const deadline = this.now + seconds;
    while (!holds()) {
      if (this.now >= deadline) return false;
      yield NAP;
    }
    return true;
  }

  /** Runs everything until this activity ends. */
  run(activity: Activity): void {
    const main = this.spawn(activity);
    for (;;) {
      let next = main;
      for (const process of this.processes) if (process.wakesAt < next.wakesAt) next = process;
      this.now = next.wakesAt;
      next.isNapping = false;
      const { done, value } = next.activity.next();
      if (done && next === main) return;
      if (done) this.kill(next);
      else {
        next.isNapping = typeof value !== 'number';
        next.wakesAt = this.now + (typeof value === 'number' ? value : value.nap);
      }
    }
  }
}
