/** How bbolt lays out the file that etcd keeps its data in. Numbers are little-endian, as on x86-64 and Graviton. */

export const PAGE = { id: 0, kind: 8, count: 10, overflow: 12, headerBytes: 16 } as const;
export const PAGE_KINDS = { branch: 1, leaf: 2, meta: 4 } as const;

/** After a page's header come its elements. `position` counts from the element to its key, and a value follows its key. */
export const ELEMENT_BYTES = 16;
export const BRANCH_ELEMENT = { position: 0, keyBytes: 4, page: 8 } as const;
export const LEAF_ELEMENT = { isBucket: 0, position: 4, keyBytes: 8, valueBytes: 12 } as const;

/** A bucket's value starts with the id of its root page. If that is 0, the page itself follows. */
export const BUCKET_HEADER_BYTES = 16;

/** The first two pages each describe one commit, and the later of them counts. */
export const META = { magic: 16, pageBytes: 24, root: 32, freelist: 48, pages: 56, commit: 64, checksum: 72 } as const;
export const META_BYTES = 80;
export const MAGIC = 0xed0cdaed;

export interface Entry {
  readonly key: Buffer;
  readonly value: Buffer;
  readonly isBucket?: boolean;
}

/** FNV-1a of 64 bits. */
export function checksumOf(meta: Buffer): bigint {
  let hash = 0xcbf29ce484222325n;
  for (const byte of meta.subarray(META.magic, META.checksum)) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  }
  return hash;
}
