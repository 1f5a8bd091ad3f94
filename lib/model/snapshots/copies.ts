// What a copy of a cluster's backups lacks. The two buckets are the only record of that.
import { spentSegments } from '../history/retention';
import type { Segment } from '../history/segments';
import type { Manifest, Snapshot } from './manifest';
import { stemOf } from './names';
import type { Retention } from './prune-job';
import { keepsLog, reasonsToKeep, type Reason } from './retention';

/** What a slow member needs to copy a snapshot. */
const TAKER = { headStartMs: 60_000, bytesPerMs: 5_000 };

export interface Sides<T> {
  /** At the cluster's own location. */
  readonly source: readonly T[];
  readonly copy: readonly T[];
}

/** Its series is the generation, since the source's own start again whenever its bucket or folder changes. */
export function stemInCopy(manifest: Manifest): string {
  return stemOf(manifest.generation, manifest);
}

/** Newest first, and those that lack only their pin too. One that the copy's pruner would remove is left out. */
export function snapshotsToCopy(snapshots: Sides<Snapshot>, retention?: Retention): Snapshot[] {
  const held = new Map(snapshots.copy.map((each) => [stemInCopy(each.manifest), each]));
  const kept = new Set([...keptInCopy(snapshots, retention).keys()].map(({ manifest }) => stemInCopy(manifest)));
  return snapshots.source.filter(({ manifest, pinned }) => {
    const copied = held.get(stemInCopy(manifest));
    return kept.has(stemInCopy(manifest)) && (!copied || (pinned && !copied.pinned));
  });
}

/** The part of the source's log that the copy's pruner would keep. */
export function logForCopy(log: readonly Segment[], snapshots: Sides<Snapshot>, retention?: Retention): Segment[] {
  const kept = [...keptInCopy(snapshots, retention)];
  const anchors = kept.flatMap(([snapshot, reasons]) => (reasons.some(keepsLog) ? snapshot : []));
  const own = new Set(kept.map(([{ manifest }]) => manifest.clusterId));
  const spent = new Set(spentSegments(log, { anchors, own }));
  return log.filter((segment) => own.has(segment.clusterId) && !spent.has(segment));
}

/** For each cluster, the revision from which a listing covers all of these, of whatever kind. */
export function floorsOf(log: readonly Segment[]): Map<string, number> {
  const floors = new Map<string, number>();
  for (const { clusterId, last } of log) floors.set(clusterId, Math.min(last, floors.get(clusterId) ?? Infinity));
  return floors;
}

/** The same for a segment and its copy, which may be packed otherwise. */
export function identityOf({ clusterId, key }: Segment): string {
  return clusterId + key.slice(key.lastIndexOf('/')).replace(/\.zst(\.age)?$/, '');
}

/** Whether the member that took it is likely to be copying it still. */
export function isLeftToTaker({ manifest, storedAtMs }: Snapshot, member: string, nowMs: number): boolean {
  const { fileBytes = manifest.bytes, everySeconds = Infinity } = manifest;
  // Any longer, and the newest snapshot might always be too young.
  const patienceMs = Math.min(TAKER.headStartMs + fileBytes / TAKER.bytesPerMs, (everySeconds * 1000) / 2);
  // A time far in the future comes from a wrong clock.
  return manifest.member !== member && Math.abs(nowMs - storedAtMs) < patienceMs;
}

/** By the snapshots' own times alone. The pruner keeps at least those, so nothing is copied and removed in turns. */
function keptInCopy({ source, copy }: Sides<Snapshot>, retention?: Retention): Map<Snapshot, Reason[]> {
  const byStem = new Map([...copy, ...source].map((each) => [stemInCopy(each.manifest), each]));
  const all = [...byStem]
    .sort(([a], [b]) => (a < b ? 1 : -1))
    .map(([, each]) => ({
      ...each,
      series: each.manifest.generation,
      storedAtMs: Date.parse(each.manifest.createdAt),
    }));
  const reasons = reasonsToKeep(all, retention ?? { last: Infinity, hourly: 0, daily: 0, monthly: 0 });
  return new Map([...reasons].filter(([, { length }]) => length > 0));
}
