const MIB = 2 ** 20;
/** What the running etcd may need beside any working copy: a few segments of its log. */
export const RESERVE_BYTES = 256 * MIB;
/** A smaller gain is not worth a pause, unless the quota is near. */
const LEAST_GAIN_BYTES = 100 * MIB;
export const SHARE_OF_QUOTA = { near: 0.8, leastGain: 0.05, hasRoom: 0.97 } as const;

export interface DatabaseSize {
  readonly databaseBytes: number;
  /** What would be left after a defragmentation. */
  readonly databaseBytesInUse: number;
}

/** Whether a defragmentation pays. etcd reuses free pages, so it is urgent only because the quota counts them. */
export function defragmentNeed(size: DatabaseSize, quotaBytes: number): 'urgent' | 'routine' | undefined {
  const { databaseBytes, databaseBytesInUse } = size;
  const gain = databaseBytes - databaseBytesInUse;
  const isNearQuota = databaseBytes >= quotaBytes * SHARE_OF_QUOTA.near;
  if (isNearQuota && gain >= quotaBytes * SHARE_OF_QUOTA.leastGain) return 'urgent';
  return gain >= LEAST_GAIN_BYTES && gain >= databaseBytesInUse ? 'routine' : undefined;
}

/** etcd cannot run without room for the next segment of its log. */
export function isFull(freeBytes: number): boolean {
  return freeBytes < 64 * MIB;
}

/** Why the volume cannot take the second copy that a defragmentation writes, if it cannot. */
export function whyNoRoom({ databaseBytesInUse }: DatabaseSize, freeBytes: number): string | undefined {
  const needed = databaseBytesInUse + RESERVE_BYTES;
  if (freeBytes >= needed) return undefined;
  return `it needs ${Math.ceil(needed / MIB)} MiB and ${Math.floor(freeBytes / MIB)} MiB are free: raise volumeSize`;
}

/** Whether writes could go on for a while, were NOSPACE cleared. */
export function isBelowQuota({ databaseBytes }: DatabaseSize, quotaBytes: number): boolean {
  return databaseBytes <= quotaBytes * SHARE_OF_QUOTA.hasRoom;
}

/** The oldest directory, if there are too many or the volume lacks room for the database's working copies. */
export function setAsideToDiscard(
  oldestFirst: readonly string[],
  keep: number,
  { databaseBytes }: DatabaseSize,
  freeBytes: number,
): string | undefined {
  const isCramped = freeBytes < 2 * databaseBytes + RESERVE_BYTES;
  return oldestFirst.length > (isCramped ? 1 : keep) ? oldestFirst[0] : undefined;
}

/** Whether a defragmentation would hold clients up for about a second or more. gp3 writes 125 MiB in that time. */
export function isLongPause({ databaseBytesInUse }: DatabaseSize): boolean {
  return databaseBytesInUse >= 100 * MIB;
}
