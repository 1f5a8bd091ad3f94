import type { Snapshot } from '../snapshots/manifest';
import type { Segment } from './segments';

export interface Holdings {
  /** The snapshots that keep the log after them. */
  readonly anchors: readonly Snapshot[];
  /** The clusters whose snapshots are being pruned. */
  readonly own: ReadonlySet<string>;
  /** Every snapshot at the location. Undefined if a damaged one leaves that in doubt. */
  readonly everyones?: readonly Snapshot[];
}

/** In a copy, a new cluster's log can arrive long before its first snapshot. */
const SNAPSHOT_MAY_FOLLOW_MS = 24 * 60 * 60_000;

/** The segments that no restore can use any more: those before every anchor, and old ones with no snapshot at all. */
export function spentSegments(log: readonly Segment[], { anchors, own, everyones = [] }: Holdings): Segment[] {
  const floors = new Map<string, number>();
  for (const { clusterId, revision } of anchors.map(({ manifest }) => manifest)) {
    floors.set(clusterId, Math.min(revision, floors.get(clusterId) ?? Infinity));
  }
  const known = new Set(everyones.map(({ manifest }) => manifest.clusterId));
  // The present time plays no part, so nothing expires while snapshots are failing to arrive.
  const newestMs = everyones.reduce(
    (ms, { manifest, storedAtMs }) => Math.max(ms, Math.min(storedAtMs, Date.parse(manifest.createdAt))),
    -Infinity,
  );
  return log.filter(({ clusterId, last, lastAtMs, kind }) => {
    if (!own.has(clusterId)) return !known.has(clusterId) && newestMs - lastAtMs >= SNAPSHOT_MAY_FOLLOW_MS;
    const floor = floors.get(clusterId) ?? Infinity;
    // The other kinds can come after a snapshot and have its revision.
    return kind === 'changes' || kind === 'gap' ? last <= floor : last < floor;
  });
}
