import type { KeyValue, WatchEvent } from '../../etcd/grpc/data-protocol';
import type { Hole, Segment } from '../../model/history/segments';
import { mayBeIn, readingFor, stretchesIn, type Period } from '../../model/history/stretch';
import { ChangeLog } from '../../snapshots/change-log';
import type { KeyFilter, LoggedRevision } from '../log-file';
import { readAhead, SegmentReader } from '../segment-reader';
import { timeless, type Past } from './past';

const BATCH_CHANGES = 100;

/** One revision, or a part of one. Only the log knows its time. */
export interface Happening {
  /** Each restore begins another. */
  readonly clusterId?: string;
  readonly revision: number;
  readonly atMs?: number;
  readonly wasSeenLate?: boolean;
  readonly changes: readonly WatchEvent[];
}

export interface Timeline {
  /** In order. Revisions that touch none of the keys are among them. */
  readonly batches: AsyncIterable<readonly Happening[]>;
  /** What was written in the period, or may have been, and cannot be read. */
  readonly missing: readonly Hole[];
}

/** The writes of a period, from the log. Where there is none, those that the newest snapshot has not had compacted. */
export async function timelineOf(past: Past, period: Period, wanted: KeyFilter): Promise<Timeline> {
  const { store, prefix } = past.place;
  const snapshots = await past.snapshots();
  const log = new ChangeLog(store, prefix);
  const parts = await Promise.all(
    stretchesIn(period, snapshots).map(async ({ clusterId, first, last }) => {
      const own = snapshots.filter(
        ({ manifest }) => manifest.clusterId === clusterId && manifest.revision >= first && manifest.revision <= last,
      );
      return { clusterId, ...readingFor(period, await log.between(clusterId, first, last), own, Date.now()) };
    }),
  );
  const hasPeriod = period.sinceMs !== undefined || period.untilMs !== undefined;
  if (snapshots.length === 0 && hasPeriod) throw timeless((await past.newest()).location);
  if (!hasPeriod && parts.every(({ segments }) => segments.length === 0))
    return { batches: retained(past, wanted), missing: [] };

  const reader = new SegmentReader(store, past.options.identities, wanted);
  async function* batches(): AsyncGenerator<Happening[]> {
    for (const { clusterId, segments, last } of parts) {
      const isPastIt = (each: LoggedRevision): boolean =>
        each.revision > last && !mayBeIn({ untilMs: period.untilMs }, each);
      for await (const batch of merged(reader, segments)) {
        const end = batch.findIndex(isPastIt);
        yield (end < 0 ? batch : batch.slice(0, end))
          .filter((each) => mayBeIn(period, each))
          .map((each) => ({ ...each, clusterId }));
        if (end >= 0) break;
      }
    }
  }
  return { batches: batches(), missing: parts.flatMap(({ missing }) => missing) };
}

/** Each revision once, with the earliest time that any member gave it. Takes the segments by their first revision. */
async function* merged(reader: SegmentReader, segments: readonly Segment[]): AsyncGenerator<LoggedRevision[]> {
  const held = new Map<number, LoggedRevision>();
  let next = 0;
  for await (const { revisions } of readAhead(segments, (segment) => reader.changes(segment))) {
    for (const each of revisions) {
      if (each.atMs < (held.get(each.revision)?.atMs ?? Infinity)) held.set(each.revision, each);
    }
    const unreadFrom = segments[++next]?.first ?? Infinity;
    const settled = [...held.values()].filter(({ revision }) => revision < unreadFrom);
    for (const { revision } of settled) held.delete(revision);
    yield settled;
  }
}

async function* retained(past: Past, wanted: KeyFilter): AsyncGenerator<Happening[]> {
  const snapshot = await past.open(await past.newest());
  let batch: Happening[] = [];
  for (const { revision, isDelete, kv } of snapshot.changes()) {
    if (revision <= snapshot.compacted) continue;
    const kept = (): KeyValue => ({ ...kv, key: Buffer.from(kv.key), value: Buffer.from(kv.value) });
    const changes = wanted(kv.key) ? [{ isDelete, kv: { ...kept(), modRevision: String(revision) } }] : [];
    if (batch.push({ clusterId: snapshot.source.manifest?.clusterId, revision, changes }) < BATCH_CHANGES) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}
