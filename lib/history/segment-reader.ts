import type { Look, RosterChange } from '../model/history/roster';
import type { Segment } from '../model/history/segments';
import type { SnapshotIdentity } from '../snapshots/file-format';
import { BadFileError, cutShort, WrongKeyError } from '../snapshots/format/errors';
import type { Store } from '../snapshots/store';
import { unreadable } from './json-lines';
import { readLogFile, type Changes, type KeyFilter, type LoggedRevision } from './log-file';
import { readRoster } from './roster-file';

/** Each needs a key unwrapped, which is a call to KMS or a program's run. */
const SEGMENTS_AT_ONCE = 4;

/** Opens one location's segments, and refuses any that does not hold what its name says. */
export class SegmentReader {
  constructor(
    private readonly store: Store,
    private readonly identities: readonly SnapshotIdentity[],
    private readonly wanted?: KeyFilter,
  ) {}

  async changes(segment: Segment): Promise<{ revisions: LoggedRevision[]; look?: Look }> {
    const { first, last } = segment;
    const file = { ...segment, store: this.store, identities: this.identities };
    const revisions: LoggedRevision[] = [];
    let look: Look | undefined;
    for await (const batch of readLogFile(file, (header) => (look = header.look), this.wanted)) {
      for (const each of batch) revisions.push(each);
    }
    if (revisions.length === last - first + 1 && revisions.every(({ revision }, index) => revision === first + index)) {
      return { revisions, look };
    }
    throw unreadable(file, cutShort(`it lacks some of revisions ${first} to ${last}`));
  }

  /** Each revision of a chain once, in order. */
  async *revisions(chain: readonly Segment[], { after, last }: { after: number; last: number }): Changes {
    let reached = after;
    for await (const { revisions } of readAhead(chain, (segment) => this.changes(segment))) {
      const fresh = revisions.filter(({ revision }) => revision > reached && revision <= last);
      reached = fresh.at(-1)?.revision ?? reached;
      yield fresh;
    }
  }

  roster(segment: Segment): Promise<RosterChange[]> {
    return readRoster({ ...segment, store: this.store, identities: this.identities });
  }
}

/** What `read` makes of each segment, in order, with a few under way. */
export async function* readAhead<T>(
  segments: readonly Segment[],
  read: (segment: Segment) => Promise<T>,
): AsyncGenerator<T> {
  const reading: Promise<T>[] = [];
  for (const segment of segments) {
    const result = read(segment);
    // Its failure is met when its turn comes.
    result.catch(() => undefined);
    if (reading.push(result) > SEGMENTS_AT_ONCE) yield await (reading.shift() as Promise<T>);
  }
  yield* reading;
}

/** No later try would read it. */
export function isUnreadable(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof BadFileError || (cause instanceof WrongKeyError && cause.failures.length === 0);
}
