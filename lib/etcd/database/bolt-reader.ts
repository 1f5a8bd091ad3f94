import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { PermanentError } from '../../model/errors';
import {
  BRANCH_ELEMENT,
  BUCKET_HEADER_BYTES,
  checksumOf,
  ELEMENT_BYTES,
  LEAF_ELEMENT,
  MAGIC,
  META,
  META_BYTES,
  PAGE,
  PAGE_KINDS,
  type Entry,
} from './bolt-layout';

/** A read takes a millisecond or so, and under load etcd may commit every few. */
const TRIES = 25;
/** Far more than any tree has. It ends a walk through pages that point at each other. */
const MOST_LEVELS = 32;

export class DamagedDatabaseError extends PermanentError {
  constructor(detail: string) {
    super(`the database is damaged: ${detail}`);
  }
}

/** etcd committed during every try at reading its file. */
export class BusyDatabaseError extends Error {}

/**
 * Reads one commit of a file that etcd may be writing. It takes no lock: bbolt leaves a commit's pages alone until the
 * next is on disk, so what was read is right if the commit is still the last. It is synchronous to keep that time short.
 */
export function readBolt<T>(path: string, read: (file: BoltFile) => T): T {
  const descriptor = openSync(path, 'r');
  try {
    for (let tried = 0; tried < TRIES; tried++) {
      const file = new BoltFile(descriptor);
      try {
        const result = read(file);
        if (file.isCurrent()) return result;
      } catch (error) {
        if (file.isCurrent())
          throw (error as Error).name === 'RangeError' ? new DamagedDatabaseError('a page is cut short') : error;
      }
    }
    throw new BusyDatabaseError('the database changes too fast to be read');
  } finally {
    closeSync(descriptor);
  }
}

/** A bucket's leaf pages, in order. They can be decoded after the read has ended. */
export type Leaves = readonly Buffer[];

export function entriesOf(leaves: Leaves): Entry[] {
  return leaves.flatMap((page) =>
    elementsOf(page).map((element) => {
      const keyAt = element + page.readUInt32LE(element + LEAF_ELEMENT.position);
      const valueAt = keyAt + page.readUInt32LE(element + LEAF_ELEMENT.keyBytes);
      const end = valueAt + page.readUInt32LE(element + LEAF_ELEMENT.valueBytes);
      if (end > page.length) throw new DamagedDatabaseError('a value runs past its page');
      const isBucket = page.readUInt32LE(element + LEAF_ELEMENT.isBucket) === 1;
      return { key: page.subarray(keyAt, valueAt), value: page.subarray(valueAt, end), isBucket };
    }),
  );
}

/** The last commit of a bbolt file. */
export class BoltFile {
  /** The page that describes it. */
  readonly meta: Buffer;
  readonly pageBytes: number;
  readonly pages: number;
  private top?: Entry[];

  constructor(private readonly descriptor: number) {
    this.meta = this.lastMeta();
    this.pageBytes = this.meta.readUInt32LE(META.pageBytes);
    this.pages = Number(this.meta.readBigUInt64LE(META.pages));
    if (this.pages * this.pageBytes > fstatSync(descriptor).size) throw new DamagedDatabaseError('it is cut short');
  }

  isCurrent(): boolean {
    return this.lastMeta().equals(this.meta);
  }

  buckets(): Entry[] {
    return (this.top ??= entriesOf(this.leavesBelow(this.page(this.meta.readBigUInt64LE(META.root)))));
  }

  /** None if there is no such bucket. */
  leaves(bucket: string): Leaves {
    const root = this.rootOf(bucket);
    return root ? this.leavesBelow(root) : [];
  }

  get(bucket: string, key: string): Buffer | undefined {
    return entriesOf(this.leaves(bucket)).find((entry) => entry.key.toString() === key)?.value;
  }

  lastKey(bucket: string): Buffer | undefined {
    const root = this.rootOf(bucket);
    return root && entriesOf(this.leavesBelow(root, (children) => children.slice(-1))).at(-1)?.key;
  }

  private rootOf(bucket: string): Buffer | undefined {
    const { value } = this.buckets().find(({ key, isBucket }) => isBucket && key.toString() === bucket) ?? {};
    if (!value) return undefined;
    const id = value.readBigUInt64LE(0);
    return id === 0n ? value.subarray(BUCKET_HEADER_BYTES) : this.page(id);
  }

  private leavesBelow(root: Buffer, choose = (children: bigint[]): bigint[] => children): Buffer[] {
    const seen = new Set<bigint>();
    const below = (page: Buffer, level: number): Buffer[] => {
      const kind = page.readUInt16LE(PAGE.kind);
      if (kind === PAGE_KINDS.leaf) return [page];
      if (kind !== PAGE_KINDS.branch || level > MOST_LEVELS) throw new DamagedDatabaseError('a page is out of place');
      const children = elementsOf(page).map((element) => page.readBigUInt64LE(element + BRANCH_ELEMENT.page));
      return choose(children).flatMap((id) => {
        if (seen.has(id)) throw new DamagedDatabaseError(`page ${id} is in two places`);
        seen.add(id);
        return below(this.page(id), level + 1);
      });
    };
    return below(root, 0);
  }

  private page(id: bigint): Buffer {
    const index = Number(id);
    const first = index < this.pages ? this.bytesAt(index * this.pageBytes, this.pageBytes) : undefined;
    const count = 1 + (first?.readUInt32LE(PAGE.overflow) ?? 0);
    if (first?.readBigUInt64LE(PAGE.id) !== id || index + count > this.pages) {
      throw new DamagedDatabaseError(`page ${id} is missing`);
    }
    return count === 1 ? first : this.bytesAt(index * this.pageBytes, count * this.pageBytes);
  }

  private lastMeta(): Buffer {
    const first = this.bytesAt(0, META_BYTES);
    const [last] = [first, this.bytesAt(first.readUInt32LE(META.pageBytes), META_BYTES)]
      .filter((meta) => meta.readUInt32LE(META.magic) === MAGIC)
      .filter((meta) => meta.readBigUInt64LE(META.checksum) === checksumOf(meta))
      .sort((a, b) => Number(b.readBigUInt64LE(META.commit) - a.readBigUInt64LE(META.commit)));
    if (!last) throw new DamagedDatabaseError('its first pages describe no commit');
    return last;
  }

  private bytesAt(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.descriptor, bytes, 0, length, position) < length) {
      throw new DamagedDatabaseError('it is cut short');
    }
    return bytes;
  }
}

/** Where each of a page's elements starts. */
function elementsOf(page: Buffer): number[] {
  const count = page.readUInt16LE(PAGE.count);
  if (PAGE.headerBytes + count * ELEMENT_BYTES > page.length) throw new DamagedDatabaseError('a page is cut short');
  return Array.from({ length: count }, (_, index) => PAGE.headerBytes + index * ELEMENT_BYTES);
}
