import type { SnapshotOrigin } from './manifest';

/** The objects of one snapshot share a stem, and differ in these. */
export const SUFFIXES = { encrypted: '.db.zst.age', plain: '.db.zst', manifest: '.json', pin: '.pin' } as const;

export interface SnapshotName {
  /** The whole key, less its suffix. */
  readonly stem: string;
  readonly part: 'file' | 'manifest' | 'pin';
  readonly series: number;
  readonly revision: number;
  readonly time: string;
}

const NAME = /(?:^|\/)(\d{4,9})-(\d{19})-(\d{8}T\d{6}(?:\.\d{3})?)Z-[a-z0-9-]+(\.db\.zst(?:\.age)?|\.json|\.pin)$/;

/** Fixed widths make a plain listing the order of series, then revision. Time only breaks ties. */
export function stemOf(series: number, { revision, createdAt, member }: SnapshotOrigin): string {
  const time = createdAt.replace(/[-:]/g, '');
  return [String(series).padStart(4, '0'), String(revision).padStart(19, '0'), time, member].join('-');
}

/** Undefined for an object that is not ours. */
export function parseName(key: string): SnapshotName | undefined {
  const [, series, revision, time, suffix] = NAME.exec(key) ?? [];
  if (!time || !suffix) return undefined;
  const part = suffix === SUFFIXES.manifest ? 'manifest' : suffix === SUFFIXES.pin ? 'pin' : 'file';
  return { stem: key.slice(0, -suffix.length), part, series: Number(series), revision: Number(revision), time };
}

export function newestFirst(a: SnapshotName, b: SnapshotName): number {
  return b.series - a.series || b.revision - a.revision || b.time.localeCompare(a.time);
}
