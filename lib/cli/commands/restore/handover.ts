import { randomUUID } from 'node:crypto';
import type { Bucket } from '../../../aws/bucket';
import { encodeReplay } from '../../../history/handed-replay';
import type { Replay } from '../../../history/point-in-time';
import { STATE_KEYS } from '../../../model/layout';
import type { HandedChanges } from '../../../model/state/operator-request';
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

export function withReplay<T>(
  handover: Handover,
  replay: Replay | undefined,
  work: (changes?: HandedChanges) => Promise<T>,
): Promise<T> {
  if (!replay || !(replay.changes ?? replay.roster)) return work();
  const { clusterId } = replay;
  return withUpload(handover, '.log', encodeReplay(replay), (location) => work({ location, clusterId }));
}
