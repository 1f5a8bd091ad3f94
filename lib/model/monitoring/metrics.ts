import type { CopyLag } from '../state/status';

export const NAMESPACE = 'cdk-etcd';
export const DIMENSION = 'Cluster';

/**
 * Every member reports into the same series, so the bill does not grow with the cluster. The statistic picks the member
 * that matters: the worst off, or for what one member may learn before the rest, the best informed.
 */
export const METRICS = {
  HasQuorum: { unit: 'Count', statistic: 'Maximum' },
  MemberDownTime: { unit: 'Seconds', statistic: 'Maximum' },
  AgentsReporting: { unit: 'Percent', statistic: 'Sum' },
  Problems: { unit: 'Count', statistic: 'Maximum' },
  SnapshotAge: { unit: 'Seconds', statistic: 'Minimum' },
  ChangeLogAge: { unit: 'Seconds', statistic: 'Maximum' },
  StandbyLag: { unit: 'Seconds', statistic: 'Maximum' },
  DrillAge: { unit: 'Seconds', statistic: 'Minimum' },
  DrillFailed: { unit: 'Count', statistic: 'Maximum' },
  QuotaUsed: { unit: 'Percent', statistic: 'Maximum' },
  DiskUsed: { unit: 'Percent', statistic: 'Maximum' },
  FsyncLatency: { unit: 'Milliseconds', statistic: 'Maximum' },
  NoSpace: { unit: 'Count', statistic: 'Maximum' },
  Corrupt: { unit: 'Count', statistic: 'Maximum' },
  CertificateDaysLeft: { unit: 'None', statistic: 'Minimum' },
  AuthorityDaysLeft: { unit: 'None', statistic: 'Minimum' },
  VersionDrift: { unit: 'Count', statistic: 'Maximum' },
} as const;

export type MetricName = keyof typeof METRICS;

/** Long enough for a large snapshot to cross an ocean. */
export const COPY_IS_BEHIND_AFTER_SECONDS = 15 * 60;

/** Beyond its delay. Time for another member to take the work over, or to start again from a snapshot. */
export const STANDBY_IS_BEHIND_AFTER_SECONDS = 300;

/** In seconds. */
export function copyAgeMetric(copy: string): string {
  return `CopyAge.${copy}`;
}

/** What a member could not measure is left out, and never reported as a good value. */
export type Figures = Partial<Record<MetricName, number>>;

export interface Sample {
  readonly timestamp: number;
  readonly figures: Figures;
  readonly copies?: readonly CopyLag[];
  /** Fields for Logs Insights, which are no metrics and cost nothing as such. */
  readonly details: object;
}

/** A log event in CloudWatch's embedded metric format. */
export function embeddedMetrics(cluster: string, { timestamp, figures, copies = [], details }: Sample): string {
  const values = [
    ...Object.entries(figures).map(([name, value]) => ({ name, value, unit: METRICS[name as MetricName].unit })),
    ...copies.map(({ name, behindSeconds }) => ({ name: copyAgeMetric(name), value: behindSeconds, unit: 'Seconds' })),
    // JSON would write NaN as null, and CloudWatch would then drop every metric of the event.
  ].filter(({ value }) => Number.isFinite(value));
  const Metrics = values.map(({ name, unit }) => ({ Name: name, Unit: unit }));
  return JSON.stringify({
    ...details,
    [DIMENSION]: cluster,
    ...Object.fromEntries(values.map(({ name, value }) => [name, Math.round(value * 100) / 100])),
    _aws: { Timestamp: timestamp, CloudWatchMetrics: [{ Namespace: NAMESPACE, Dimensions: [[DIMENSION]], Metrics }] },
  });
}

/** How long a write may wait for the change log before that counts as behind: time for a stand-in, and for retries. */
export function logIsBehindAfterSeconds(changeLogSeconds: number): number {
  return 5 * changeLogSeconds + 60;
}
