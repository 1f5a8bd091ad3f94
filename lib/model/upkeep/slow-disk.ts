// Every write waits for the leader's flushes, and only for a majority of the others'.
import { quorumOf } from '../state/record';

/** Many times what gp3 takes. */
const SLOW_FLUSH_MS = 50;
const TIMES_SLOWER = 4;
/** A burst, or one stall, is over sooner than it would take to fill this many. */
export const WINDOWS = { count: 3, ms: 3_000, leastSlow: 2 } as const;

/** The flushes of etcd's write-ahead log since it started. */
export interface Flushes {
  readonly count: number;
  readonly seconds: number;
}

/** By member id, at one moment. One that did not answer is left out. */
export type FlushSample = ReadonlyMap<string, Flushes>;

/** From etcd's metrics, in Prometheus's text format. */
export function flushesIn(metrics: string): Flushes {
  const figure = (name: string): number =>
    Number(new RegExp(`^etcd_disk_wal_fsync_duration_seconds_${name} (\\S+)$`, 'm').exec(metrics)?.[1]);
  return { count: figure('count'), seconds: figure('sum') };
}

/** Undefined if nothing was flushed, or etcd has restarted. */
function meanFlushMs(before: Flushes | undefined, after: Flushes | undefined): number | undefined {
  if (!before || !after || !(after.count > before.count && after.seconds >= before.seconds)) return undefined;
  return (1000 * (after.seconds - before.seconds)) / (after.count - before.count);
}

export function flushesSlowly(before: Flushes | undefined, after: Flushes | undefined): boolean {
  return (meanFlushMs(before, after) ?? 0) >= SLOW_FLUSH_MS;
}

/** The member that should lead instead, if the leader stayed slow and a quorum of the others was much faster. */
export function fasterHeir(
  leaderId: string,
  voterIds: readonly string[],
  samples: readonly FlushSample[],
): { id: string; flushMs: number; leaderFlushMs: number } | undefined {
  const windows = samples
    .slice(1)
    .flatMap((sample, index) => meanFlushMs(samples[index]?.get(leaderId), sample.get(leaderId)) ?? []);
  const leaderFlushMs = Math.min(...windows);
  if (windows.length < WINDOWS.leastSlow || leaderFlushMs < SLOW_FLUSH_MS) return undefined;
  const faster = voterIds
    .map((id) => ({ id, flushMs: meanFlushMs(samples[0]?.get(id), samples.at(-1)?.get(id)) ?? Infinity }))
    .filter(({ flushMs }) => flushMs * TIMES_SLOWER <= leaderFlushMs)
    .sort((a, b) => a.flushMs - b.flushMs);
  const [heir] = faster;
  return heir && faster.length >= quorumOf(voterIds.length) ? { ...heir, leaderFlushMs } : undefined;
}
