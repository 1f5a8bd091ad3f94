import { messageOf } from '../model/errors';
import { spentSegments } from '../model/history/retention';
import { parseName } from '../model/snapshots/names';
import type { Retention } from '../model/snapshots/prune-job';
import { isAbandoned, keepsLog, reasonsToKeep, type Reason } from '../model/snapshots/retention';
import { Catalogue, isWhole, keyBeside, type Snapshot } from './catalogue';
import { ChangeLog } from './change-log';
import { DRAFT_SUFFIX } from '../os/files';

interface Item {
  readonly location: string;
  readonly revision: number;
}

export interface PruneReport {
  readonly kept: (Item & { readonly reasons: readonly (Reason | 'locked')[] })[];
  readonly removed: Item[];
  /** The files of killed uploads, which were removed too. */
  readonly leftovers: string[];
  /** How many segments of the change log went with them. */
  segments: number;
  /** They are neither counted nor removed. */
  readonly damaged: { readonly location: string; readonly problem: string }[];
  readonly failed: { readonly location: string; readonly problem: string }[];
}

const AT_ONCE = 16;

/** Removes what retention does not keep. One refusal does not stop the rest. */
export async function prune(
  { store, prefix, owner }: Catalogue,
  retention: Retention,
  { dryRun = false } = {},
): Promise<PruneReport> {
  // Before the snapshots, so that a segment is judged by every snapshot that was there before it.
  const log = await new ChangeLog(store, prefix).all();
  const all = await new Catalogue(store, prefix).survey();
  const everyones = all.filter(isWhole);
  const own = everyones.filter(({ manifest }) => owner === undefined || manifest.owner === owner);
  const damaged = all.flatMap((each) =>
    isWhole(each) ? [] : { location: store.url(each.key), problem: each.problem },
  );
  const report: PruneReport = { kept: [], removed: [], leftovers: [], segments: 0, damaged, failed: [] };
  const attempt = <T>(key: string, work: Promise<T>): Promise<T | undefined> =>
    work.catch((error: unknown) => void report.failed.push({ location: store.url(key), problem: messageOf(error) }));
  const erase = (key: string): Promise<void> => (dryRun ? Promise.resolve() : store.remove(key));

  /** Returns why it stayed after all, if it did. */
  async function remove({ key }: Snapshot): Promise<('pinned' | 'locked')[]> {
    // In a versioned bucket S3 would accept the delete, and hide a snapshot that it is still bound to keep.
    if (await store.isLocked(keyBeside(key, 'manifest'))) return ['locked'];
    if (await store.has(keyBeside(key, 'pin'))) return ['pinned'];
    // The manifest first, so that a snapshot is never listed without its file.
    await erase(keyBeside(key, 'manifest'));
    await erase(key);
    return [];
  }

  const anchors: Snapshot[] = [];
  const waiting = [...reasonsToKeep(own, retention)];
  while (waiting.length > 0) {
    const batch = waiting.splice(0, AT_ONCE).map(async ([snapshot, reasons]) => ({
      snapshot,
      item: { location: store.url(snapshot.key), revision: snapshot.manifest.revision },
      reasons: reasons.length > 0 ? reasons : await attempt(snapshot.key, remove(snapshot)),
    }));
    for (const { snapshot, item, reasons } of await Promise.all(batch)) {
      if (reasons?.some(keepsLog)) anchors.push(snapshot);
      if (reasons?.length) report.kept.push({ ...item, reasons });
      else if (reasons) report.removed.push(item);
    }
  }

  const spent = spentSegments(log, {
    anchors,
    own: new Set(own.map(({ manifest }) => manifest.clusterId)),
    everyones: damaged.length === 0 ? everyones : undefined,
  });
  while (spent.length > 0) {
    const batch = spent.splice(0, AT_ONCE).map(({ key }) =>
      attempt(
        key,
        erase(key).then(() => report.segments++),
      ),
    );
    await Promise.all(batch);
  }

  const entries = await store.entries(prefix);
  const keys = new Set(entries.map(({ key }) => key));
  for (const { key, storedAtMs } of entries) {
    const name = parseName(key.replace(DRAFT_SUFFIX, ''));
    if (name?.part !== 'file' || keys.has(keyBeside(key, 'manifest')) || keys.has(keyBeside(key, 'pin'))) continue;
    if (!isAbandoned({ ...name, storedAtMs }, everyones, owner)) continue;
    const noted = erase(key).then(() => report.leftovers.push(store.url(key)));
    await attempt(key, noted);
  }
  return report;
}
