import { printable } from '../model/printable';
import type { ArchiveEntry } from './format/archive-entry';
import { ByteReader, type Chunks } from './format/byte-reader';
import { HEAD_BYTES, isDatabase, isTar } from './format/content';
import { MAX_PLAIN_BYTES, notASnapshot, tooLarge } from './format/errors';
import { untar } from './format/tar';
import { unzip, ZIP_MAGIC } from './format/zip';
import { isWithoutKeys, SMALL_DATABASE_BYTES } from './structure';

const MOST_NAMED = 5;
const LONGEST_NAME = 200;
/** Folders, and what macOS adds beside each file. */
const CLUTTER = /\/$|(^|\/)(\._[^/]*|\.DS_Store)$/;
/** What a defragmentation is writing. It can be sound in structure, and have half of the keys. */
const UNFINISHED = /(^|\/)db\.tmp(\.\d+)?$/;

/** The first few of any number of names. */
class Names {
  count = 0;
  private readonly first: string[] = [];

  add(name: string): void {
    if (++this.count <= MOST_NAMED) this.first.push(printable(Buffer.from(name.slice(-LONGEST_NAME))));
  }

  toString(): string {
    return this.first.join(', ') + (this.count > MOST_NAMED ? ` and ${this.count - MOST_NAMED} more` : '');
  }
}

/** Takes the one etcd database out of a tar or a zip. Anything else passes unchanged. */
export class Unarchiver {
  /** Whether there were files of a write-ahead log beside the database. */
  sawWal = false;
  private bytes = 0;

  constructor(private readonly maxBytes = MAX_PLAIN_BYTES) {}

  /** What it yields is the only database only if nothing throws. */
  async *open(chunks: Chunks): AsyncGenerator<Uint8Array> {
    const reader = new ByteReader(chunks);
    try {
      const head = await reader.peek(HEAD_BYTES);
      if (ZIP_MAGIC.equals(head.subarray(0, ZIP_MAGIC.length))) yield* this.databaseAmong('zip', unzip(reader));
      else if (!isDatabase(head) && isTar(head)) yield* this.databaseAmong('tar', untar(reader));
      else yield* reader.rest();
    } finally {
      await reader.close();
    }
  }

  private async *databaseAmong(format: string, entries: AsyncIterable<ArchiveEntry>): AsyncGenerator<Buffer> {
    const [databases, others] = [new Names(), new Names()];
    for await (const { name, content } of entries) {
      const file = new ByteReader(content);
      try {
        const isWanted = !UNFINISHED.test(name) && (await isEtcdDatabase(file));
        if (isWanted) databases.add(name);
        else if (!CLUTTER.test(name)) others.add(name);
        this.sawWal ||= name.endsWith('.wal');
        for await (const chunk of file.rest()) {
          if ((this.bytes += chunk.length) > this.maxBytes) throw tooLarge(this.maxBytes);
          if (isWanted && databases.count === 1) yield chunk;
        }
      } finally {
        await file.close();
      }
    }
    if (databases.count > 1) {
      throw notASnapshot(`it is a ${format} of several databases: ${String(databases)}. Unpack it, and name one`);
    }
    if (databases.count === 0) {
      const held = others.count > 0 ? `It holds ${String(others)}` : 'It holds no file';
      const v2 = this.sawWal ? '. A backup of etcd 2 looks so, and cannot be read' : '';
      throw notASnapshot(`it is a ${format} with no database of etcd 3. ${held}${v2}`);
    }
  }
}

/** `etcdctl backup`, which kubespray runs beside its snapshot, leaves a bbolt file that has no place for keys. */
async function isEtcdDatabase(file: ByteReader): Promise<boolean> {
  const head = await file.peek(HEAD_BYTES);
  if (head.length < HEAD_BYTES || !isDatabase(head)) return false;
  return !(await isWithoutKeys(await file.peek(SMALL_DATABASE_BYTES)));
}
