import type { Random } from './random';

/** A number is seconds to sleep. A nap ends early, a moment after anything has changed, and so stands in for polling. */
export type Pause = number | { readonly nap: number };

/** A part of the world that takes simulated time. Anything else may happen wherever it yields. */
export type Activity<Result = void> = Generator<Pause, Result, void>;

/** An agent's process. Its timers wait while it is frozen, and never fire once it is dead. */
export interface Life {
  isDead: boolean;
  frozenUntil: number;
}

export interface Timer {
  readonly activity?: Activity;
  readonly life?: Life;
  readonly fire?: () => void;
  wakesAt: number;
  isNapping: boolean;
}

const NAP = { nap: 30 };
const EPOCH_MS = Date.UTC(2030, 0);

export const wallMsAt = (seconds: number) => EPOCH_MS + Math.floor(seconds * 1000);

/** Runs the world's activities and the agents' timers one at a time, in the order of simulated seconds. */
export class Clock {
  now = 0;
  /** Counts the calls of `stir`, for an agent that was too busy to be woken by one. */
  changes = 0;
  private timers: Timer[] = [];
  private failure?: unknown;

  constructor(private readonly random: Random) {}

  spawn(activity: Activity, afterSeconds = 0): void {
    this.timers.push({
      activity,
      life: undefined,
      fire: undefined,
      wakesAt: this.now + afterSeconds,
      isNapping: false,
    });
  }

  setTimer(life: Life, pause: Pause, fire: () => void): Timer {
    const timer = { activity: undefined, life, fire, wakesAt: 0, isNapping: false };
    this.timers.push(this.put(timer, pause));
    return timer;
  }

  kill(life: Life | undefined): void {
    if (!life) return;
    life.isDead = true;
    this.timers = this.timers.filter((timer) => timer.life !== life);
  }

  /** Ends the run. An agent would catch what is thrown at it. */
  fail(error: unknown): void {
    this.failure ??= error;
  }

  /** Says that something has changed. */
  stir(): void {
    this.changes++;
    for (const timer of this.timers) {
      if (!timer.isNapping) continue;
      timer.isNapping = false;
      timer.wakesAt = Math.min(timer.wakesAt, this.now + this.random.between(0.05, 1.5));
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
  async run(main: Activity): Promise<void> {
    this.spawn(main);
    // Only from within a promise's turn does a tick wait for the others.
    await Promise.resolve();
    while (!this.failure) {
      let next = this.timers[0]!;
      for (const timer of this.timers) if (timer.wakesAt < next.wakesAt) next = timer;
      this.now = next.wakesAt;
      next.isNapping = false;
      if (next.life && next.life.frozenUntil > this.now) {
        next.wakesAt = next.life.frozenUntil + this.random.between(0, 0.01);
        continue;
      }
      const step = next.activity?.next();
      if (step && !step.done) this.put(next, step.value);
      else if (next.activity === main) return;
      else this.timers.splice(this.timers.indexOf(next), 1);
      if (!next.fire) continue;
      next.fire();
      // A tick comes only once every promise that can has settled, and so the agent is at its next timer.
      await new Promise((resolve) => process.nextTick(resolve));
    }
    throw this.failure;
  }

  private put(timer: Timer, pause: Pause): Timer {
    timer.isNapping = typeof pause !== 'number';
    timer.wakesAt = this.now + (typeof pause === 'number' ? pause : pause.nap);
    return timer;
  }
}
