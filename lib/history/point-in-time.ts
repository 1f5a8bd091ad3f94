import { PermanentError } from '../model/errors';
import { describeMoment, isLatest, type Moment } from '../model/history/moment';
import { ReplayPlan, snapshotBefore, type History, type StampedRevision } from '../model/history/replay-plan';
import type { Leases, Look, Roster, RosterChange } from '../model/history/roster';
import { chooseRoster, counts, rostersAround, type Placed, type RosterChoice } from '../model/history/roster-choice';
import type { Segment } from '../model/history/segments';
import { stretchTo } from '../model/history/stretch';
import { showPoint } from '../model/history/windows';
import type { SeenLease } from '../replication/change-stream';
import { Catalogue } from '../snapshots/catalogue';
import { ChangeLog } from '../snapshots/change-log';
import type { SnapshotIdentity } from '../snapshots/file-format';
import type { Place } from '../snapshots/location';
import { refuseRivals, snapshotAt, sourceOf, type SnapshotSource } from '../snapshots/source';
import type { Changes, KeyFilter } from './log-file';
import { readAhead, SegmentReader } from './segment-reader';

const NO_ACCESS_RECORD =
  'The log has no record of users and roles at that moment, so they are the last from before it.';

/** What takes a snapshot to a moment. */
export interface Replay {
  readonly clusterId: string;
  /** Each revision once, in order. Absent if the snapshot has them all. */
  readonly changes?: Changes;
  /** Absent if the snapshot's own is the closest that is known. */
  readonly roster?: Roster;
  /** What an operator should know. */
  readonly notes: readonly string[];
}

export interface Whose extends Pick<History, 'currentClusterId' | 'idle' | 'isForReading'> {
  /** Only that stack's cluster counts. */
  readonly owner?: string;
}

/** One moment at a location. Finding its snapshot needs no key. */
export class PointInTime {
  /** If the place is one snapshot, the replay starts from that. */
  static async find(place: Place, moment: Moment, { owner, ...known }: Whose = {}): Promise<PointInTime> {
    const catalogue = new Catalogue(place.store, place.prefix, owner);
    const file = place.key === undefined ? undefined : (await snapshotAt(place)).location;
    const snapshots = await catalogue.list();
    const named = snapshots.find(({ key }) => place.store.url(key) === file);
    if (file ? !named : snapshots.length === 0) {
      const where = file ? `${file} is not one` : `there is none at ${catalogue.location}`;
      throw new PermanentError(`A change log follows only a whole snapshot of cdk-etcd's, and ${where}.`);
    }
    if (!named) refuseRivals(catalogue, snapshots);
    const history = { ...known, snapshots, named };
    return new PointInTime(
      place,
      new ReplayPlan({ ...history, log: await logFor(place, history, moment) }, moment, Date.now()),
    );
  }

  readonly snapshot: SnapshotSource;

  private constructor(
    private readonly place: Place,
    private readonly plan: ReplayPlan,
  ) {
    this.snapshot = sourceOf(place, plan.snapshot.key, plan.snapshot.manifest);
  }

  /** The moment's last revision, and the changes that lead to it. Refuses unless the log shows them. */
  async reach(
    identities: readonly SnapshotIdentity[],
    wanted?: KeyFilter,
  ): Promise<{ revision: number; changes: Changes }> {
    const { plan, place } = this;
    const stamps = await stampsIn(new SegmentReader(place.store, identities, () => false), plan.segmentsToPlaceBy());
    const revision = plan.place(stamps);
    const span = { after: plan.snapshot.manifest.revision, last: revision };
    return {
      revision,
      changes: new SegmentReader(place.store, identities, wanted).revisions(plan.segmentsUpTo(revision), span),
    };
  }

  /** Refuses unless the log shows what the cluster held then. With `needsAccess`, that includes its users and roles. */
  async replay(identities: readonly SnapshotIdentity[], { needsAccess = true } = {}): Promise<Replay> {
    const { plan } = this;
    const { moment } = plan;
    const reader = new SegmentReader(this.place.store, identities);
    const { revision, changes } = await this.reach(identities);
    const { roster, accessDoubt, isAccessLogged, seenLeases } = await this.rosterAt(
      reader,
      { moment, revision },
      needsAccess,
    );
    if (needsAccess && accessDoubt) {
      throw new PermanentError(
        `Cannot restore the access of ${isLatest(moment) ? 'the latest write' : describeMoment(moment)}: ${accessDoubt}. Give another moment, or a snapshot alone.`,
      );
    }
    const segments = plan.segmentsUpTo(revision);
    const { clusterId } = plan.snapshot.manifest;
    const lacksAccess = needsAccess && !isAccessLogged && segments.length > 0;
    return {
      clusterId,
      changes: segments.length > 0 ? withLeaseTimes(changes, seenLeases) : undefined,
      roster,
      notes: [
        ...(isLatest(moment) ? [`The change log ends at ${showPoint(plan.end)}.`] : []),
        ...(lacksAccess ? [NO_ACCESS_RECORD] : []),
      ],
    };
  }

  private async rosterAt(
    reader: SegmentReader,
    placed: Placed,
    needsAccess: boolean,
  ): Promise<RosterChoice & { seenLeases: Leases }> {
    const { plan } = this;
    const { before, rest } = rostersAround(plan.rosters, plan.snapshot.manifest, placed);
    const rosters: RosterChange[][] = before ? [await reader.roster(before)] : [];
    for (const segment of rest) {
      const changes = await reader.roster(segment);
      rosters.push(changes);
      if (!changes.some((change) => counts(change, placed))) break;
    }
    const inHeaders = await looksIn(reader, needsAccess ? plan.segmentsAround(placed.revision) : []);
    const looks = [...plan.looks, ...inHeaders.values()];
    const choice = chooseRoster({ base: plan.snapshot.manifest, rosters, looks }, placed);
    // After a rollback, agents that ship no rosters go on from those that did.
    const holder = plan.segmentsUpTo(placed.revision).at(-1);
    const seenLeases = new Map(rosters.flat().flatMap(({ granted }) => granted));
    return { ...choice, seenLeases, isAccessLogged: choice.isAccessLogged && (!holder || inHeaders.has(holder)) };
  }
}

/** A restore lists all of it, so that a refusal can name every window. */
async function logFor({ store, prefix }: Place, history: Omit<History, 'log'>, moment: Moment): Promise<Segment[]> {
  const log = new ChangeLog(store, prefix);
  if (!history.isForReading) return log.all();
  const base = snapshotBefore(history, moment);
  if (!base) return [];
  const { clusterId, first, last } = stretchTo(moment, base, history.snapshots);
  return log.between(clusterId, first, last);
}

/** A shipper that was late may have found a lease gone whose time a roster has, also one from just after the moment. */
async function* withLeaseTimes(changes: Changes, seen: Leases): Changes {
  const completed = (lease: SeenLease): SeenLease => {
    const grantedSeconds = seen.get(lease.id);
    return lease.time || grantedSeconds === undefined ? lease : { ...lease, time: { grantedSeconds } };
  };
  for await (const batch of changes) yield batch.map((each) => ({ ...each, leases: each.leases.map(completed) }));
}

async function stampsIn(reader: SegmentReader, segments: readonly Segment[]): Promise<StampedRevision[]> {
  const stamps: StampedRevision[] = [];
  for await (const { revisions } of readAhead(segments, (segment) => reader.changes(segment))) {
    for (const { revision, atMs, wasSeenLate, notBeforeMs } of revisions) {
      stamps.push({ revision, atMs, wasSeenLate, notBeforeMs });
    }
  }
  return stamps;
}

/** A damaged one says nothing. It may lie past the moment, and if not, the replay meets it. */
async function looksIn(reader: SegmentReader, segments: readonly Segment[]): Promise<Map<Segment, Look>> {
  const looks = new Map<Segment, Look>();
  await Promise.allSettled(
    segments.map(async (segment) => {
      const { look } = await reader.changes(segment);
      if (look) looks.set(segment, look);
    }),
  );
  return looks;
}
