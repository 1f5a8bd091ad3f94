import type { Snapshot } from '../snapshots/manifest';
import { chainAfter, type Segment } from './segments';

export interface Point {
  readonly revision: number;
  readonly time: string;
}

/** Every revision from the one to the other can be restored. */
export interface Window {
  readonly from: Point;
  readonly to: Point;
}

/** The changes that continue a snapshot with nothing missing. */
export function chainOf({ manifest }: Snapshot, log: readonly Segment[]): Segment[] {
  return chainAfter(
    manifest.revision,
    log.filter(({ clusterId }) => clusterId === manifest.clusterId),
  );
}

/** The furthest that a snapshot's data can have come. */
export function startOf({ manifest }: Snapshot): Point {
  return manifest.upTo ?? { revision: manifest.revision, time: manifest.createdAt };
}

export function endOf(snapshot: Snapshot, chain: readonly Segment[]): Point {
  const [start, last] = [startOf(snapshot), chain.at(-1)];
  return last && last.last > start.revision
    ? { revision: last.last, time: new Date(last.lastAtMs).toISOString() }
    : start;
}

/** What can be restored by way of one snapshot. Undefined if that is only the snapshot itself. */
export function windowOf(snapshot: Snapshot, log: readonly Segment[]): Window | undefined {
  const from = snapshot.manifest.upTo;
  const to = endOf(snapshot, chainOf(snapshot, log));
  return from && to.revision > from.revision ? { from, to } : undefined;
}

/** Joins the windows that one unbroken log runs through. Takes and gives them newest first. */
export function joinWindows(windows: readonly Window[]): Window[] {
  return [...new Map(windows.map((window) => [JSON.stringify(window.to), window])).values()];
}

export function showPoint({ revision, time }: Point): string {
  return `revision ${revision} (${time})`;
}
