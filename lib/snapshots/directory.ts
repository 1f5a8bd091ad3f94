import { mkdir, open, readdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Readable } from 'node:stream';
import type { Entry } from '../aws/bucket';
import { ObjectExistsError } from '../aws/transfer';
import type { Store } from './store';
import { ifExists, writeWholeFile } from '../os/files';

/** A directory, used like a bucket. It is created by the first write. */
export class Directory implements Store {
  constructor(private readonly root: string) {}

  async entries(prefix: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const name of (await ifExists(readdir(this.url(prefix)))) ?? []) {
      const found = await ifExists(stat(this.url(prefix + name)));
      if (found?.isFile()) entries.push({ key: prefix + name, bytes: found.size, storedAtMs: found.mtimeMs });
    }
    return entries;
  }

  async keys(prefix: string, after = ''): Promise<string[]> {
    const found = await ifExists(readdir(this.url(prefix), { recursive: true, withFileTypes: true }));
    const files = (found ?? []).filter((entry) => !entry.isDirectory());
    return files
      .map(({ parentPath, name }) => relative(this.root, join(parentPath, name)))
      .filter((key) => key > after)
      .sort();
  }

  async *pagesOfKeys(prefix: string, after?: string): AsyncGenerator<string[]> {
    yield await this.keys(prefix, after);
  }

  async has(key: string): Promise<boolean> {
    return (await ifExists(stat(this.url(key)))) !== undefined;
  }

  async readText(key: string): Promise<{ value: string } | undefined> {
    const bytes = await ifExists(readFile(this.url(key)));
    return bytes && { value: new TextDecoder().decode(bytes) };
  }

  async create(key: string, value: object): Promise<boolean> {
    if (await this.has(key)) return false;
    await this.upload(key, [Buffer.from(JSON.stringify(value))]);
    return true;
  }

  async download(key: string): Promise<Readable> {
    return (await open(this.url(key))).createReadStream({ highWaterMark: 1024 * 1024 });
  }

  async upload(key: string, body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
    if (await this.has(key)) throw new ObjectExistsError(`${this.url(key)} already exists`);
    await mkdir(dirname(this.url(key)), { recursive: true });
    await writeWholeFile(this.url(key), body);
  }

  remove(key: string): Promise<void> {
    return rm(this.url(key), { force: true });
  }

  isLocked(): Promise<boolean> {
    return Promise.resolve(false);
  }

  url(key: string): string {
    return join(this.root, key);
  }
}
