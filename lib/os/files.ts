import { open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../model/errors';

/** What follows a file's name while it is being written. */
export const DRAFT_SUFFIX = /\.\d+\.part$/;

/** Undefined if the path does not exist. Any other failure throws, since unreadable is not absent. */
export async function ifExists<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

export interface WriteOptions {
  /** It is of no use after a crash, so it need not reach the disk. */
  readonly isScratch?: boolean;
  /** By default only its owner can read it. */
  readonly mode?: number;
  /** Sees the file before it is in place. */
  readonly prepare?: (draft: string) => Promise<void>;
}

/** The file gets its name only once it is whole and on disk, so after a crash it has all of its old content or all of the new. */
export async function writeWholeFile(
  path: string,
  content: string | AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  { mode = 0o600, prepare, isScratch }: WriteOptions = {},
): Promise<void> {
  if ((await ifExists(stat(path)))?.isFile() === false) throw new Error(`Cannot write ${path}: it is not a file`);
  const draft = `${path}.${process.pid}.part`;
  // Opened first, so that a failure cannot overtake the file's creation and leave it behind.
  const file = await open(draft, 'w', mode).catch((error: unknown) => {
    throw new Error(`Cannot write ${path}: ${messageOf(error).replace(/, open .*/s, '')}`);
  });
  try {
    const chunks = typeof content === 'string' ? [Buffer.from(content)] : content;
    await pipeline(chunks, file.createWriteStream({ flush: !isScratch, highWaterMark: 4 * 1024 * 1024 }));
    await prepare?.(draft);
    await (isScratch ? rename : renameDurably)(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

export async function renameDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  await flush(dirname(to));
}

export async function flushTree(directory: string): Promise<void> {
  for (const entry of await readdir(directory, { recursive: true })) await flush(join(directory, entry));
  await flush(directory);
}

async function flush(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}
