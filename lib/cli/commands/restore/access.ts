import { offerAccess } from '../../../history/handed-access';
import { accessAfter, accessIn } from '../../../history/latest-access';
import { messageOf } from '../../../model/errors';
import { hasLatestDisk, isServing } from '../../../model/restore/rebuild';
import type { OfferedAccess, Staged } from '../../../model/state/record';
import { sourceOf, type SnapshotSource } from '../../../snapshots/source';
import { interruptible } from '../../input/interrupt';
import { watched } from '../snapshot/fetch';
import type { Handover } from './handover';
import type { Rebuild } from './rebuild';

const INSTEAD = "To take the backup's, add --restore-access.";

/** For a cluster that does not serve, whose disks may be gone or far behind: the last access that was backed up. */
export async function fallbackAccess(
  rebuild: Rebuild,
  restored: SnapshotSource,
  handover: Handover,
): Promise<OfferedAccess | undefined> {
  const { view } = rebuild;
  if (isServing(view)) return undefined;
  return lastBackedUp(rebuild, restored, handover).catch((error: unknown) => {
    if (hasLatestDisk(view)) return undefined;
    throw new Error(
      `No disk is sure to have the cluster's latest users and roles, and its backups do not give them: ${messageOf(error)}. ${INSTEAD}`,
    );
  });
}

async function lastBackedUp(
  { cluster: { catalogue }, view }: Rebuild,
  restored: SnapshotSource,
  { identities, transferKeys }: Handover,
): Promise<OfferedAccess> {
  const newest = await catalogue.newest();
  if (!newest) throw new Error('it has no snapshot');
  const { clusterId, sha256, accessVersion = 0 } = newest.manifest;
  const comparable = (version: number): number => (clusterId === view.record.generation?.clusterId ? version : 0);
  const logged = await accessAfter(catalogue, newest, identities);
  if (!logged && restored.manifest?.sha256 === sha256) return { version: comparable(accessVersion) };
  const source = sourceOf(catalogue, newest.key, newest.manifest);
  const access =
    logged ?? (await interruptible((signal) => accessIn(catalogue, newest, identities, watched(source, signal))));
  const { version, sealed } = await offerAccess(access, transferKeys);
  return { version: comparable(version), sealed };
}

/** What the operator is told of users and roles. Throws if the member would not keep them as was asked. */
export function accessLines({ access }: Staged, restoresAccess: boolean): string[] {
  if (!access) {
    if (restoresAccess) return ['Users, roles and the auth switch come back as the snapshot has them.'];
    throw new Error(`The cluster's agents cannot keep its users and roles. Deploy this release first. ${INSTEAD}`);
  }
  const differences = access.differences.map((difference) => `  ${difference}`);
  if (restoresAccess)
    return ["The backup's users, roles and auth switch take the place of the cluster's.", ...differences];
  if (differences.length === 0) return [];
  return [`The cluster keeps the users, roles and auth switch that it has now. ${INSTEAD}`, ...differences];
}
