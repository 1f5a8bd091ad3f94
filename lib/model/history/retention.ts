import type { Snapshot } from '../snapshots/manifest';
import type { Segment } from './segments';

export interface Holdings {
  /** The snapshots that keep the log after them. */
  readonly anchors: readonly Snapshot[];
  /** The clusters whose snapshots are being pruned. */
  readonly own: ReadonlySet<string>;
  /** Every cluster that has a snapshot at the location. Undefined if a damaged one leaves that in doubt. */
  readonly known?: ReadonlySet<string>;
}

/** The segments that no restore can use any more: those before every anchor, and those with no snapshot at all. */
export function spentSegments(log: readonly Segment[], { anchors, own, known }: Holdings): Segment[] {
  const floors = new Map<string, number>();
  for (const { clusterId, revision } of anchors.map(({ manifest }) => manifest)) {
    floors.set(clusterId, Math.min(revision, floors.get(clusterId) ?? Infinity));
  }
  return log.filter(({ clusterId, last, kind }) => {
    if (!own.has(clusterId)) return known?.has(clusterId) === false;
    const floor = floors.get(clusterId) ?? Infinity;
    // The other kinds can come after a snapshot and have its revision.
    return kind === 'changes' || kind === 'gap' ? last <= floor : last < floor;
  });
}
