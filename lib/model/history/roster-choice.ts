import type { Manifest } from '../snapshots/manifest';
import { isLatest, PRECISION_MS, timeOf, type Moment } from './moment';
import { leasesAfter, type Look, type Roster, type RosterChange } from './roster';
import type { Segment } from './segments';

/** A moment, and the last revision that it has. */
export interface Placed {
  readonly moment: Moment;
  readonly revision: number;
}

/** A snapshot reads the access at some point between its beginning and `by`. */
export interface Sighting extends Look {
  readonly by?: Pick<Look, 'atMs' | 'revision'>;
}

export interface RosterEvidence {
  /** Of the snapshot that the replay starts from. */
  readonly base: Manifest;
  /** The changes of each roster that was read. */
  readonly rosters: readonly (readonly RosterChange[])[];
  /** What else is known of the access: from snapshots, changes, and the names of rosters. */
  readonly looks: readonly Sighting[];
}

export interface RosterChoice {
  /** Absent if the snapshot's own is the closest. */
  readonly roster?: Roster;
  /** Set if the access may not be the moment's: why. */
  readonly accessDoubt?: string;
  /** False for a log that has no rosters. */
  readonly isAccessLogged: boolean;
}

function isBefore({ atMs, revision }: Pick<Look, 'atMs' | 'revision'>, placed: Placed): boolean {
  const timeMs = timeOf(placed.moment);
  if (timeMs !== undefined) return atMs <= timeMs;
  return isLatest(placed.moment) || revision < placed.revision;
}

/** A change that may have come before a restored write counts, or a secret could come back without its protection. */
export function counts(change: RosterChange, placed: Placed): boolean {
  const { previous, atMs } = change;
  const isPrecise = previous && atMs - previous.atMs <= PRECISION_MS;
  return isBefore(change, placed) || Boolean(isPrecise && previous.revision < placed.revision);
}

function inOrder(a: Look, b: Look): number {
  return a.accessVersion - b.accessVersion || a.revision - b.revision || a.atMs - b.atMs;
}

export function lookOf({ lastAtMs, last, accessVersion = 0 }: Segment): Look {
  return { atMs: lastAtMs, revision: last, accessVersion };
}

function isNewsTo(base: Manifest, { atMs, accessVersion }: Look): boolean {
  return atMs >= Date.parse(base.createdAt) || accessVersion > (base.accessVersion ?? Infinity);
}

/**
 * The last roster that ended between the snapshot and the moment, and the rest in order, to be read until one has nothing
 * that counts. An earlier one may be under a key that is gone.
 */
export function rostersAround(
  rosters: readonly Segment[],
  base: Manifest,
  placed: Placed,
): { before?: Segment; rest: Segment[] } {
  const isEarlier = (roster: Segment): boolean => isBefore(lookOf(roster), placed);
  return {
    before: lastRoster(rosters.filter((roster) => isEarlier(roster) && isNewsTo(base, lookOf(roster)))),
    rest: rosters.filter((roster) => !isEarlier(roster)).sort((a, b) => a.first - b.first || a.firstAtMs - b.firstAtMs),
  };
}

export function lastRoster(rosters: readonly Segment[]): Segment | undefined {
  return rosters.toSorted((a, b) => inOrder(lookOf(a), lookOf(b))).at(-1);
}

export function chooseRoster({ base, rosters, looks }: RosterEvidence, placed: Placed): RosterChoice {
  const earlier = looks.filter((look) => isBefore(look.by ?? look, placed));
  const belongs = (change: RosterChange): boolean =>
    counts(change, placed) || earlier.some((look) => sawFirst(look, change));
  const [chosen] = rosters
    .map((changes) => changes.slice(0, changes.findLastIndex(belongs) + 1))
    .flatMap((changes) => changes.slice(-1).map((last) => ({ changes, last })))
    .filter(({ last }) => isNewsTo(base, last))
    .sort((a, b) => inOrder(b.last, a.last));
  const roster = chosen && { access: chosen.last.access, leases: leasesAfter(chosen.changes) };
  const version = chosen?.last.accessVersion ?? base.accessVersion;
  if (version === undefined) return { isAccessLogged: false };
  const all = [...looks, ...rosters.flat().flatMap((change) => [change, change.previous ?? []].flat())];
  return { roster, isAccessLogged: true, accessDoubt: doubtAbout(version, all, placed) };
}

/** Whether something else had seen this very change of access, just before the look that recorded it. */
function sawFirst(look: Look, { previous, accessVersion, atMs }: RosterChange): boolean {
  const isNews = previous !== undefined && previous.accessVersion < accessVersion;
  return isNews && look.accessVersion === accessVersion && atMs - look.atMs <= PRECISION_MS;
}

function doubtAbout(version: number, looks: readonly Sighting[], placed: Placed): string | undefined {
  const [later] = looks
    .filter(({ accessVersion }) => accessVersion > version)
    .map((look) => look.by ?? look)
    .sort((a, b) => a.atMs - b.atMs);
  if (!later) return undefined;
  const by = new Date(later.atMs).toISOString();
  if (isBefore(later, placed)) return `users or roles had changed by ${by}, and the log has lost how`;
  const timeMs = timeOf(placed.moment);
  const showsItHeld = ({ atMs, revision, accessVersion }: Look): boolean =>
    accessVersion <= version && (timeMs === undefined ? revision >= placed.revision : atMs >= timeMs - PRECISION_MS);
  return looks.some(showsItHeld) ? undefined : `no agent saw when users or roles changed, only that it was by ${by}`;
}
