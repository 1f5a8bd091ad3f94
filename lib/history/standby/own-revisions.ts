// A lease that ends on a standby while no agent runs adds a revision, and the log's of that number would be passed over.
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { CompactedError } from '../../etcd/kv';
import type { Revision } from '../../replication/change-stream';
import { hasTaken, stepOf, type Step } from '../../replication/revision-steps';
import { countKeys } from './digest';

/**
 * Whether a standby at `head` has the keys that the log gives. `logged` has the log's revisions from there backwards.
 *
 * A revision of its own only deletes. So the last that has a put must be there, and just the log's keys must have gone since.
 */
export async function fitsLog(
  standby: ClusterConnection,
  head: number,
  logged: AsyncIterable<Revision>,
): Promise<boolean> {
  const deletions: Step[] = [];
  let base = head;
  let put: Step | undefined;
  for await (const { revision, changes } of logged) {
    [put] = changes
      .filter(({ isDelete }) => !isDelete)
      .slice(-1)
      .map(stepOf);
    if (put) break;
    for (const change of changes) deletions.push(stepOf(change));
    base = revision - 1;
  }
  if (!(await hasTaken(standby, head, deletions))) return false;
  try {
    if (put && !(await hasTaken(standby, base, [put]))) return false;
    return base === head || (await countKeys(standby, base)) - (await countKeys(standby, head)) === deletions.length;
  } catch (error) {
    // Nothing is left to go by. A planned switchover still compares every key.
    if (error instanceof CompactedError) return true;
    throw error;
  }
}
