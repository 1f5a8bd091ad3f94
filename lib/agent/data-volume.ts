import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Disk } from '../model/observation';
import { Staged } from '../model/record';
import { EMPTY_NOTE, VolumeNote } from '../model/volume-note';
import { ifExists } from '../snapshots/whole-file';
import { flushTree, renameDurably, replaceFile } from './files';

/** The files on a member's mounted volume. */
export class DataVolume {
  readonly dataDirectory: string;
  readonly tlsDirectory: string;
  readonly releasesDirectory: string;
  readonly stagingDirectory: string;
  readonly stagedData: string;
  readonly drillDirectory: string;
  readonly transferKeyPath: string;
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
    this.notePath = join(root, 'note.json');
  }

  async readNote(): Promise<VolumeNote> {
    const text = await ifExists(readFile(this.notePath, 'utf8'));
    return text === undefined ? EMPTY_NOTE : VolumeNote.parse(JSON.parse(text));
  }

  async amendNote(change: Partial<VolumeNote>): Promise<void> {
    await replaceFile(this.notePath, JSON.stringify({ ...(await this.readNote()), ...change }));
  }

  /** The same test that etcd makes: it has a past if it has a write-ahead log. */
  async hasData(): Promise<boolean> {
    const files = await ifExists(readdir(join(this.dataDirectory, 'member', 'wal')));
    return files?.some((file) => file.endsWith('.wal')) ?? false;
  }

  /**
   * Moves whatever is in the data directory out of etcd's sight. Nothing that a client could have written to is ever
   * deleted. Of the copies that were lost before their cutover, only the last is kept.
   */
  async setDataAside({ isLostCopy }: { isLostCopy?: boolean } = {}): Promise<void> {
    if (!(await ifExists(readdir(this.dataDirectory)))?.length) return;
    const aside = join(this.root, 'set-aside');
    await mkdir(aside, { recursive: true, mode: 0o700 });
    const place = join(aside, isLostCopy ? 'lost-copy' : new Date().toISOString());
    if (isLostCopy) await rm(place, { recursive: true, force: true });
    await renameDurably(this.dataDirectory, place);
  }

  async staging(): Promise<Pick<Disk, 'hasStaging' | 'staged'>> {
    const files = await ifExists(readdir(this.stagingDirectory));
    const text = files?.includes('data') ? await ifExists(readFile(this.stagedPath, 'utf8')) : undefined;
    return { hasStaging: files !== undefined, staged: text === undefined ? undefined : Staged.parse(JSON.parse(text)) };
  }

  async markStaged(staged: Staged): Promise<void> {
    await flushTree(this.stagedData);
    await replaceFile(this.stagedPath, JSON.stringify(staged));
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
