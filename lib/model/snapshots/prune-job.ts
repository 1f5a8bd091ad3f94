export type Retention = Readonly<Record<'last' | 'hourly' | 'daily' | 'monthly', number>>;

export const DEFAULT_RETENTION: Retention = { last: 24, hourly: 48, daily: 30, monthly: 12 };

/** What a stack's schedule tells its pruner. */
export interface PruneJob {
  readonly bucket: string;
  /** A copy's. S3 does not redirect to a Region that must be opted into. */
  readonly region?: string;
  readonly prefix: string;
  readonly owner: string;
  readonly retention: Retention;
}
