import { z } from 'zod';
import { EncryptionConfig, type SnapshotConfig } from '../snapshots/config';

/** A folder of backups. */
export const BackupPlace = z.looseObject({
  bucket: z.string(),
  prefix: z.string(),
  /** Absent if the template does not know it. */
  region: z.string().optional(),
});
export type BackupPlace = z.infer<typeof BackupPlace>;

/** The backups that a cluster follows whenever it is not the primary. */
export const StandbyConfig = BackupPlace.extend({ keys: z.array(EncryptionConfig), delaySeconds: z.coerce.number() });
export type StandbyConfig = z.infer<typeof StandbyConfig>;

export function showPlace({ bucket, prefix }: BackupPlace): string {
  return `s3://${bucket}/${prefix}`;
}

/** Every place that a cluster's backups go to, and so that a standby can follow. */
export function placesOf({ bucket, prefix, copies = [] }: SnapshotConfig): BackupPlace[] {
  return [{ bucket, prefix }, ...copies.map(({ bucket, prefix, region }) => ({ bucket, prefix, region }))];
}

export function ownPlace(snapshots: SnapshotConfig, place: BackupPlace): BackupPlace | undefined {
  return placesOf(snapshots).find((each) => showPlace(each) === showPlace(place));
}
