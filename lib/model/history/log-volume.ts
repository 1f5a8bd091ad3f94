/** Either takes about half a minute to replay. The rest of a minute is for what is written while the snapshot is taken. */
export const MOST_TO_REPLAY = { bytes: 1e9, revisions: 1_000_000 } as const;
const GRAIN_BYTES = MOST_TO_REPLAY.bytes / 100;

/** Of the revisions from `first` up to the next weight's. */
export interface Weight {
  readonly first: number;
  readonly bytes: number;
}

/** Keeps only the newest weights, as far back as the first that is too much to replay. */
export function withShipped(volume: readonly Weight[], shipped: Weight): Weight[] {
  const last = volume.at(-1);
  const all =
    last && last.bytes < GRAIN_BYTES
      ? [...volume.slice(0, -1), { first: last.first, bytes: last.bytes + shipped.bytes }]
      : [...volume, shipped];
  return all.filter((_, index) => bytesIn(all.slice(index + 1)) < MOST_TO_REPLAY.bytes);
}

/** Whether the log after a snapshot has grown so long that another is due. `volume` is only what this member shipped. */
export function hasOutgrown(snapshotRevision: number, shipped: number, volume: readonly Weight[] = []): boolean {
  const bytes = bytesIn(volume.filter(({ first }) => first > snapshotRevision));
  return bytes >= MOST_TO_REPLAY.bytes || shipped - snapshotRevision >= MOST_TO_REPLAY.revisions;
}

function bytesIn(volume: readonly Weight[]): number {
  return volume.reduce((sum, { bytes }) => sum + bytes, 0);
}
