import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { scan } from '../../etcd/kv';
import { judgeKey, type CopyPolicy, type Verdict } from '../../model/replication/migration';
import { pairKeys } from '../pair-keys';
import type { Write } from './batch-writer';
import { RefusalError } from './errors';
import { Ledger } from './ledger';
import type { Source, SourceEntry } from './source';
import type { CheckedView } from './source-mark';

export interface Judged extends Write {
  readonly entry?: SourceEntry;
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

/**
 * What to do about each key of either side, in order. `onProgress` counts the source's. `hasSeenSource` says that this
 * run has compared the two before, so a source that is empty now has been emptied.
 */
export async function* judgeKeys(
  { source, target, ledger }: Sides,
  view: CheckedView,
  { hasSeenSource, ...policy }: CopyPolicy & { readonly hasSeenSource?: boolean },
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
      const verdict = judgeKey(left, right, isOurs, policy);
      // An empty source is most likely the wrong one.
      if (verdict === 'delete' && !view.first && !(isOurs && hasSeenSource)) {
        throw new RefusalError(
          isOurs
            ? 'The source has no such keys, so resuming would delete all that were copied to the target. Check --from. ' +
                `To keep them and end that migration, delete the prefix ${ledger.folder} on the target.`
            : 'The source has no such keys, so --delete would delete all of them on the target. Check --from and --prefix.',
        );
      }
      judged.push({ key, entry: left, seenAt, verdict });
    }
    yield judged;
    onProgress(done);
  }
}
