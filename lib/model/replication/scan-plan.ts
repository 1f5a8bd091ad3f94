// For each page, etcd walks its index to the end of the range that was asked for, whatever the limit. So a scan asks for
// windows of a few pages. It guesses where they end from the keys and counts so far. A bad guess costs time, never a key.
import { ALL_KEYS, keyAfter, prefixRange, type KeyRange } from './key-range';

/** A window with fewer pages than `least` wastes round trips, and one with more than `most` is divided. */
const WINDOW_PAGES = { least: 2, most: 8 } as const;

/** A window that has been begun, and how to cut smaller ones from it. */
interface Window {
  readonly end: Buffer;
  /** By etcd's count when it was begun. */
  readonly keysLeft: number;
  /** A cut is the next key to read, up to its byte at `depth`, with `stride` added to that byte. */
  readonly depth: number;
  readonly stride: number;
}

export interface ScanPlan {
  /** What to read next. */
  readonly next: KeyRange;
  /** Each lies inside the one before. The first ends where the scan does. */
  readonly windows: readonly Window[];
}

/** etcd's answer to `ScanPlan.next`. */
export interface ScannedPage {
  readonly kvs: readonly { readonly key: Buffer }[];
  readonly more: boolean;
  /** Of all the keys in the range, beyond the limit too. */
  readonly count: number;
}

export function planScan({ key, rangeEnd }: KeyRange): ScanPlan {
  return { next: { key, rangeEnd }, windows: [{ end: rangeEnd, keysLeft: 0, depth: 0, stride: 1 }] };
}

/** Undefined once all has been read. `pageKeys` is how many keys a full page holds. */
export function planAfter(plan: ScanPlan, { kvs, more, count }: ScannedPage, pageKeys: number): ScanPlan | undefined {
  const { rangeEnd } = plan.next;
  const windows = plan.windows.map((each) => ({ ...each, keysLeft: each.keysLeft - kvs.length }));
  const current = windows.pop();
  if (current && !current.end.equals(rangeEnd)) windows.push(resized(current, rangeEnd, count, pageKeys));

  const [first, last] = [kvs[0]?.key, kvs.at(-1)?.key];
  if (!more || !first || !last) return planFrom(rangeEnd, windows, pageKeys);
  const depth = sharedLength(first, last);
  const stride = Math.max(1, WINDOW_PAGES.least * ((last[depth] ?? 0) - (first[depth] ?? 0)));
  windows.push({ end: rangeEnd, keysLeft: count - kvs.length, depth, stride });
  return planFrom(keyAfter(last), windows, pageKeys);
}

function planFrom(key: Buffer, windows: readonly Window[], pageKeys: number): ScanPlan | undefined {
  const window = windows.at(-1);
  if (!window) return undefined;
  const whole = { next: { key, rangeEnd: window.end }, windows };
  if (window.keysLeft <= WINDOW_PAGES.most * pageKeys) return whole;

  let { depth } = window;
  while (depth <= key.length && !isBefore(cut(key, depth, 1), window.end)) depth++;
  const rangeEnd = cut(key, depth, window.stride);
  if (!isBefore(rangeEnd, window.end)) return whole;
  return { next: { key, rangeEnd }, windows: windows.with(-1, { ...window, depth }) };
}

/** Sizes the next cut by the `count` of keys in the one that ended at `key`. */
function resized(window: Window, key: Buffer, count: number, pageKeys: number): Window {
  const { end, depth, stride } = window;
  // Most likely the keys here all share this byte, or the stride has run past its last value.
  const isExhausted = count === 0 || key.length <= depth;
  if (isExhausted && depth > 0 && isBefore(cut(key, depth - 1, 1), end))
    return { ...window, depth: depth - 1, stride: 1 };
  if (count < WINDOW_PAGES.least * pageKeys) return { ...window, stride: stride * 2 };
  return count > WINDOW_PAGES.most * pageKeys ? { ...window, stride: Math.ceil(stride / 2) } : window;
}

/** Always after `key`. */
function cut(key: Buffer, depth: number, stride: number): Buffer {
  const [prefix, byte] = [key.subarray(0, depth), (key[depth] ?? 0) + stride];
  return byte > 0xff ? prefixRange(prefix).rangeEnd : Buffer.concat([prefix, Buffer.of(byte)]);
}

function isBefore(end: Buffer, other: Buffer): boolean {
  return !end.equals(ALL_KEYS.rangeEnd) && (other.equals(ALL_KEYS.rangeEnd) || end.compare(other) < 0);
}

function sharedLength(a: Buffer, b: Buffer): number {
  const length = a.findIndex((byte, index) => byte !== b[index]);
  return length < 0 ? a.length : length;
}
