import { stripVTControlCharacters } from 'node:util';

/** Left-aligned columns, two spaces apart. Colour takes no room. */
export function table(rows: readonly (readonly string[])[]): string {
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => widthOf(row[column]))));
  const padded = (cell: string, column: number): string =>
    cell + ' '.repeat(Math.max(0, (widths[column] ?? 0) - widthOf(cell)));
  return rows.map((row) => row.map(padded).join('  ').trimEnd()).join('\n');
}

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function size(bytes: number): string {
  if (bytes < 1e3) return `${Math.round(bytes)} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function sizeOfQuota(bytes: number, quotaBytes?: number | null): string {
  return quotaBytes
    ? `${size(bytes)} of ${size(quotaBytes)} (${Math.floor((100 * bytes) / quotaBytes)}% of the quota)`
    : size(bytes);
}
