const BUCKET = /^etcd_disk_wal_fsync_duration_seconds_bucket\{le="([^"]+)"\} (\S+)$/gm;

/** Ascending: how many flushes since etcd started took at most `seconds`. The last has no bound. */
export type Histogram = readonly { readonly seconds: number; readonly count: number }[];

/** From etcd's metrics, in Prometheus's text format. */
export function fsyncHistogram(metrics: string): Histogram {
  return [...metrics.matchAll(BUCKET)].map(([, bound, count]) => ({
    seconds: bound === '+Inf' ? Infinity : Number(bound),
    count: Number(count),
  }));
}

/** The 99th percentile between two readings, as Prometheus estimates it. It is 0 if nothing was flushed. */
export function slowFsyncMs(before: Histogram, now: Histogram): number | undefined {
  const differences = now.map((bucket, index) => ({ ...bucket, count: bucket.count - (before[index]?.count ?? 0) }));
  // A bucket that has shrunk belongs to an etcd that has started again.
  const hasRestarted = differences.some(({ count }, index) => count < (differences[index - 1]?.count ?? 0));
  const buckets = hasRestarted ? now : differences;
  const rank = 0.99 * (buckets.at(-1)?.count ?? 0);
  const index = buckets.findIndex(({ count }) => count >= rank);
  const [lower = { seconds: 0, count: 0 }, upper] = [buckets[index - 1], buckets[index]];
  if (!upper) return undefined;
  if (rank === 0 || upper.seconds === Infinity) return 1000 * lower.seconds;
  const part = (rank - lower.count) / (upper.count - lower.count);
  return 1000 * (lower.seconds + part * (upper.seconds - lower.seconds));
}
