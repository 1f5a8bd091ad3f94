import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors';
import type { Log } from '../log';

const SHORTEST_PAUSE_MS = 250;

type Work = (signal: AbortSignal) => Promise<void>;

/** Work beside the loop that is tried until it succeeds, or is no longer wanted. */
export class StandingJob {
  private current?: { readonly key: string; readonly stopping: AbortController };

  /** `what` completes "cannot". */
  constructor(
    private readonly log: Log,
    private readonly what: string,
    private readonly longestPauseMs: number,
  ) {}

  /** Work with other terms takes the place of what runs. Work with the same terms is not begun again. */
  keep(terms: unknown, work: Work): void {
    const key = JSON.stringify(terms);
    if (key === this.current?.key) return;
    this.stop();
    this.current = { key, stopping: new AbortController() };
    void this.persist(work, this.current.stopping.signal);
  }

  stop(): void {
    this.current?.stopping.abort();
    this.current = undefined;
  }

  private async persist(work: Work, signal: AbortSignal): Promise<void> {
    for (let pauseMs = SHORTEST_PAUSE_MS; !signal.aborted; pauseMs = Math.min(2 * pauseMs, this.longestPauseMs)) {
      try {
        return await work(signal);
      } catch (error) {
        if (!signal.aborted) this.log.ongoing(this.what, 'warn', `cannot ${this.what}: ${messageOf(error)}`);
      }
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
    }
  }
}
