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
/** A few of the largest values that etcd can be set to take. */
const LARGEST_PAGE_BYTES = 2 ** 30;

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
        if (file.isCurrent()) throw error;
      }
    }
    throw new BusyDatabaseError('the database changes too fast to be read');
  } finally {
    closeSync(descriptor);
  }
}

/** A page with those that it runs on into, and where in the file that is. A small bucket's is inside another, with id 0. */
export interface Page {
  readonly id: bigint;
  readonly bytes: Buffer;
  readonly at: number;
}

export interface StoredEntry extends Entry {
  /** Where in the file its value is. */
  readonly valueAt: number;
}

type Allocate = (length: number) => Buffer;

interface Walk {
  /** Which of a branch's children to go on to. */
  readonly choose?: (children: bigint[]) => bigint[];
  readonly allocate?: Allocate;
}

/** A leaf can be decoded after the read has ended. */
export function entriesOf({ bytes, at }: Page): StoredEntry[] {
  return elementsOf(bytes).map((element) => {
    const keyAt = element + bytes.readUInt32LE(element + LEAF_ELEMENT.position);
    const valueAt = keyAt + bytes.readUInt32LE(element + LEAF_ELEMENT.keyBytes);
    const end = valueAt + bytes.readUInt32LE(element + LEAF_ELEMENT.valueBytes);
    if (end > bytes.length) throw new DamagedDatabaseError('a value runs past its page');
    const isBucket = bytes.readUInt32LE(element + LEAF_ELEMENT.isBucket) === 1;
    return {
      key: bytes.subarray(keyAt, valueAt),
      value: bytes.subarray(valueAt, end),
      isBucket,
      valueAt: at + valueAt,
    };
  });
}

/** The last commit of a bbolt file. */
export class BoltFile {
  /** The page that describes it. */
  readonly meta: Buffer;
  readonly pageBytes: number;
  readonly pages: number;
  private top?: StoredEntry[];

  constructor(private readonly descriptor: number) {
    this.meta = this.lastMeta();
    this.pageBytes = this.meta.readUInt32LE(META.pageBytes);
    this.pages = Number(this.meta.readBigUInt64LE(META.pages));
    if (this.pageBytes < META_BYTES) throw new DamagedDatabaseError('its pages are too small');
    if (this.pages * this.pageBytes > fstatSync(descriptor).size) throw new DamagedDatabaseError('it is cut short');
  }

  isCurrent(): boolean {
    return this.lastMeta().equals(this.meta);
  }

  buckets(): StoredEntry[] {
    return (this.top ??= [...this.leavesBelow(this.page(this.meta.readBigUInt64LE(META.root)))].flatMap(entriesOf));
  }

  has(bucket: string): boolean {
    return this.rootOf(bucket) !== undefined;
  }

  /** In order, each read as it is reached. None if there is no such bucket. */
  leaves(bucket: string): Iterable<Page> {
    const root = this.rootOf(bucket);
    return root ? this.leavesBelow(root) : [];
  }

  /** The same, but each leaf takes the last one's memory. V8 answers gigabytes of dead buffers with full collections. */
  fleetingLeaves(bucket: string): Iterable<Page> {
    const root = this.rootOf(bucket);
    let room = Buffer.allocUnsafe(this.pageBytes);
    const allocate = (length: number): Buffer =>
      (room = length > room.length ? Buffer.allocUnsafe(length) : room).subarray(0, length);
    return root ? this.leavesBelow(root, { allocate }) : [];
  }

  /** For a small bucket. */
  entries(bucket: string): StoredEntry[] {
    return [...this.leaves(bucket)].flatMap(entriesOf);
  }

  get(bucket: string, key: string): Buffer | undefined {
    return this.entries(bucket).find((entry) => entry.key.toString() === key)?.value;
  }

  lastKey(bucket: string): Buffer | undefined {
    const root = this.rootOf(bucket);
    return (
      root && [...this.leavesBelow(root, { choose: (children) => children.slice(-1) })].flatMap(entriesOf).at(-1)?.key
    );
  }

  private rootOf(bucket: string): Page | undefined {
    const found = this.buckets().find(({ key, isBucket }) => isBucket && key.toString() === bucket);
    if (!found) return undefined;
    const { value, valueAt } = found;
    const id = value.length < BUCKET_HEADER_BYTES ? 0n : value.readBigUInt64LE(0);
    if (id !== 0n) return this.page(id);
    if (value.length < BUCKET_HEADER_BYTES + PAGE.headerBytes) throw new DamagedDatabaseError('a bucket is cut short');
    return { id, bytes: value.subarray(BUCKET_HEADER_BYTES), at: valueAt + BUCKET_HEADER_BYTES };
  }

  /** No page is read twice, so however the pages point, a walk reads no more than the file. */
  private *leavesBelow(
    root: Page,
    { choose = (children): bigint[] => children, allocate }: Walk = {},
  ): Generator<Page> {
    const isSeen = new Uint8Array(root.bytes.readUInt16LE(PAGE.kind) === PAGE_KINDS.leaf ? 0 : this.pages);
    const waiting: bigint[] = [];
    for (let page: Page | undefined = root; page; page = this.unseenPage(waiting.pop(), isSeen, allocate)) {
      const { bytes } = page;
      const kind = bytes.readUInt16LE(PAGE.kind);
      if (kind === PAGE_KINDS.leaf) yield page;
      else if (kind !== PAGE_KINDS.branch || bytes.readUInt16LE(PAGE.count) === 0)
        throw new DamagedDatabaseError('a page is out of place');
      else {
        const children = elementsOf(bytes).map((element) => bytes.readBigUInt64LE(element + BRANCH_ELEMENT.page));
        for (const child of choose(children).reverse()) waiting.push(child);
      }
    }
  }

  private unseenPage(id: bigint | undefined, isSeen: Uint8Array, allocate?: Allocate): Page | undefined {
    if (id === undefined) return undefined;
    const page = this.page(id, allocate);
    const run = isSeen.subarray(Number(id), Number(id) + page.bytes.length / this.pageBytes);
    if (run.includes(1)) throw new DamagedDatabaseError(`page ${id} is in two places`);
    run.fill(1);
    return page;
  }

  private page(id: bigint, allocate?: Allocate): Page {
    const index = Number(id);
    const at = index * this.pageBytes;
    const first = index < this.pages ? this.bytesAt(at, this.pageBytes, allocate) : undefined;
    const count = 1 + (first?.readUInt32LE(PAGE.overflow) ?? 0);
    if (first?.readBigUInt64LE(PAGE.id) !== id || index + count > this.pages) {
      throw new DamagedDatabaseError(`page ${id} is missing`);
    }
    if (count * this.pageBytes > LARGEST_PAGE_BYTES) throw new DamagedDatabaseError(`page ${id} is too large`);
    return { id, at, bytes: count === 1 ? first : this.bytesAt(at, count * this.pageBytes, allocate) };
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

  private bytesAt(position: number, length: number, allocate?: Allocate): Buffer {
    const bytes = allocate?.(length) ?? Buffer.allocUnsafe(length);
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
