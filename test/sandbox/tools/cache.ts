import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { mkdir, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/*
 * An entry is a symlink to a directory, made only once that directory is whole. It is not renamed into place because
 * a conda environment cannot be moved. A second symlink, the claim, saves concurrent callers from doing the work twice.
 */

const ABANDONED_AFTER_MS = 60 * 60_000;

export function cacheDirectory(): string {
  return path.resolve(process.env.CDK_ETCD_CACHE || path.join(__dirname, '../../../.cache'));
}

export function report(line: string): void {
  process.stderr.write(`tools: ${line}\n`);
}

/** The directory of a finished entry. */
export function findCached(name: string): string | undefined {
  const entry = path.join(cacheDirectory(), name);
  return existsSync(entry) ? realpathSync(entry) : undefined;
}

/** The entry's directory. When there is none yet, `fill` is given an empty one. */
export async function cached(name: string, fill: (directory: string) => Promise<void>): Promise<string> {
  const entry = path.join(cacheDirectory(), name);
  const claim = `${entry}.claim`;
  while (!existsSync(entry)) {
    await mkdir(cacheDirectory(), { recursive: true });
    if (await createLink(String(process.pid), claim)) {
      try {
        if (!existsSync(entry)) await build(entry, fill);
      } finally {
        await rm(claim, { force: true });
      }
    } else {
      await waitForClaim(claim, name);
    }
  }
  return realpathSync(entry);
}

async function build(entry: string, fill: (directory: string) => Promise<void>): Promise<void> {
  await removeAbandoned(entry);
  const directory = `${entry}.${randomUUID().slice(0, 8)}`;
  await mkdir(directory);
  try {
    await fill(directory);
  } catch (error) {
    await rm(directory, { recursive: true, force: true });
    throw error;
  }
  // By rename, so that a link whose directory was deleted is replaced.
  await symlink(path.basename(directory), `${directory}.link`);
  await rename(`${directory}.link`, entry);
}

/** By age, not by process id: the owner may be at work in another PID namespace. */
async function removeAbandoned(entry: string): Promise<void> {
  for (const name of await readdir(path.dirname(entry))) {
    const sibling = path.join(path.dirname(entry), name);
    const stats = sibling.startsWith(`${entry}.`) && lstatSync(sibling, { throwIfNoEntry: false });
    if (stats && stats.isDirectory() && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) {
      await rm(sibling, { recursive: true, force: true });
    }
  }
}

async function waitForClaim(claim: string, name: string): Promise<void> {
  for (let polls = 1; ; polls++) {
    const holder = await readlink(claim).catch(() => undefined);
    if (holder === undefined) return;
    if (!isRunning(Number(holder))) return rm(claim, { force: true });
    if (polls === 30)
      report(`waiting for process ${holder}, which is fetching ${name} (if it is not, delete ${claim})`);
    await sleep(100);
  }
}

async function createLink(target: string, link: string): Promise<boolean> {
  try {
    await symlink(target, link);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Says on stderr that slow work has begun, and how long it took. */
export async function withProgress<T>(what: string, work: () => Promise<T>): Promise<T> {
  const started = Date.now();
  report(`fetching ${what}`);
  const result = await work();
  report(`fetched ${what} in ${Math.round((Date.now() - started) / 1000)} s`);
  return result;
}
