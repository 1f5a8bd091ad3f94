import { open } from 'node:fs/promises';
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
import { readBolt } from './bolt-reader';

/** It has bbolt find the free pages by itself, as etcd always does. */
const NO_FREELIST = 2n ** 64n - 1n;

/**
 * Replaces whole buckets of a file that nothing has open, in one commit, the way bbolt does: new pages at the end, and
 * then the page that points at them. A snapshot's digest is overwritten.
 */
export async function replaceBuckets(path: string, replacements: Record<string, readonly Entry[]>): Promise<void> {
  const { file, buckets } = readBolt(path, (file) => ({ file, buckets: file.buckets() }));
  const added = new NewPages(file.pages, file.pageBytes);
  const kept = buckets.filter(({ key }) => !Object.hasOwn(replacements, key.toString()));
  const fresh = Object.entries(replacements).map(([name, entries]) => {
    const value = Buffer.alloc(BUCKET_HEADER_BYTES);
    value.writeBigUInt64LE(added.tree(entries));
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

  const handle = await open(path, 'r+');
  const writeAt = async (page: number, bytes: Buffer): Promise<void> => {
    const { bytesWritten } = await handle.write(bytes, 0, bytes.length, page * file.pageBytes);
    if (bytesWritten < bytes.length) throw new Error(`there is no room to write ${path}`);
    await handle.sync();
  };
  try {
    await writeAt(file.pages, Buffer.concat(added.pages));
    await writeAt(Number(otherSlot), meta);
  } finally {
    await handle.close();
  }
}

class NewPages {
  readonly pages: Buffer[] = [];

  constructor(
    public nextId: number,
    private readonly pageBytes: number,
  ) {}

  /** Returns its root. One branch takes all the leaves, and bbolt splits it when it first changes it. */
  tree(entries: readonly Entry[]): bigint {
    const groups = this.pagefuls(entries.toSorted((a, b) => a.key.compare(b.key)));
    const leaves = groups.map((group) => ({ key: group[0]?.key ?? Buffer.of(), id: this.leaf(group) }));
    const [first] = leaves;
    return first && leaves.length === 1 ? first.id : this.branch(leaves);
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

  private branch(children: readonly { key: Buffer; id: bigint }[]): bigint {
    const contentOf = ({ key }: { key: Buffer }): Buffer => key;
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
    this.pages.push(page);
    this.nextId += count;
    return id;
  }
}
