import { PermanentError } from '../../model/errors';
import { isLatest, LATEST, type Moment } from '../../model/history/moment';
import type { Snapshot } from '../../model/snapshots/manifest';
import { Catalogue } from '../../snapshots/catalogue';
import type { SnapshotIdentity } from '../../snapshots/file-format';
import type { Place } from '../../snapshots/location';
import { refuseRivals, snapshotAt, sourceOf, type SnapshotSource, type Through } from '../../snapshots/source';
import type { KeyFilter } from '../log-file';
import { PointInTime, type Whose } from '../point-in-time';
import { KeySpace, type Way } from './key-space';
import { OpenSnapshot } from './open-snapshot';

export interface PastOptions {
  readonly owner?: string;
  readonly identities: readonly SnapshotIdentity[];
  /** Sees each snapshot being read. */
  readonly watch?: (source: SnapshotSource) => Through;
  /** For a cluster that may still be running: makes the attempt with what is known of it, and again while that may help. */
  readonly patiently?: <T>(moment: Moment, attempt: (known: Whose) => Promise<T>) => Promise<T>;
}

/** Where a moment is to be had. */
export interface Route {
  readonly source: SnapshotSource;
  /** Absent if the snapshot alone must have it. */
  readonly point?: PointInTime;
  /** Absent for the snapshot's last. */
  readonly revision?: number;
  readonly changes?: Way['changes'];
  /** Why the log does not lead there, if the snapshot is only a second chance. */
  readonly refusal?: Error;
}

/** The history at a location or in one snapshot file, read with no etcd. It gives the moment that is asked for, or refuses. */
export class Past {
  private readonly opened = new Map<string, OpenSnapshot>();
  private listed?: Promise<Snapshot[]>;

  constructor(
    readonly place: Place,
    readonly options: PastOptions,
  ) {}

  /** Our own at the location, newest first. None for a file. */
  async snapshots(): Promise<Snapshot[]> {
    const { store, prefix, key } = this.place;
    if (key !== undefined) return [];
    const catalogue = new Catalogue(store, prefix, this.options.owner);
    const snapshots = await (this.listed ??= catalogue.list());
    refuseRivals(catalogue, snapshots);
    return snapshots;
  }

  /** The file, or the newest at the location. */
  newest(): Promise<SnapshotSource> {
    return snapshotAt(this.place, this.options.owner);
  }

  /** With no moment, a file stands for itself and a location for its latest write. */
  async keysAt(moment: Moment | undefined, wanted: KeyFilter): Promise<KeySpace> {
    return KeySpace.at(await this.wayTo(moment, wanted), wanted);
  }

  async wayTo(moment: Moment | undefined, wanted?: KeyFilter): Promise<Way> {
    const route = await this.routeTo(moment, wanted);
    const snapshot = await this.open(route.source);
    return { snapshot, revision: revisionOn(route, snapshot), changes: route.changes };
  }

  async routeTo(asked: Moment | undefined, wanted?: KeyFilter): Promise<Route> {
    const moment = asked ?? { at: LATEST };
    const revision = 'revision' in moment ? moment.revision : undefined;
    const snapshots = await this.snapshots();
    if (snapshots.length === 0) {
      const source = await this.newest();
      const { manifest, location } = source;
      const isInside =
        !asked ||
        (revision === undefined ? !manifest && isLatest(moment) : revision <= (manifest?.revision ?? Infinity));
      if (isInside) return { source, revision };
      if (!manifest) throw timeless(location);
    }
    try {
      return await this.routeByLog(moment, wanted);
    } catch (error) {
      const holder =
        error instanceof PermanentError && revision !== undefined ? firstAfter(snapshots, revision) : undefined;
      if (!holder) throw error;
      return { source: sourceOf(this.place, holder.key, holder.manifest), revision, refusal: error as Error };
    }
  }

  async open(source: SnapshotSource): Promise<OpenSnapshot> {
    const { identities, watch } = this.options;
    const snapshot =
      this.opened.get(source.location) ??
      (await OpenSnapshot.open(source, identities, watch?.(source) ?? ((chunks) => chunks)));
    this.opened.set(source.location, snapshot);
    return snapshot;
  }

  close(): void {
    for (const { spool } of this.opened.values()) spool.close();
    this.opened.clear();
  }

  private routeByLog(moment: Moment, wanted?: KeyFilter): Promise<Route> {
    const { owner, identities, patiently } = this.options;
    const attempt = async (known: Whose): Promise<Route> => {
      const point = await PointInTime.find(this.place, moment, { ...known, owner, isForReading: true });
      return { source: point.snapshot, point, ...(await point.reach(identities, wanted)) };
    };
    return patiently ? patiently(moment, attempt) : attempt({});
  }
}

export function timeless(location: string): Error {
  return new PermanentError(`${location} has no change log, and etcd keeps no times. So it has only revisions.`);
}

/** A snapshot has every revision since etcd last compacted, whatever the log lacks. */
function firstAfter(snapshots: readonly Snapshot[], revision: number): Snapshot | undefined {
  const later = snapshots.filter(({ manifest }) => manifest.revision >= revision);
  return later.findLast(({ series }) => series === later[0]?.series);
}

/** The revision that a route leads to. Throws if its snapshot was to hold that, and does not. */
export function revisionOn(
  { source, point, revision, refusal }: Route,
  held: Pick<OpenSnapshot, 'revision' | 'compacted'>,
): number {
  if (revision === undefined) return held.revision;
  if (point) return Math.max(revision, held.revision);
  if (revision >= held.compacted && revision <= held.revision) return revision;
  const reach = `${source.location} holds revisions ${Math.max(1, held.compacted)} to ${held.revision}`;
  throw refusal ?? new PermanentError(`Cannot read revision ${revision}: ${reach}.`);
}
