import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Database } from '../etcd/database';
import type { Access } from '../model/history/roster';
import { lastRoster } from '../model/history/roster-choice';
import { ofKind } from '../model/history/segments';
import type { Catalogue, Snapshot } from '../snapshots/catalogue';
import { ChangeLog } from '../snapshots/change-log';
import type { SnapshotIdentity } from '../snapshots/file-format';
import { saveSnapshotFile, sourceOf, type Through } from '../snapshots/source';
import { SegmentReader } from './segment-reader';

/** The access in a cluster's last roster, unless this snapshot of it has a later one. */
export async function accessAfter(
  { store, prefix }: Catalogue,
  { manifest }: Snapshot,
  identities: readonly SnapshotIdentity[],
): Promise<Access | undefined> {
  const roster = lastRoster(ofKind(await new ChangeLog(store, prefix).from(manifest.clusterId, 0), 'roster'));
  const isLater =
    manifest.accessVersion === undefined
      ? Number(roster?.lastAtMs) >= Date.parse(manifest.createdAt)
      : Number(roster?.accessVersion) >= manifest.accessVersion;
  if (!roster || !isLater) return undefined;
  const changes = await new SegmentReader(store, identities).roster(roster).catch((error: unknown) => {
    // The snapshot has the same, and only takes longer to read.
    if (roster.accessVersion !== manifest.accessVersion) throw error;
    return [];
  });
  return changes.at(-1)?.access;
}

/** The snapshot passes through a directory that only this user can read. */
export async function accessIn(
  catalogue: Catalogue,
  { key, manifest }: Snapshot,
  identities: readonly SnapshotIdentity[],
  through?: Through,
): Promise<Access> {
  const directory = await mkdtemp(join(tmpdir(), 'cdk-etcd-'));
  try {
    const file = join(directory, 'snapshot.db');
    await saveSnapshotFile(sourceOf(catalogue, key, manifest), identities, file, through);
    return new Database(file).read().access;
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
