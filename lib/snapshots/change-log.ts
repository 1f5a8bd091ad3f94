import { ObjectExistsError } from '../aws/transfer';
import {
  folderOf,
  keyAt,
  LOG_FOLDER,
  parseSegment,
  segmentName,
  type Segment,
  type Span,
} from '../model/history/segments';
import type { Manifest } from '../model/snapshots/manifest';
import { seal, sealedSuffix, type SnapshotRecipient } from './file-format';
import type { Store } from './store';

const MARK_FORMAT = 1;

/** The segments beside one location's snapshots. Like those, they are only ever added. */
export class ChangeLog {
  constructor(
    readonly store: Store,
    readonly prefix: string,
  ) {}

  /** Every cluster's, each by its last revision. */
  async all(): Promise<Segment[]> {
    const pages: Segment[][] = [];
    // Parsing a long log at one go would hold up the event loop.
    for await (const keys of this.store.pagesOfKeys(this.prefix + LOG_FOLDER)) pages.push(this.parse(keys));
    return pages.flat();
  }

  /** One cluster's that end at this revision or later. */
  from(clusterId: string, revision: number): Promise<Segment[]> {
    return this.between(clusterId, revision, Infinity);
  }

  /** The same, as far as the first changes that end after `last`. It may give more. */
  async between(clusterId: string, first: number, last: number): Promise<Segment[]> {
    const segments: Segment[] = [];
    for await (const page of this.pagesFrom(clusterId, first)) {
      for (const segment of page) segments.push(segment);
      if (page.some((segment) => segment.kind === 'changes' && segment.last > last)) break;
    }
    return segments;
  }

  /** What `from` gives, a page at a time. */
  async *pagesFrom(clusterId: string, revision: number): AsyncGenerator<Segment[]> {
    const { store, prefix } = this;
    for await (const keys of store.pagesOfKeys(folderOf(prefix, clusterId), keyAt(prefix, clusterId, revision))) {
      yield this.parse(keys);
    }
  }

  async add(
    segment: Omit<Segment, 'key'>,
    content: AsyncIterable<Uint8Array>,
    recipients: readonly SnapshotRecipient[],
  ): Promise<void> {
    const key = segmentName(this.prefix, segment) + sealedSuffix(recipients);
    await this.store.upload(key, await seal(content, recipients), { ifAbsent: true }).catch((error: unknown) => {
      // One of that name holds the same, and is most likely this very write, retried.
      if (!(error instanceof ObjectExistsError)) throw error;
    });
  }

  async addGap(span: Span, reason: string): Promise<void> {
    await this.store.create(segmentName(this.prefix, { ...span, kind: 'gap' }), { format: MARK_FORMAT, reason });
  }

  /** It is named after that cluster's newest snapshot, so it is written once and kept as long as the log is. */
  async markReplaced({ clusterId, revision, createdAt }: Manifest, byClusterId: string): Promise<void> {
    const atMs = Date.parse(createdAt);
    const span = { clusterId, first: revision, last: revision, firstAtMs: atMs, lastAtMs: atMs };
    const key = segmentName(this.prefix, { ...span, kind: 'replaced' });
    await this.store.create(key, { format: MARK_FORMAT, byClusterId });
  }

  private parse(keys: readonly string[]): Segment[] {
    return keys.flatMap((key) => parseSegment(this.prefix, key) ?? []);
  }
}
