import { randomUUID } from 'node:crypto';
import type { Bucket } from '../../../aws/bucket';
import { STATE_KEYS } from '../../../model/layout';
import type { HandedChanges } from '../../../model/state/operator-request';
import { encodeLog } from '../../../history/log-file';
import type { PointInTime } from '../../../history/log-reader';
import { seal, unwrapFileKey, type SnapshotIdentity } from '../../../snapshots/file-format';
import { UnreadableSnapshotError, type SnapshotSource } from '../../../snapshots/source';
import { handOver } from '../../../snapshots/transfer-key';

/** Who reads here, and the member that is to read there. */
export interface Handover {
  readonly state: Bucket;
  readonly identities: readonly SnapshotIdentity[];
  readonly transferKey: string;
}

/** The key to this one snapshot, as only one member can read it. The operator's own key stays here. */
export async function fileKeyFor(
  source: SnapshotSource,
  { identities, transferKey }: Handover,
): Promise<string | undefined> {
  try {
    const fileKey = await unwrapFileKey(await source.open(), identities);
    return fileKey && (await handOver(fileKey, transferKey));
  } catch (error) {
    throw new UnreadableSnapshotError(source, error);
  }
}

/** For as long as `work` takes, the state bucket holds this content, encrypted for the one member. */
export async function withUpload<T>(
  { state, transferKey }: Handover,
  suffix: string,
  content: AsyncIterable<Uint8Array>,
  work: (location: string) => Promise<T>,
): Promise<T> {
  const key = STATE_KEYS.upload(`${randomUUID()}${suffix}.zst.age`);
  await state.upload(key, await seal(content, [transferKey]));
  try {
    return await work(state.url(key));
  } finally {
    // What is left behind can be read by that member alone, and goes with the stack.
    await state.remove(key).catch(() => undefined);
  }
}

/** Each segment has a key of its own, so the revisions up to the moment are read here and handed over as one file. */
export function withChanges<T>(
  handover: Handover,
  point: PointInTime | undefined,
  work: (changes?: HandedChanges) => Promise<T>,
): Promise<T> {
  if (!point?.plan.segments.length) return work();
  const { clusterId } = point;
  const content = encodeLog(clusterId, point.changes(handover.identities));
  return withUpload(handover, '.log', content, (location) => work({ location, clusterId }));
}
