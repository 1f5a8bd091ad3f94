/** More writes than a cluster can take between the last report and its fencing. etcd's own guide uses the same. */
const MARGIN = 1_000_000_000;

/** How far to raise a restored revision, so that no client has seen a revision that the new generation will reach. */
export function bumpFor(restoredRevision: number, highestSeen: number): number {
  return Math.max(0, highestSeen - restoredRevision) + MARGIN;
}

interface StagedData {
  /** The revision that the snapshot's file has. */
  readonly stored: number;
  readonly replayedTo?: number;
  /** The highest that a client may have seen. */
  readonly seen: number;
  readonly isCopy?: boolean;
}

/** What staged data stands at, which is also how a recovery ranks its disks. A copy keeps its source's revisions. */
export function stagedRevisions({ stored, replayedTo: revision = stored, seen, isCopy }: StagedData): {
  revision: number;
  bump: number;
} {
  return { revision, bump: isCopy ? 0 : bumpFor(stored, Math.max(revision, seen)) };
}
