import { NO_GENERATION, type Snapshot, type SnapshotOrigin } from './manifest';

/**
 * Revisions can be compared only within one unbroken history. So each history that a location sees gets the next
 * number there, its series. A generation would not do: it starts again with each stack, and other etcds have none.
 */

export class OlderHistoryError extends Error {}

export interface SeriesQuestion {
  readonly origin: SnapshotOrigin;
  /** For a stack's cluster, its own newest snapshot. For any other etcd, the location's. */
  readonly previous?: Snapshot;
  /** The highest series that any object at the location is named with, or 0. */
  readonly highest: number;
  /** The operator says that this etcd takes the place of the earlier one, though it is behind. */
  readonly rebuilt?: boolean;
}

/** The series that a new snapshot belongs in. Throws if it would wrongly become the newest. */
export function seriesFor({ origin, previous, highest, rebuilt }: SeriesQuestion): number {
  if (!previous) return highest + 1;
  const { generation, revision, clusterId } = previous.manifest;
  if (origin.generation !== NO_GENERATION) {
    if (origin.generation >= generation) return origin.generation === generation ? previous.series : highest + 1;
    throw new OlderHistoryError(`this etcd is of generation ${origin.generation}, which ${generation} has replaced`);
  }
  // An empty etcd on the same address has the same cluster id, so only the revision gives it away.
  if (origin.revision >= revision) return origin.clusterId === clusterId ? previous.series : highest + 1;
  if (rebuilt) return highest + 1;
  throw new OlderHistoryError(
    `this etcd (cluster ${origin.clusterId}) is at revision ${origin.revision}, and the newest snapshot there (cluster ${clusterId}) is at ${revision}`,
  );
}

/** Snapshots with the same lineage stand in for each other. Those of different ones never do. */
export function lineageOf({ manifest, series }: Snapshot): string {
  return manifest.owner ?? `${manifest.clusterId}/${series}`;
}

/**
 * The newest snapshot of another cluster that has as good a claim to be a location's newest: that cluster ran beside
 * the latest one, or got further than a stack that may have started empty. Takes them newest first.
 */
export function rivalOfNewest(snapshots: readonly Snapshot[]): Snapshot | undefined {
  const newest = snapshots[0]?.manifest;
  if (!newest) return undefined;
  const own = snapshots.filter(({ manifest }) => manifest.owner === newest.owner);
  const since = own.reduce((first, { manifest }) => Math.min(first, Date.parse(manifest.createdAt)), Infinity);
  return snapshots.find(({ manifest }) => {
    if (manifest.owner === newest.owner || manifest.clusterId === newest.clusterId) return false;
    const gotFurther = newest.owner !== undefined && manifest.revision > newest.revision;
    return gotFurther || Date.parse(manifest.createdAt) > since;
  });
}
