import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Now } from '../model/agent/readings';

/** Time and chance. */
export interface Clock {
  now(): Now;
  /** The signal ends it early, and with no error. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** From 0 up to 1. */
  chance(): number;
  freshToken(): string;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => ({ steadyMs: performance.now(), wallMs: Date.now() }),
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => undefined),
  chance: Math.random,
  freshToken: randomUUID,
};
