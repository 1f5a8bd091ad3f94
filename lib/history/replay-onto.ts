import { Database } from '../etcd/database';
import { PermanentError } from '../model/errors';
import { UNKNOWN_LEASE_SECONDS } from '../model/history/roster';
import { nameOf, type KeyName } from '../model/history/selection';
import { showKey } from '../model/replication/key-range';
import { NO_LEASE } from '../model/replication/migration';
import type { Change } from '../replication/change-stream';
import { untilAborted } from '../snapshots/until-aborted';
import type { Replay } from './point-in-time';

export interface Replayed {
  readonly revision: number;
  /** Of the last revision, unless the snapshot had them all. */
  readonly time?: string;
}

export interface ReplayOptions {
  readonly signal: AbortSignal;
  /** The last revision of the snapshot to keep. The default is all. */
  readonly keepUpTo?: number;
  /** With the revision that has been reached. */
  readonly onProgress?: (revision: number) => void;
}

/**
 * Takes a plain snapshot to a moment, in place, by writing the entries that etcd would have. No etcd runs, so no lease
 * can end meanwhile. The file ends with no digest, and is of no use after a failure.
 */
export async function replayOnto(
  file: string,
  { changes, roster }: Pick<Replay, 'changes' | 'roster'>,
  { signal, keepUpTo = Infinity, onProgress }: ReplayOptions,
): Promise<Replayed> {
  const database = new Database(file);
  const base = Math.min(database.reach().revision, keepUpTo);
  const initial = database.leases();
  const seconds = new Map(initial);
  const touched = new Set<KeyName>();
  let reached: Replayed = { revision: base };

  async function* later(): AsyncGenerator<Change[]> {
    for await (const batch of changes ? untilAborted(changes, signal) : []) {
      for (const { id, time } of batch.flatMap(({ leases }) => leases)) if (time) seconds.set(id, time.grantedSeconds);
      const fresh: Change[] = [];
      for (const { revision, atMs, changes } of batch) {
        if (revision <= reached.revision) continue;
        if (revision !== reached.revision + 1)
          throw new PermanentError(`The changes to replay lack revision ${reached.revision + 1}.`);
        for (const change of changes) fresh.push(change);
        reached = { revision, time: new Date(atMs).toISOString() };
      }
      for (const { kv } of fresh) touched.add(nameOf(kv.key));
      yield fresh;
      onProgress?.(reached.revision);
    }
  }
  await database.rewriteRevisions(base, later(), signal);

  const leases = new Map(roster?.leases ?? initial);
  for (const id of await leasesInUse(database, base, touched, signal)) {
    if (!leases.has(id)) leases.set(id, seconds.get(id) ?? UNKNOWN_LEASE_SECONDS);
  }
  await database.replaceLeases(leases);
  if (roster) await database.replaceAccess(roster.access);
  return reached;
}

/** Reads the file back. On the way it refuses a change after `base` that is from another history than its key. */
async function leasesInUse(
  database: Database,
  base: number,
  touched: ReadonlySet<KeyName>,
  signal: AbortSignal,
): Promise<Set<string>> {
  const leaseOfKey = new Map<KeyName, string>();
  const versions = new Map<KeyName, number>();
  for await (const { revision, isDelete, kv } of database.changes(signal)) {
    const name = nameOf(kv.key);
    if (isDelete || kv.lease === NO_LEASE) leaseOfKey.delete(name);
    else leaseOfKey.set(name, kv.lease);
    if (!touched.has(name)) continue;
    const before = versions.get(name) ?? 0;
    const fits = isDelete ? before > 0 : Number(kv.version) === before + 1;
    if (revision > base && !fits)
      throw new PermanentError(`The log is not this snapshot's: revision ${revision} does not fit ${showKey(kv.key)}.`);
    if (isDelete) versions.delete(name);
    else versions.set(name, Number(kv.version));
  }
  return new Set(leaseOfKey.values());
}
