import type { KeyValue } from '../../etcd/grpc/data-protocol';
import { PermanentError } from '../../model/errors';
import type { Hole } from '../../model/history/segments';
import { nameOf } from '../../model/history/selection';
import { UsageTally } from '../../model/history/usage';
import type { Way } from './key-space';
import type { OpenSnapshot } from './open-snapshot';
import type { Past } from './past';
import { timelineOf } from './timeline';

export interface Usage {
  readonly tally: UsageTally;
  readonly snapshot: OpenSnapshot;
  /** Up to which the live keys are counted. */
  readonly revision: number;
  /** Why that is not the latest, if it is not. */
  readonly shortfall?: string;
  readonly missing: readonly Hole[];
}

const bytesOf = ({ key, value }: KeyValue): number => key.length + value.length;

/** Writes are counted only with `sinceMs`. */
export async function usageOf(past: Past, depth: number, sinceMs?: number): Promise<Usage> {
  const { snapshot, changes, shortfall } = await furthestWay(past);
  const tally = new UsageTally(depth);
  for (const { kv, isDelete } of snapshot.changes()) tally.noteStored(nameOf(kv.key), bytesOf(kv), isDelete);
  let { revision } = snapshot;
  for await (const batch of changes ?? []) {
    for (const each of batch.filter((later) => later.revision > revision)) {
      for (const { kv, isDelete } of each.changes) tally.noteLatest(nameOf(kv.key), bytesOf(kv), isDelete);
      revision = each.revision;
    }
  }
  if (sinceMs === undefined) return { tally, snapshot, revision, shortfall, missing: [] };
  const { batches, missing } = await timelineOf(past, { sinceMs }, () => true);
  for await (const batch of batches) {
    for (const { kv } of batch.flatMap((each) => each.changes)) tally.noteWrite(nameOf(kv.key), bytesOf(kv));
  }
  return { tally, snapshot, revision, shortfall, missing };
}

/** A full database is a likely time for a gap in the log, and the newest snapshot still shows what fills it. */
async function furthestWay(past: Past): Promise<Omit<Way, 'revision'> & { shortfall?: string }> {
  try {
    return await past.wayTo(undefined);
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    return { snapshot: await past.open(await past.newest()), shortfall: error.message };
  }
}
