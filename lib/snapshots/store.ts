import type { Readable } from 'node:stream';
import type { Entry } from '../aws/bucket';

/** What snapshots are kept in: a bucket or a directory. Absent means that the store said so, and all else throws. */
export interface Store {
  /** The objects directly below a prefix. */
  entries(prefix: string): Promise<Entry[]>;
  /** The objects below a prefix, at any depth, in order. With `after`, only those that come later. */
  keys(prefix: string, after?: string): Promise<string[]>;
  /** The same, a page at a time, for a reader that may stop early. */
  pagesOfKeys(prefix: string, after?: string): AsyncIterable<string[]>;
  has(key: string): Promise<boolean>;
  readText(key: string): Promise<{ readonly value: string } | undefined>;
  /** Writes JSON. False if the key exists. */
  create(key: string, value: object): Promise<boolean>;
  download(key: string): Promise<Readable>;
  /** The object appears only if the stream ends without an error. */
  upload(key: string, body: AsyncIterable<Uint8Array>, options: { ifAbsent: true }): Promise<void>;
  remove(key: string): Promise<void>;
  /** Whether Object Lock holds it. */
  isLocked(key: string): Promise<boolean>;
  url(key: string): string;
}
