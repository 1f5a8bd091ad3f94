import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import { DATA_METHODS, type KeyValue, type Operation } from '../etcd/grpc/data-protocol';
import { currentRevision, read } from '../etcd/kv';
import { deletionRuns, RUN_KEYS } from '../model/replication/deletion-runs';
import type { KeyRange } from '../model/replication/key-range';
import type { Change, Revision } from './change-stream';
import { inGroups } from './in-groups';

/** Within etcd's default limit on a transaction, and ours on a reply. */
const READ_AT_ONCE = { steps: 128, bytes: 2 ** 20 } as const;

/** One operation of the transaction that repeats a revision. */
export type Step = { readonly put: KeyValue } | { readonly remove: Pick<KeyRange, 'key'> & Partial<KeyRange> };

export function stepOf({ isDelete, kv }: Change): Step {
  return isDelete ? { remove: { key: kv.key } } : { put: kv };
}

/**
 * A revision's steps, with ranges in place of the runs of deletions that leave no key between them. etcd applies those
 * several times faster, and serves nobody meanwhile. The copy must have the revision before.
 */
export async function fewestSteps(copy: ClusterConnection, { revision, changes }: Revision): Promise<Step[]> {
  const proven = new Map<number, KeyRange>();
  await inGroups(deletionRuns(changes), async ({ from, range }) => {
    const { count } = await read(copy, { ...range, revision: revision - 1, countOnly: true });
    if (Number(count) === RUN_KEYS) proven.set(from, range);
  });
  const steps: Step[] = [];
  for (let index = 0; index < changes.length;) {
    const range = proven.get(index);
    steps.push(range ? { remove: range } : stepOf(changes[index] as Change));
    index += range ? RUN_KEYS : 1;
  }
  return steps;
}

/** Whether the copy has this revision, with all that these steps do. */
export async function hasTaken(copy: ClusterConnection, revision: number, steps: readonly Step[]): Promise<boolean> {
  if ((await currentRevision(copy)) < revision) return false;
  let hasAll = true;
  await inGroups([...batches(steps)], async (batch) => {
    const success = batch.map((step): Operation => {
      return { range: 'put' in step ? { key: step.put.key, revision } : { ...step.remove, revision, countOnly: true } };
    });
    const { responses } = await copy.call(DATA_METHODS.txn, { success });
    const isTaken = (step: Step, index: number): boolean => {
      const { count, kvs: [found] = [] } = responses[index]?.range ?? {};
      if ('remove' in step) return count === '0';
      return found?.modRevision === step.put.modRevision && found.value.equals(step.put.value);
    };
    hasAll &&= batch.every(isTaken);
  });
  return hasAll;
}

function* batches(steps: readonly Step[]): Generator<Step[]> {
  let [batch, bytes]: [Step[], number] = [[], 0];
  for (const step of steps) {
    bytes += 'put' in step ? step.put.key.length + step.put.value.length : step.remove.key.length;
    if (batch.push(step) < READ_AT_ONCE.steps && bytes < READ_AT_ONCE.bytes) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
