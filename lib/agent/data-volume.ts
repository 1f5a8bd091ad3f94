import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { EMPTY_NOTE, VolumeNote } from '../model/volume-note';
import { ifExists, renameDurably } from './files';

/** The files on a member's mounted volume. */
export class DataVolume {
  readonly dataDirectory: string;
  readonly tlsDirectory: string;
  readonly releasesDirectory: string;
  private readonly notePath: string;

  constructor(private readonly root: string) {
    this.dataDirectory = join(root, 'data');
    this.tlsDirectory = join(root, 'tls');
    this.releasesDirectory = join(root, 'releases');
    this.notePath = join(root, 'note.json');
  }

  async readNote(): Promise<VolumeNote> {
    const text = await ifExists(readFile(this.notePath, 'utf8'));
    return text === undefined ? EMPTY_NOTE : VolumeNote.parse(JSON.parse(text));
  }

  async amendNote(change: Partial<VolumeNote>): Promise<void> {
    const draft = `${this.notePath}.new`;
    await writeFile(draft, JSON.stringify({ ...(await this.readNote()), ...change }), { flush: true });
    await renameDurably(draft, this.notePath);
  }

  /** The same test that etcd makes: it has a past if it has a write-ahead log. */
  async hasData(): Promise<boolean> {
    const files = await ifExists(readdir(join(this.dataDirectory, 'member', 'wal')));
    return files?.some((file) => file.endsWith('.wal')) ?? false;
  }

  /** Moves whatever is in the data directory out of etcd's sight. Nothing is ever deleted or copied over. */
  async setDataAside(): Promise<void> {
    if (!(await ifExists(readdir(this.dataDirectory)))?.length) return;
    const aside = join(this.root, 'set-aside');
    await mkdir(aside, { recursive: true, mode: 0o700 });
    await renameDurably(this.dataDirectory, join(aside, new Date().toISOString()));
  }
}
