import { BoltFile } from '../../etcd/database/bolt-reader';
import { changesIn, compactedIn, revisionIn, type StoredChange } from '../../etcd/database/revisions';
import { Spool } from '../../os/spool';
import type { SnapshotIdentity } from '../../snapshots/file-format';
import { spoolSnapshot, UnreadableSnapshotError, type SnapshotSource, type Through } from '../../snapshots/source';

/** A snapshot that has been checked and unpacked, to be read with no etcd. */
export class OpenSnapshot {
  static async open(
    source: SnapshotSource,
    identities: readonly SnapshotIdentity[],
    through: Through,
  ): Promise<OpenSnapshot> {
    const spool = new Spool();
    try {
      const { bytes } = await spoolSnapshot(source, identities, spool, through);
      return new OpenSnapshot(source, spool, bytes);
    } catch (error) {
      spool.close();
      throw error;
    }
  }

  /** Every revision from `compacted` to this can be read. */
  readonly revision: number;
  readonly compacted: number;
  private readonly file: BoltFile;

  private constructor(
    readonly source: SnapshotSource,
    readonly spool: Spool,
    readonly bytes: number,
  ) {
    try {
      this.file = new BoltFile(spool.descriptor);
      this.revision = revisionIn(this.file);
      this.compacted = compactedIn(this.file);
    } catch (error) {
      throw new UnreadableSnapshotError(source, error);
    }
  }

  /** In order, each only until the next. Those up to `compacted` are only what was left standing then. */
  *changes(): Generator<StoredChange> {
    try {
      yield* changesIn(this.file);
    } catch (error) {
      throw new UnreadableSnapshotError(this.source, error);
    }
  }
}
