import { PermanentError } from '../model/errors';
import { isWithin, type Moment } from '../model/history/moment';
import type { Segment } from '../model/history/segments';
import { planReplay, type ReplayPlan } from '../model/history/windows';
import { Catalogue } from '../snapshots/catalogue';
import { ChangeLog } from '../snapshots/change-log';
import { unseal, type SnapshotIdentity } from '../snapshots/file-format';
import { cutShort } from '../snapshots/format/errors';
import type { Place } from '../snapshots/location';
import {
  refuseRivals,
  snapshotAt,
  sourceOf,
  UnreadableSnapshotError,
  type SnapshotSource,
} from '../snapshots/source';
import type { Store } from '../snapshots/store';
import { bytesOf } from '../replication/change-stream';
import { decodeLog, type LoggedRevision } from './log-file';

/** Each needs a key unwrapped, which is a call to KMS or a program's run. */
const SEGMENTS_AT_ONCE = 4;
const BATCH_BYTES = 2 * 2 ** 20;

export type Changes = AsyncIterable<readonly LoggedRevision[]>;

/** One moment at a location: a snapshot, and the revisions after it. */
export class PointInTime {
  /** If the place is one snapshot, the replay starts from that. With an `owner`, only that stack's cluster counts. */
  static async find(place: Place, moment: Moment, owner?: string): Promise<PointInTime> {
    const catalogue = new Catalogue(place.store, place.prefix, owner);
    const file = place.key === undefined ? undefined : (await snapshotAt(place)).location;
    const snapshots = await catalogue.list();
    const named = snapshots.find(({ key }) => place.store.url(key) === file);
    if (file ? !named : snapshots.length === 0) {
      const where = file ? `${file} is not one` : `there is none at ${catalogue.location}`;
      throw new PermanentError(`A change log follows only a whole snapshot of cdk-etcd's, and ${where}.`);
    }
    if (!named) refuseRivals(catalogue, snapshots);
    const log = await new ChangeLog(place.store, place.prefix).all();
    return new PointInTime(place, planReplay({ snapshots, log, named }, moment, Date.now()));
  }

  readonly snapshot: SnapshotSource;
  readonly clusterId: string;

  private constructor(
    private readonly place: Place,
    readonly plan: ReplayPlan,
  ) {
    const { key, manifest } = plan.snapshot;
    this.snapshot = sourceOf(place, key, manifest);
    this.clusterId = manifest.clusterId;
  }

  /** Each revision once, in order. */
  async *changes(identities: readonly SnapshotIdentity[]): Changes {
    const { segments, moment, snapshot } = this.plan;
    const read = (segment: Segment): Promise<LoggedRevision[]> => {
      const reading = readSegment(this.place.store, segment, identities);
      // Its failure is met when its turn comes.
      reading.catch(() => undefined);
      return reading;
    };
    const waiting = [...segments];
    const reading = waiting.splice(0, SEGMENTS_AT_ONCE).map(read);
    let reached = snapshot.manifest.revision;
    const upTo = snapshot.manifest.upTo?.revision ?? reached;
    for (let next; (next = reading.shift()); reading.push(...waiting.splice(0, 1).map(read))) {
      const fresh = (await next).filter(({ revision }) => revision > reached);
      const beyond = fresh.findIndex(({ revision, atMs }) => revision > upTo && !isWithin(moment, revision, atMs));
      const first = fresh[beyond];
      if (first?.wasSeenLate && 'at' in moment) throw timeUnknown(moment.at, first);
      yield beyond < 0 ? fresh : fresh.slice(0, beyond);
      if (beyond >= 0) return;
      reached = fresh.at(-1)?.revision ?? reached;
    }
  }
}

function timeUnknown(time: string, { revision, atMs }: LoggedRevision): PermanentError {
  const by = new Date(atMs).toISOString();
  return new PermanentError(
    `Cannot restore to ${time}: no agent saw when revision ${revision} was written, only that it was by ${by}. Give a revision instead, such as ${revision - 1}, or a later time.`,
  );
}

async function readSegment(
  store: Store,
  { key, clusterId, first, last }: Segment,
  identities: readonly SnapshotIdentity[],
): Promise<LoggedRevision[]> {
  const revisions: LoggedRevision[] = [];
  for await (const batch of readLogFile(store, key, clusterId, identities))
    for (const each of batch) revisions.push(each);
  if (revisions.length === last - first + 1 && revisions.every(({ revision }, index) => revision === first + index)) {
    return revisions;
  }
  throw new UnreadableSnapshotError(
    { location: store.url(key) },
    cutShort(`it lacks some of revisions ${first} to ${last}`),
  );
}

/** The revisions of one file, which may be too many to hold at once. */
export async function* readLogFile(
  store: Store,
  key: string,
  clusterId: string,
  identities: readonly SnapshotIdentity[],
): Changes {
  let batch: LoggedRevision[] = [];
  let bytes = 0;
  try {
    for await (const revision of decodeLog(clusterId, unseal(await store.download(key), identities))) {
      batch.push(revision);
      bytes += bytesOf(revision);
      if (bytes < BATCH_BYTES) continue;
      yield batch;
      [batch, bytes] = [[], 0];
    }
  } catch (error) {
    throw new UnreadableSnapshotError({ location: store.url(key) }, error);
  }
  yield batch;
}
