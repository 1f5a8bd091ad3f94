const LOOK_AT_MOST_EVERY_MS = 5 * 60_000;
/** Most jobs are done by then, so one look finds each. */
const GRACE_MS = 60_000;

/** What a member knows of the last time that a scheduled job ran. */
export interface LastRun {
  readonly atMs: number;
  /** With `none` there has been no run, and the time is when the member first found that. */
  readonly outcome: 'passed' | 'failed' | 'none';
}

/** S3 is asked only when the answer may have changed, so a healthy cluster pays for about one look a run. */
export function isWorthLooking(
  known: { readonly run?: LastRun; readonly lookedAtMs: number },
  everySeconds: number,
  nowMs: number,
): boolean {
  const { run, lookedAtMs } = known;
  const isCurrent = run?.outcome === 'passed' && nowMs - run.atMs <= everySeconds * 1000 + GRACE_MS;
  // A clock that was put back must not put the next look off.
  return !isCurrent && Math.abs(nowMs - lookedAtMs) >= LOOK_AT_MOST_EVERY_MS;
}
