import { mkdir, readdir, readFile, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Disk } from '../../model/agent/decide/observation';
import { EMPTY_NOTE, VolumeNote } from '../../model/machine/volume-note';
import { Staged } from '../../model/state/record';
import { flushTree, ifExists, renameDurably, writeWholeFile } from '../../os/files';

const LOST_COPY = 'lost-copy';

/** The files on a member's mounted volume. */
export class DataVolume {
  readonly dataDirectory: string;
  readonly tlsDirectory: string;
  readonly releasesDirectory: string;
  readonly stagingDirectory: string;
  readonly stagedData: string;
  readonly drillDirectory: string;
  readonly transferKeyPath: string;
  private readonly setAsideDirectory: string;
  private readonly notePath: string;
  private readonly stagedPath: string;

  constructor(private readonly root: string) {
    this.dataDirectory = join(root, 'data');
    this.tlsDirectory = join(root, 'tls');
    this.releasesDirectory = join(root, 'releases');
    this.stagingDirectory = join(root, 'staging');
    this.stagedData = join(this.stagingDirectory, 'data');
    this.stagedPath = join(this.stagingDirectory, 'staged.json');
    this.drillDirectory = join(root, 'drill');
    this.transferKeyPath = join(root, 'transfer-key');
    this.setAsideDirectory = join(root, 'set-aside');
    this.notePath = join(root, 'note.json');
  }

  async readNote(): Promise<VolumeNote> {
    const text = await ifExists(readFile(this.notePath, 'utf8'));
    return text === undefined ? EMPTY_NOTE : VolumeNote.parse(JSON.parse(text));
  }

  async amendNote(change: Partial<VolumeNote>): Promise<void> {
    await writeWholeFile(this.notePath, JSON.stringify({ ...(await this.readNote()), ...change }));
  }

  /** The same test that etcd makes: it has a past if it has a write-ahead log. */
  async hasData(): Promise<boolean> {
    const files = await ifExists(readdir(join(this.dataDirectory, 'member', 'wal')));
    return files?.some((file) => file.endsWith('.wal')) ?? false;
  }

  async makeDataDirectory(): Promise<void> {
    await mkdir(this.dataDirectory, { recursive: true, mode: 0o700 });
  }

  /** Moves whatever is in the data directory out of etcd's sight. Of the copies lost before their cutover, the last is kept. */
  async setDataAside({ isLostCopy }: { isLostCopy?: boolean } = {}): Promise<void> {
    if (!(await ifExists(readdir(this.dataDirectory)))?.length) return;
    await mkdir(this.setAsideDirectory, { recursive: true, mode: 0o700 });
    if (isLostCopy) await this.discardSetAside(LOST_COPY);
    const name = isLostCopy ? LOST_COPY : new Date().toISOString();
    await renameDurably(this.dataDirectory, join(this.setAsideDirectory, name));
  }

  /** A directory that an operator has renamed is left out, and so is never deleted. */
  async space(): Promise<Pick<Disk, 'setAside' | 'freeBytes'>> {
    const names = (await ifExists(readdir(this.setAsideDirectory))) ?? [];
    const dated = names.filter((name) => /^\d{4}-[\d-]+T[\d:.]+Z$/.test(name)).sort();
    const { bavail, bsize } = await statfs(this.root);
    return { setAside: names.includes(LOST_COPY) ? [LOST_COPY, ...dated] : dated, freeBytes: bavail * bsize };
  }

  discardSetAside(name: string): Promise<void> {
    return rm(join(this.setAsideDirectory, name), { recursive: true, force: true });
  }

  async staging(): Promise<Pick<Disk, 'hasStaging' | 'staged'>> {
    const files = await ifExists(readdir(this.stagingDirectory));
    const text = files?.includes('data') ? await ifExists(readFile(this.stagedPath, 'utf8')) : undefined;
    return { hasStaging: files !== undefined, staged: text === undefined ? undefined : Staged.parse(JSON.parse(text)) };
  }

  /** Also to change the mark. */
  async markStaged(staged: Staged): Promise<void> {
    await flushTree(this.stagedData);
    await writeWholeFile(this.stagedPath, JSON.stringify(staged));
  }

  /** The token comes before the rename, so the directory is never in place under another generation's. */
  async adoptStaged(token: string): Promise<void> {
    await this.setDataAside();
    await this.amendNote({ dataToken: token });
    await renameDurably(this.stagedData, this.dataDirectory);
  }

  /** The mark goes first, so that half a directory never counts as staged. */
  async discardStaged(): Promise<void> {
    await rm(this.stagedPath, { force: true });
    await rm(this.stagingDirectory, { recursive: true, force: true });
  }
}
