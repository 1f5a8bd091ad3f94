import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Database } from '../../etcd/database';
import { readBolt } from '../../etcd/database/bolt-reader';
import { changesIn, compactedIn, revisionIn } from '../../etcd/database/revisions';
import type { WatchEvent } from '../../etcd/grpc/data-protocol';
import { UNKNOWN_LEASE_SECONDS } from '../../model/history/roster';
import { nameOf, type KeyName } from '../../model/history/selection';
import { NO_LEASE } from '../../model/replication/migration';
import { writeWholeFile } from '../../os/files';
import type { Checked } from '../../snapshots/digest';
import { readInto, type SnapshotSource } from '../../snapshots/source';
import type { Replay } from '../point-in-time';
import { revisionOn, type Past, type Route } from './past';

const FROM_INSIDE = 'That revision is from inside the snapshot, so users, roles and leases are those of the snapshot.';

export interface MomentFile extends Checked {
  readonly source: SnapshotSource;
  readonly revision: number;
  readonly notes: readonly string[];
}

/** Writes the snapshot that etcd would have given at a moment, or on any failure nothing. */
export async function saveMomentFile(past: Past, route: Route, path: string, signal: AbortSignal): Promise<MomentFile> {
  const { identities, watch } = past.options;
  const { source, point } = route;
  const replay = await point?.replay(identities);
  let made!: Checked & { revision: number };
  const prepare = async (draft: string): Promise<void> => {
    const revision = await advance(draft, route, replay, signal);
    made = { revision, ...(await closeWithDigest(draft)) };
  };
  await readInto(source, identities, (chunks) => writeWholeFile(path, watch?.(source)(chunks) ?? chunks, { prepare }));
  return { ...made, source, notes: replay?.notes ?? (route.revision === undefined ? [] : [FROM_INSIDE]) };
}

async function advance(path: string, route: Route, replay: Replay | undefined, signal: AbortSignal): Promise<number> {
  const database = new Database(path);
  const leaseOfKey = new Map<KeyName, string>();
  const note = ({ kv: { key, lease }, isDelete }: WatchEvent): void =>
    void (isDelete || lease === NO_LEASE ? leaseOfKey.delete(nameOf(key)) : leaseOfKey.set(nameOf(key), lease));
  let revision = readBolt(path, (file) => {
    const held = { revision: revisionIn(file), compacted: compactedIn(file) };
    const last = Math.min(held.revision, revisionOn(route, held));
    for (const change of changesIn(file)) if (change.revision <= last) note(change);
    return last;
  });

  const initial = database.leases();
  const seconds = new Map(initial);
  async function* later(after: number): AsyncGenerator<WatchEvent[]> {
    for await (const batch of replay?.changes ?? []) {
      signal.throwIfAborted();
      for (const { id, time } of batch.flatMap(({ leases }) => leases)) if (time) seconds.set(id, time.grantedSeconds);
      const changes = batch.filter((each) => each.revision > after).flatMap((each) => each.changes);
      changes.forEach(note);
      revision = Math.max(revision, batch.at(-1)?.revision ?? 0);
      yield changes;
    }
  }
  await database.rewriteRevisions(revision, later(revision));

  const leases = new Map(replay?.roster?.leases ?? initial);
  for (const id of leaseOfKey.values()) if (!leases.has(id)) leases.set(id, seconds.get(id) ?? UNKNOWN_LEASE_SECONDS);
  await database.replaceLeases(leases);
  if (replay?.roster) await database.replaceAccess(replay.roster.access);
  return revision;
}

async function closeWithDigest(path: string): Promise<Checked> {
  const end = readBolt(path, ({ pages, pageBytes }) => pages * pageBytes);
  const hash = createHash('sha256');
  await pipeline(createReadStream(path, { end: end - 1, highWaterMark: 2 ** 20 }), hash);
  const digest = hash.read() as Buffer;
  const file = await open(path, 'a');
  try {
    await file.truncate(end);
    await file.appendFile(digest);
    await file.sync();
  } finally {
    await file.close();
  }
  return { bytes: end + digest.length, sha256: digest.toString('hex') };
}
