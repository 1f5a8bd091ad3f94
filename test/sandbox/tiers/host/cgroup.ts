import { existsSync, readFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { waitFor } from './wait';

/** Holds every process of one boot, so that all can be killed at once. */
export class Cgroup {
  readonly directory: string;

  /** It goes below this process's own cgroup, and so stays within any limits set on that. */
  constructor(name: string) {
    const own = /^0::(.*)$/m.exec(readFileSync('/proc/self/cgroup', 'utf8'))?.[1] ?? '/';
    this.directory = path.join('/sys/fs/cgroup', own, name);
  }

  async create(): Promise<void> {
    await mkdir(this.directory);
  }

  async firstProcessIn(child: string): Promise<number | undefined> {
    const pids = await readFile(path.join(this.directory, child, 'cgroup.procs'), 'utf8').catch(() => '');
    return Number.parseInt(pids) || undefined;
  }

  async kill(): Promise<void> {
    await writeFile(path.join(this.directory, 'cgroup.kill'), '1');
    await waitFor(`the processes in ${this.directory} to end`, async () =>
      (await readFile(path.join(this.directory, 'cgroup.events'), 'utf8')).includes('populated 0'),
    );
  }

  async remove(): Promise<void> {
    if (!existsSync(this.directory)) return;
    await this.kill();
    await removeTree(this.directory);
  }
}

/** A cgroup's files cannot be deleted; they go with their directory. */
async function removeTree(directory: string): Promise<void> {
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeTree(path.join(directory, entry.name));
  }
  await rmdir(directory);
}
