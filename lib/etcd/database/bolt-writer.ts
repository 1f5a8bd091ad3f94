import { open, type FileHandle } from 'node:fs/promises';
import { inSlices } from '../../os/in-slices';
import {
  BRANCH_ELEMENT,
  BUCKET_HEADER_BYTES,
  checksumOf,
  ELEMENT_BYTES,
  LEAF_ELEMENT,
  META,
  PAGE,
  PAGE_KINDS,
  type Entry,
} from './bolt-layout';
import { BoltFile, entriesOf } from './bolt-reader';

/** It has bbolt find the free pages by itself, as etcd always does. */
const NO_FREELIST = 2n ** 64n - 1n;

/** With etcd's longest names for revisions, a branch of so many fits a page of 4 kB. */
const MOST_CHILDREN = 100;

/** A page, and a copy of the first key below it. */
interface Child {
  readonly key: Buffer;
  readonly id: bigint;
}

/** Replaces whole buckets of a file that nothing has open. */
export function replaceBuckets(path: string, replacements: Record<string, readonly Entry[]>): Promise<void> {
  return commit(path, (_, added) => {
    const roots = Object.entries(replacements).map(([name, entries]) => [name, added.tree(entries)] as const);
    return Promise.resolve(new Map(roots));
  });
}

/** Ends a bucket at the first key that is not kept, and adds entries that come later. The leaves before that stay as they are. */
export function spliceBucket(
  path: string,
  bucket: string,
  isKept: (key: Buffer) => boolean,
  more: AsyncIterable<readonly Entry[]>,
  signal: AbortSignal,
): Promise<void> {
  return commit(path, async (file, added) => {
    const leaves: Child[] = [];
    const branches: Child[] = [];
    // Leaves get their branches on the way, so that memory does not grow with the file. Enough stay for a last one.
    const append = async (later: readonly Child[]): Promise<void> => {
      for (const leaf of later) {
        if (leaves.push(leaf) === 2 * MOST_CHILDREN) branches.push(...added.branches(leaves.splice(0, MOST_CHILDREN)));
      }
      await added.write();
    };
    for await (const leaf of inSlices(file.fleetingLeaves(bucket), signal)) {
      const entries = entriesOf(leaf);
      const kept = entries.filter(({ key }) => isKept(key));
      const [first] = kept;
      const stays = first && kept.length === entries.length && leaf.id !== 0n;
      await append(stays ? [{ key: Buffer.from(first.key), id: leaf.id }] : added.leaves(kept));
      if (kept.length < entries.length) break;
    }
    for await (const entries of more) await append(added.leaves(entries));
    return new Map([[bucket, added.rootOver(branches.length > 0 ? [...branches, ...added.branches(leaves)] : leaves)]]);
  });
}

/**
 * Gives buckets new roots in one commit, the way bbolt does: new pages at the end, and then the page that points at them.
 * A snapshot's digest is overwritten.
 */
async function commit(
  path: string,
  build: (file: BoltFile, added: NewPages) => Promise<Map<string, bigint>>,
): Promise<void> {
  const handle = await open(path, 'r+');
  try {
    const file = new BoltFile(handle.fd);
    const added = new NewPages(handle, file.pages, file.pageBytes);
    const roots = await build(file, added);
    const kept = file.buckets().filter(({ key }) => !roots.has(key.toString()));
    const fresh = [...roots].map(([name, root]) => {
      const value = Buffer.alloc(BUCKET_HEADER_BYTES);
      value.writeBigUInt64LE(root);
      return { key: Buffer.from(name), value, isBucket: true };
    });

    const meta = Buffer.from(file.meta);
    const otherSlot = 1n - meta.readBigUInt64LE(PAGE.id);
    meta.writeBigUInt64LE(otherSlot, PAGE.id);
    meta.writeBigUInt64LE(added.tree([...kept, ...fresh]), META.root);
    meta.writeBigUInt64LE(NO_FREELIST, META.freelist);
    meta.writeBigUInt64LE(BigInt(added.nextId), META.pages);
    meta.writeBigUInt64LE(meta.readBigUInt64LE(META.commit) + 1n, META.commit);
    meta.writeBigUInt64LE(checksumOf(meta), META.checksum);
    await added.write();
    await handle.sync();
    await writeAt(handle, Number(otherSlot) * file.pageBytes, meta);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

async function writeAt(handle: FileHandle, position: number, bytes: Buffer): Promise<void> {
  const { bytesWritten } = await handle.write(bytes, 0, bytes.length, position);
  if (bytesWritten < bytes.length) throw new Error('there is no room to write the database');
}

class NewPages {
  private readonly unwritten: Buffer[] = [];

  constructor(
    private readonly handle: FileHandle,
    public nextId: number,
    private readonly pageBytes: number,
  ) {}

  async write(): Promise<void> {
    if (this.unwritten.length === 0) return;
    const bytes = Buffer.concat(this.unwritten.splice(0));
    await writeAt(this.handle, this.nextId * this.pageBytes - bytes.length, bytes);
  }

  /** Returns its root. */
  tree(entries: readonly Entry[]): bigint {
    return this.rootOver(this.leaves(entries.toSorted((a, b) => a.key.compare(b.key))));
  }

  /** The entries must be in order. */
  leaves(entries: readonly Entry[]): Child[] {
    return this.pagefuls(entries).flatMap((group) =>
      group[0] ? { key: Buffer.from(group[0].key), id: this.leaf(group) } : [],
    );
  }

  rootOver(children: readonly Child[]): bigint {
    return children.length <= 1 ? (children[0]?.id ?? this.leaf([])) : this.rootOver(this.branches(children));
  }

  /** The children are shared out evenly, since bbolt allows no branch with only one. */
  branches(children: readonly Child[]): Child[] {
    const count = Math.ceil(children.length / MOST_CHILDREN);
    const edge = (index: number): number => Math.floor((index * children.length) / count);
    const groups = Array.from({ length: count }, (_, index) => children.slice(edge(index), edge(index + 1)));
    return groups.map((group) => ({ key: (group[0] as Child).key, id: this.branch(group) }));
  }

  private pagefuls(entries: readonly Entry[]): Entry[][] {
    const groups: Entry[][] = [[]];
    let bytes: number = PAGE.headerBytes;
    for (const entry of entries) {
      const needed = ELEMENT_BYTES + entry.key.length + entry.value.length;
      if (bytes + needed > this.pageBytes && bytes > PAGE.headerBytes) {
        groups.push([]);
        bytes = PAGE.headerBytes;
      }
      groups.at(-1)?.push(entry);
      bytes += needed;
    }
    return groups;
  }

  private leaf(entries: readonly Entry[]): bigint {
    const contentOf = ({ key, value }: Entry): Buffer => Buffer.concat([key, value]);
    return this.page(PAGE_KINDS.leaf, entries, contentOf, (element, { key, value, isBucket }, position) => {
      element.writeUInt32LE(isBucket ? 1 : 0, LEAF_ELEMENT.isBucket);
      element.writeUInt32LE(position, LEAF_ELEMENT.position);
      element.writeUInt32LE(key.length, LEAF_ELEMENT.keyBytes);
      element.writeUInt32LE(value.length, LEAF_ELEMENT.valueBytes);
    });
  }

  private branch(children: readonly Child[]): bigint {
    const contentOf = ({ key }: Child): Buffer => key;
    return this.page(PAGE_KINDS.branch, children, contentOf, (element, { key, id }, position) => {
      element.writeUInt32LE(position, BRANCH_ELEMENT.position);
      element.writeUInt32LE(key.length, BRANCH_ELEMENT.keyBytes);
      element.writeBigUInt64LE(id, BRANCH_ELEMENT.page);
    });
  }

  private page<T>(
    kind: number,
    items: readonly T[],
    contentOf: (item: T) => Buffer,
    describe: (element: Buffer, item: T, position: number) => void,
  ): bigint {
    const filled = items.map((item) => ({ item, content: contentOf(item) }));
    let contentAt = PAGE.headerBytes + items.length * ELEMENT_BYTES;
    const count = Math.ceil(filled.reduce((sum, { content }) => sum + content.length, contentAt) / this.pageBytes);
    const [page, id] = [Buffer.alloc(count * this.pageBytes), BigInt(this.nextId)];
    page.writeBigUInt64LE(id, PAGE.id);
    page.writeUInt16LE(kind, PAGE.kind);
    page.writeUInt16LE(items.length, PAGE.count);
    page.writeUInt32LE(count - 1, PAGE.overflow);
    for (const [index, { item, content }] of filled.entries()) {
      const elementAt = PAGE.headerBytes + index * ELEMENT_BYTES;
      describe(page.subarray(elementAt), item, contentAt - elementAt);
      contentAt += content.copy(page, contentAt);
    }
    this.unwritten.push(page);
    this.nextId += count;
    return id;
  }
}
