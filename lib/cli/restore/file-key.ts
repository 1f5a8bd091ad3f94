import { unwrapFileKey, type SnapshotIdentity } from '../../snapshots/file-format';
import { UnreadableSnapshotError, type SnapshotSource } from '../../snapshots/source';
import { handOver } from '../../snapshots/transfer-key';

/** The key to this one snapshot, as only one member can read it. The operator's own key stays here. */
export async function fileKeyFor(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
  transferKey: string,
): Promise<string | undefined> {
  try {
    const fileKey = await unwrapFileKey(await source.open(), identities);
    return fileKey && (await handOver(fileKey, transferKey));
  } catch (error) {
    throw new UnreadableSnapshotError(source, error);
  }
}
