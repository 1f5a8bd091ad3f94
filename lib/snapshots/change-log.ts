import { ObjectExistsError } from '../aws/transfer';
import {
  folderOf,
  keyAt,
  LOG_FOLDER,
  LOG_SUFFIXES,
  parseSegment,
  segmentStem,
  type Segment,
  type Span,
} from '../model/history/segments';
import { seal, sealedSuffix, type SnapshotRecipient } from './file-format';
import type { Store } from './store';

export const GAP_FORMAT = 1;

/** The segments beside one location's snapshots. Like those, they are only ever added. */
export class ChangeLog {
  constructor(
    readonly store: Store,
    readonly prefix: string,
  ) {}

  /** Every cluster's, each by its last revision. */
  async all(): Promise<Segment[]> {
    return this.parse(await this.store.keys(this.prefix + LOG_FOLDER));
  }

  /** One cluster's that end at this revision or later. */
  async from(clusterId: string, revision: number): Promise<Segment[]> {
    const { store, prefix } = this;
    return this.parse(await store.keys(folderOf(prefix, clusterId), keyAt(prefix, clusterId, revision)));
  }

  async add(span: Span, content: AsyncIterable<Uint8Array>, recipients: readonly SnapshotRecipient[]): Promise<void> {
    const key = segmentStem(this.prefix, span) + LOG_SUFFIXES.changes + sealedSuffix(recipients);
    await this.store.upload(key, await seal(content, recipients), { ifAbsent: true }).catch((error: unknown) => {
      // One of that name holds these revisions, and is most likely this very write, retried.
      if (!(error instanceof ObjectExistsError)) throw error;
    });
  }

  async addGap(span: Span, reason: string): Promise<void> {
    await this.store.create(segmentStem(this.prefix, span) + LOG_SUFFIXES.gap, { format: GAP_FORMAT, reason });
  }

  private parse(keys: readonly string[]): Segment[] {
    return keys.flatMap((key) => parseSegment(this.prefix, key) ?? []);
  }
}
