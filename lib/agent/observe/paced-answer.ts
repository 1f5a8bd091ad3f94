const FIRST_PAUSE_MS = 1_000;

export interface Pace<T> {
  /** An answer stands for about this long at most. */
  readonly longestMs: number;
  /** Whether this answer is about to change, so that it is asked for again soon, and then less and less often. */
  readonly isPassing: (answer: T) => boolean;
}

/** The answer to one question of CloudFormation, whose rate limit all of an account's tools share. */
export class PacedAnswer<T> {
  private last?: { readonly terms: string; readonly answer: Promise<T>; pauseMs: number; dueAtMs: number };

  /** Other `terms`, which are what is known without asking, make it a new question. A failure stands as an answer does. */
  async get(terms: unknown, { longestMs, isPassing }: Pace<T>, ask: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(terms);
    const earlier = this.last?.terms === key ? this.last : undefined;
    if (earlier && performance.now() < earlier.dueAtMs) return earlier.answer;
    const answer = ask();
    const backedOffMs = Math.min(earlier ? 2 * earlier.pauseMs : FIRST_PAUSE_MS, longestMs);
    const pauseMs = (await answer.then(isPassing, () => true)) ? backedOffMs : longestMs;
    // Members that began together drift apart.
    this.last = { terms: key, answer, pauseMs, dueAtMs: performance.now() + pauseMs * (0.75 + Math.random() / 2) };
    return answer;
  }
}
