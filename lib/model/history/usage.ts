// What fills a database, and what is written most.
import { DEFAULT_REGISTRY, objectKeyOf } from '../kubernetes/keys';
import type { KeyName } from './selection';

const LARGEST_KEYS = 10;
/** Over less, growth is mostly the steps in which the file grows. */
const SHORTEST_TREND_MS = 60_000;

export interface PrefixUsage {
  readonly prefix: KeyName;
  keys: number;
  /** Of keys and values. */
  liveBytes: number;
  oldBytes: number;
  writes: number;
  writtenBytes: number;
}

/** The first parts of a key, never its last. A Kubernetes resource is one part, with its group. */
export function prefixAt(depth: number, key: KeyName): KeyName {
  const resourceParts = objectKeyOf(DEFAULT_REGISTRY, key)?.resource.split('/').length ?? 1;
  let end = key.startsWith('/') ? 1 : 0;
  for (let left = depth > 1 ? depth + resourceParts - 1 : 1; left > 0 && key.includes('/', end); left--)
    end = key.indexOf('/', end) + 1;
  return key.slice(0, end);
}

export class UsageTally {
  private readonly prefixes = new Map<KeyName, PrefixUsage>();
  private readonly live = new Map<KeyName, number>();

  constructor(private readonly depth: number) {}

  /** For each entry of a snapshot, in order. */
  noteStored(key: KeyName, bytes: number, isDelete: boolean): void {
    const replaced = this.live.get(key) ?? 0;
    this.noteLatest(key, bytes, isDelete).oldBytes += replaced + (isDelete ? bytes : 0);
  }

  /** For each change since. What it replaces may have been compacted, so that is not counted. */
  noteLatest(key: KeyName, bytes: number, isDelete: boolean): PrefixUsage {
    const [usage, replaced] = [this.usageOf(key), this.live.get(key)];
    usage.keys += Number(!isDelete) - Number(replaced !== undefined);
    usage.liveBytes += (isDelete ? 0 : bytes) - (replaced ?? 0);
    if (isDelete) this.live.delete(key);
    else this.live.set(key, bytes);
    return usage;
  }

  noteWrite(key: KeyName, bytes: number): void {
    const usage = this.usageOf(key);
    usage.writes++;
    usage.writtenBytes += bytes;
  }

  /** The largest first. */
  byPrefix(): PrefixUsage[] {
    const bytesOf = ({ liveBytes, oldBytes }: PrefixUsage): number => liveBytes + oldBytes;
    return [...this.prefixes.values()].sort((a, b) => bytesOf(b) - bytesOf(a) || b.writes - a.writes);
  }

  largestKeys(): { key: KeyName; bytes: number }[] {
    const largest: { key: KeyName; bytes: number }[] = [];
    for (const [key, bytes] of this.live) {
      if (bytes <= (largest[LARGEST_KEYS - 1]?.bytes ?? 0)) continue;
      largest.push({ key, bytes });
      largest.sort((a, b) => b.bytes - a.bytes).splice(LARGEST_KEYS);
    }
    return largest;
  }

  private usageOf(key: KeyName): PrefixUsage {
    const prefix = prefixAt(this.depth, key);
    let usage = this.prefixes.get(prefix);
    if (!usage)
      this.prefixes.set(prefix, (usage = { prefix, keys: 0, liveBytes: 0, oldBytes: 0, writes: 0, writtenBytes: 0 }));
    return usage;
  }
}

/** The size of the database's file, which is what the quota counts. */
export interface SizeAt {
  readonly bytes: number;
  readonly atMs: number;
}

export interface Forecast {
  readonly bytesPerSecond: number;
  /** Absent if it is not growing, or the quota is not known. */
  readonly fullAtMs?: number;
}

/** By the growth since the last size from before `sinceMs`, or else since the first. Takes the sizes newest first. */
export function forecast(sizes: readonly SizeAt[], sinceMs: number, quotaBytes?: number): Forecast | undefined {
  const [latest, ...older] = sizes;
  const earlier = older.filter(({ atMs }) => latest && latest.atMs - atMs >= SHORTEST_TREND_MS);
  const base = earlier.find(({ atMs }) => atMs <= sinceMs) ?? earlier.at(-1);
  if (!latest || !base) return undefined;
  const bytesPerSecond = (1000 * (latest.bytes - base.bytes)) / (latest.atMs - base.atMs);
  if (bytesPerSecond <= 0 || quotaBytes === undefined) return { bytesPerSecond };
  return { bytesPerSecond, fullAtMs: latest.atMs + (1000 * Math.max(0, quotaBytes - latest.bytes)) / bytesPerSecond };
}
