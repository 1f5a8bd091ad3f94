import { createHash } from 'node:crypto';
import { whyAnotherSource, type Sighting, type SourceMark, type Witness } from '../../model/replication/migration';
import { RefusalError } from './errors';
import { isOfAnyLedger, type Ledger } from './ledger';
import type { Source, SourceEntry, View } from './source';

/** A mark is written often, and must fit in any target's request. */
const LONGEST_WITNESS_KEY = 256;

export interface CheckedView extends View {
  /** The first key that is data. Absent if the source is empty, or has only a ledger. */
  readonly first?: SourceEntry;
}

/** Reads the source, unless the ledger's keys came from another. A cluster id does not tell: a rebuilt etcd keeps it. */
export async function checkedView(source: Source, ledger: Ledger): Promise<CheckedView> {
  const view = await source.view();
  const { mark } = ledger;
  if (mark) {
    const sightings = view.revision < mark.revision ? [] : mark.witnesses.map((each) => sight(view, each));
    const reason = whyAnotherSource(mark, markOf(source, view.revision, []), await Promise.all(sightings));
    if (reason) {
      throw new RefusalError(
        `The target holds an unfinished migration, and this is not the source that it copied: ${reason}. ` +
          `Check --from. To copy from this source anyway, delete the prefix ${ledger.folder} on the target. ` +
          'The keys that were copied then stay, unless you give --overwrite or --delete.',
      );
    }
  }
  for await (const page of view.pages()) {
    const first = page.find(({ key }) => !isOfAnyLedger(key));
    if (first) return { ...view, first };
  }
  return view;
}

export function markOf(source: Source, revision: number, witnesses: readonly (Witness | undefined)[]): SourceMark {
  const urls = source.cluster.targets.map(({ url }) => url);
  return { revision, urls, witnesses: witnesses.filter((each) => each !== undefined) };
}

/** `entry` must be the key as it was at `revision`, or later, as a hidden v2 key may be. */
export function witnessOf(entry: SourceEntry | undefined, revision: number): Witness | undefined {
  if (!entry || entry.key.length > LONGEST_WITNESS_KEY) return undefined;
  const [created, modified] = [Number(entry.createRevision), Number(entry.modRevision)];
  const hash = createHash('sha256').update(entry.value).digest('hex').slice(0, 16);
  return { key: entry.key.toString('base64'), at: Math.max(revision, modified), created, modified, hash };
}

async function sight(view: View, witness: Witness): Promise<Sighting> {
  const { entry, isThen } = await view.lookUp(Buffer.from(witness.key, 'base64'), witness.at);
  return { witness, found: witnessOf(entry, witness.at), isThen };
}
