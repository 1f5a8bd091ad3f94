import { createHash } from 'node:crypto';
import { open, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { BoltFile, entriesOf } from '../../etcd/database/bolt-reader';
import { changesIn } from '../../etcd/database/revisions';
import { SECTOR_BYTES } from '../../snapshots/digest';
import { Directory } from '../../snapshots/directory';
import { HEAD_BYTES, isDatabase } from '../../snapshots/format/content';
import type { Place } from '../../snapshots/location';

/** A copy of `member/snap/db` is often all that a disaster leaves. It is read as a snapshot if its structure is whole. */
export async function orBareDatabase(place: Place): Promise<Place> {
  if (place.bucket !== undefined || place.key === undefined) return place;
  const path = place.store.url(place.key);
  const found = await stat(path);
  if (!found.isFile() || found.size === 0 || found.size % SECTOR_BYTES !== 0) return place;
  const handle = await open(path);
  try {
    const { buffer } = await handle.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0);
    if (!isDatabase(buffer)) return place;
    readWhole(new BoltFile(handle.fd));
  } catch (cause) {
    throw new Error(`Cannot read ${path}`, { cause });
  } finally {
    await handle.close();
  }
  console.error(
    `${path} has no digest, so only its structure was checked, and a changed value would not show. ` +
      "As a copy of a database file, it may lack the member's last writes.",
  );
  return { ...place, store: new WithDigest(place.store.url('')) };
}

function readWhole(file: BoltFile): void {
  for (const { key } of file.buckets()) for (const leaf of file.fleetingLeaves(key.toString())) entriesOf(leaf);
  for (const change of changesIn(file)) void change;
}

class WithDigest extends Directory {
  override async download(key: string): Promise<Readable> {
    const file = await super.download(key);
    async function* closed(): AsyncGenerator<Buffer> {
      const hash = createHash('sha256');
      for await (const chunk of file as AsyncIterable<Buffer>) {
        hash.update(chunk);
        yield chunk;
      }
      yield hash.digest();
    }
    return Readable.from(closed(), { objectMode: false });
  }
}
