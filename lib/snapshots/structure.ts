// What can be told of a database without a digest.
import { BoltFile, entriesOf } from '../etcd/database/bolt-reader';
import { changesIn, KEY_BUCKET } from '../etcd/database/revisions';
import { inSlices } from '../os/in-slices';
import { Spool } from '../os/spool';

/** More than a database with no keys fills. */
export const SMALL_DATABASE_BYTES = 2 ** 20;

/** Throws unless every page can be reached and read, and no revision is missing. A changed value does not show. */
export async function checkStructure(descriptor: number): Promise<void> {
  const file = new BoltFile(descriptor);
  for (const { key } of file.buckets()) {
    for await (const leaf of inSlices(file.fleetingLeaves(key.toString()))) entriesOf(leaf);
  }
  for await (const change of inSlices(changesIn(file))) void change;
}

/** `endsExactly` is for a file that ends where its database does. */
export function cautions(location: string, endsExactly: boolean, hasWal: boolean): string[] {
  const copy = "a copy of a member's database file, which may lack the member's last writes";
  const origin = endsExactly ? `either a snapshot that was cut off at its digest, or ${copy}` : copy;
  const wal =
    `The write-ahead log in ${location} was not read, and may hold later writes than the database. To keep them, ` +
    'unpack it, start etcd on that directory with --force-new-cluster, and save a snapshot.';
  return [
    `${location} has no digest, so only its structure was checked, and a changed value would not show. It is ${origin}.`,
    ...(hasWal ? [wal] : []),
  ];
}

/** Whether these first bytes hold all of a bbolt database, and that has no bucket for keys. */
export async function isWithoutKeys(start: Buffer): Promise<boolean> {
  const spool = new Spool();
  try {
    await spool.append(start);
    return lacksKeyBucket(spool.descriptor);
  } finally {
    spool.close();
  }
}

function lacksKeyBucket(descriptor: number): boolean {
  try {
    return !new BoltFile(descriptor).has(KEY_BUCKET);
  } catch {
    // It is larger than this, or damaged. Reading all of it will tell.
    return false;
  }
}
