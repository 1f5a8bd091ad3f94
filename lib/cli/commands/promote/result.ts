/** The shape of `promote --json`. */
export interface PromoteResult {
  readonly endpoint: string;
  /** Whether the primary handed over, so that nothing was lost. */
  readonly planned: boolean;
  /** The last revision that it shares with the old primary. */
  readonly sharedRevision: number;
  /** The revision at which it goes on. */
  readonly revision: number;
}
