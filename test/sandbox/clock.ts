import { setImmediate as nextTurn } from 'node:timers/promises';

interface Timer {
  readonly due: number;
  readonly fire: () => unknown;
}

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** The time of CloudFormation and of schedules: real time, plus the jumps that a test has asked for. */
export class Clock {
  private offsetMs = 0;
  private timers: Timer[] = [];
  private alarm?: NodeJS.Timeout;
  private jumps: Promise<void> = Promise.resolve();
  private jumping = false;
  private stopped = false;

  constructor(private readonly onError: (error: unknown) => void) {}

  now(): Date {
    return new Date(Date.now() + this.offsetMs);
  }

  /** Returns a function that cancels the timer. */
  after(ms: number, fire: () => unknown): () => void {
    const timer = { due: this.now().getTime() + ms, fire };
    this.timers = [...this.timers, timer].sort((a, b) => a.due - b.due);
    this.arm();
    return () => {
      this.timers = this.timers.filter((other) => other !== timer);
    };
  }

  /** Jumps forward. Each timer on the way fires at its own time, and is awaited before the next. */
  advance(ms: number): Promise<void> {
    return (this.jumps = this.jumps.then(() => this.jump(ms)));
  }

  stop(): void {
    this.stopped = true;
    this.arm();
  }

  private async jump(ms: number): Promise<void> {
    const finalOffsetMs = this.offsetMs + ms;
    const target = Date.now() + finalOffsetMs;
    this.jumping = true;
    this.arm();
    for (let timer; (timer = this.takeDue(target));) {
      this.offsetMs = Math.max(this.offsetMs, timer.due - Date.now());
      await this.fire(timer);
      // What the timer set off may start a timer of its own, which is due before the target.
      await nextTurn();
    }
    this.offsetMs = finalOffsetMs;
    this.jumping = false;
    this.arm();
  }

  private takeDue(time: number): Timer | undefined {
    return !this.stopped && this.timers[0] && this.timers[0].due <= time ? this.timers.shift() : undefined;
  }

  private async fire(timer: Timer): Promise<void> {
    try {
      await timer.fire();
    } catch (error) {
      this.onError(error);
    }
  }

  private arm(): void {
    clearTimeout(this.alarm);
    const [next] = this.timers;
    if (!next || this.jumping || this.stopped) return;
    const waitMs = Math.min(Math.max(0, next.due - this.now().getTime()), LONGEST_TIMEOUT_MS);
    this.alarm = setTimeout(() => {
      const timer = this.takeDue(this.now().getTime());
      if (timer) void this.fire(timer);
      this.arm();
    }, waitMs);
  }
}
