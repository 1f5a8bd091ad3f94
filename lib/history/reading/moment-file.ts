import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Database } from '../../etcd/database';
import { readBolt } from '../../etcd/database/bolt-reader';
import type { Checked } from '../../snapshots/digest';
import { saveSnapshotFile, type SnapshotSource } from '../../snapshots/source';
import { replayOnto } from '../replay-onto';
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
    const keepUpTo = revisionOn(route, new Database(draft).reach());
    const { revision } = await replayOnto(draft, replay ?? {}, { signal, keepUpTo });
    made = { revision, ...(await closeWithDigest(draft)) };
  };
  await saveSnapshotFile(source, identities, path, watch?.(source), { prepare });
  return { ...made, source, notes: replay?.notes ?? (route.revision === undefined ? [] : [FROM_INSIDE]) };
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
