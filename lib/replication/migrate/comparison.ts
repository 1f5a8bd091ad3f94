import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { scan } from '../../etcd/kv';
import { judgeKey, type CopyPolicy, type Verdict } from '../../model/replication/migration';
import { pairKeys } from '../pair-keys';
import type { Write } from './batch-writer';
import { RefusalError } from './errors';
import { Ledger } from './ledger';
import type { Source, View } from './source';

export interface Judged extends Write {
  readonly verdict: Verdict;
}

export interface Sides {
  readonly source: Source;
  readonly target: ClusterConnection;
  readonly ledger: Ledger;
}

export async function openSides(source: Source, target: ClusterConnection, statePrefix: string): Promise<Sides> {
  const identity = [source.api, await source.clusterId(), source.range.key.toString('hex')].join('/');
  return { source, target, ledger: new Ledger(target, statePrefix, identity) };
}

/** What to do about each key of either side, in order. `onProgress` counts the source's. */
export async function* judgeKeys(
  { source, target, ledger }: Sides,
  view: View,
  policy: CopyPolicy,
  onProgress: (done: number) => void,
): AsyncGenerator<Judged[]> {
  let done = 0;
  onProgress(done);
  for await (const pairs of pairKeys(view.pages(), scan(target, source.range))) {
    const judged: Judged[] = [];
    for (const { key, left, right } of pairs) {
      if (left) done++;
      if (ledger.isBookkeeping(key)) continue;
      const seenAt = Number(right?.modRevision ?? 0);
      const isOurs = ledger.owns(seenAt);
      // An empty source is most likely the wrong one.
      if (policy.deleteOthers && view.count === 0 && !isOurs) {
        throw new RefusalError(
          'The source has no such keys, so --delete would delete all of them on the target. Check --from and --prefix.',
        );
      }
      judged.push({ key, entry: left, seenAt, verdict: judgeKey(left, right, isOurs, policy) });
    }
    yield judged;
    onProgress(done);
  }
}
