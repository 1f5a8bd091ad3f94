import { duration, size, sizeOfQuota, table } from '../../output/format';
import { bar } from '../../output/progress-bar';
import { showKeyField, type KeyFields } from '../../output/values';

/** Of the largest, and again of the most written. */
const MOST_ROWS = 20;
const BAR_CELLS = 16;

interface PrefixRow extends KeyFields {
  readonly keys: number;
  readonly liveBytes: number;
  /** In the snapshot. */
  readonly oldBytes: number;
  readonly writesPerSecond?: number;
  readonly writtenBytesPerSecond?: number;
}

/** The shape of `--json`. */
export interface UsageReport {
  readonly snapshot: { readonly location: string; readonly revision: number; readonly createdAt?: string };
  /** At which the live keys are counted. */
  readonly revision: number;
  readonly databaseBytes: number;
  readonly quotaBytes?: number;
  readonly growthBytesPerSecond?: number;
  readonly quotaReachedAt?: string;
  /** From when writes are counted. */
  readonly since?: string;
  /** The largest first. */
  readonly prefixes: readonly PrefixRow[];
  readonly largestKeys: readonly (KeyFields & { readonly bytes: number })[];
  readonly notes: readonly string[];
}

export function usageText(report: UsageReport): string {
  const { snapshot, revision, databaseBytes, quotaBytes, since, largestKeys, notes } = report;
  const summary = [
    ['Database', sizeOfQuota(databaseBytes, quotaBytes)],
    ['Growth', growthText(report)],
    ['Live keys', `at revision ${revision}`],
    ['Old revisions', `in ${snapshot.location}`],
    ['Writes', since ? `since ${since}` : 'unknown, with no change log'],
    ...notes.map((note) => ['Note', note]),
  ];
  const largest = largestKeys.map((each) => [showKeyField(each), size(each.bytes)]);
  return [summary, prefixRows(report.prefixes), [['LARGEST KEYS', 'SIZE'], ...largest]].map(table).join('\n\n');
}

function growthText({ growthBytesPerSecond: rate, quotaReachedAt }: UsageReport): string {
  if (rate === undefined) return 'unknown, with no earlier snapshot to compare';
  if (rate <= 0) return 'none';
  const growth = `${size(rate * 3600)} an hour`;
  if (!quotaReachedAt) return `${growth}. Give --quota to see when that is reached`;
  const seconds = (Date.parse(quotaReachedAt) - Date.now()) / 1000;
  return `${growth}, which reaches the quota at ${quotaReachedAt}${seconds > 0 ? `, in ${duration(seconds)}` : ''}`;
}

function prefixRows(prefixes: readonly PrefixRow[]): string[][] {
  const written = prefixes.filter(({ writesPerSecond }) => writesPerSecond);
  const busiest = new Set(
    written.sort((a, b) => Number(b.writesPerSecond) - Number(a.writesPerSecond)).slice(0, MOST_ROWS),
  );
  const shown = prefixes.filter((row, index) => index < MOST_ROWS || busiest.has(row));
  const others = prefixes.filter((row, index) => index >= MOST_ROWS && !busiest.has(row));
  const sum = (rows: readonly PrefixRow[], field: keyof Omit<PrefixRow, keyof KeyFields>): number =>
    rows.reduce((total, row) => total + (row[field] ?? 0), 0);
  const bytesOf = (rows: readonly PrefixRow[]): number => sum(rows, 'liveBytes') + sum(rows, 'oldBytes');
  const allBytes = bytesOf(prefixes) || 1;
  const cells = (name: string, rows: readonly PrefixRow[]): string[] => [
    name,
    String(sum(rows, 'keys')),
    ...[sum(rows, 'liveBytes'), sum(rows, 'oldBytes')].map(size),
    ...(rows[0]?.writesPerSecond === undefined
      ? ['-', '-']
      : [String(Number(sum(rows, 'writesPerSecond').toPrecision(3))), size(sum(rows, 'writtenBytesPerSecond'))]),
    process.stdout.isTTY ? bar(bytesOf(rows) / allBytes, BAR_CELLS) : '',
  ];
  return [
    ['PREFIX', 'KEYS', 'LIVE', 'OLD', 'WRITES/S', 'WRITTEN/S', ''],
    ...shown.map((row) => cells(showKeyField(row) || '(no prefix)', [row])),
    ...(others.length > 0 ? [cells(`(${others.length} more)`, others)] : []),
  ];
}
