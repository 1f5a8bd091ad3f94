import { encodeReplay } from '../../../history/handed-replay';
import type { Replay } from '../../../history/point-in-time';
import type { HandedChanges } from '../../../model/state/operator-request';
import { unwrapFileKey, type SnapshotIdentity } from '../../../snapshots/file-format';
import { UnreadableSnapshotError, type SnapshotSource } from '../../../snapshots/source';
import { handOver } from '../../../snapshots/transfer-key';
import { withUpload, type Recipient } from '../../cluster/uploads';

/** Who reads here, and the member that is to read there. */
export interface Handover extends Recipient {
  readonly identities: readonly SnapshotIdentity[];
}

/** The key to this one snapshot, as only the members that stage it can read it. The operator's own key stays here. */
export async function fileKeyFor(
  source: SnapshotSource,
  { identities, transferKeys }: Handover,
): Promise<string | undefined> {
  try {
    const fileKey = await unwrapFileKey(await source.open(), identities);
    return fileKey && (await handOver(fileKey, transferKeys));
  } catch (error) {
    throw new UnreadableSnapshotError(source, error);
  }
}

export function withReplay<T>(
  handover: Handover,
  replay: Replay | undefined,
  work: (changes?: HandedChanges) => Promise<T>,
): Promise<T> {
  if (!replay || !(replay.changes ?? replay.roster)) return work();
  const { clusterId } = replay;
  return withUpload(handover, '.log', encodeReplay(replay), (location) => work({ location, clusterId }));
}
