import { PermanentError } from '../errors';
import type { Snapshot } from '../snapshots/manifest';
import { describeMoment, isWithin, LATEST, type Moment } from './moment';
import { chainAfter, type Segment } from './segments';

export interface Point {
  readonly revision: number;
  readonly time: string;
}

/** Every revision from the one to the other can be restored. */
export interface Window {
  readonly from: Point;
  readonly to: Point;
}

/** A snapshot, and the segments that lead from it to a moment. */
export interface ReplayPlan {
  readonly snapshot: Snapshot;
  readonly segments: readonly Segment[];
  readonly moment: Moment;
  /** Set if nothing later than the moment is known. Writes that were never shipped may then have come before it. */
  readonly logEnd?: Point;
}

/** The log does not reach the moment, or not yet. */
export class BeyondLogError extends PermanentError {}

function ownLog({ manifest }: Snapshot, log: readonly Segment[]): Segment[] {
  return log.filter(({ clusterId, last }) => clusterId === manifest.clusterId && last > manifest.revision);
}

/** The furthest that a snapshot's data can have come. */
function startOf({ manifest }: Snapshot): Point {
  return manifest.upTo ?? { revision: manifest.revision, time: manifest.createdAt };
}

function endOf(snapshot: Snapshot, chain: readonly Segment[]): Point {
  const [start, last] = [startOf(snapshot), chain.at(-1)];
  return last && last.last > start.revision
    ? { revision: last.last, time: new Date(last.lastAtMs).toISOString() }
    : start;
}

/** What can be restored by way of one snapshot. Undefined if that is only the snapshot itself. */
export function windowOf(snapshot: Snapshot, log: readonly Segment[]): Window | undefined {
  const from = snapshot.manifest.upTo;
  const to = endOf(snapshot, chainAfter(snapshot.manifest.revision, ownLog(snapshot, log)));
  return from && to.revision > from.revision ? { from, to } : undefined;
}

/** Joins the windows that one unbroken log runs through. Takes and gives them newest first. */
export function joinWindows(windows: readonly Window[]): Window[] {
  return [...new Map(windows.map((window) => [JSON.stringify(window.to), window])).values()];
}

/** What a location holds. */
export interface History {
  /** The whole ones, newest first. */
  readonly snapshots: readonly Snapshot[];
  readonly log: readonly Segment[];
  /** Set if the replay must start from this one. */
  readonly named?: Snapshot;
}

/** Throws rather than give another moment than the one that is asked for. */
export function planReplay({ snapshots, log, named }: History, moment: Moment, nowMs: number): ReplayPlan {
  const bases = named ? [named] : snapshots;
  const isLatest = 'at' in moment && moment.at === LATEST;
  const refuse = (reason: string, Refusal = PermanentError): Error => {
    const windows = joinWindows(bases.flatMap((each) => windowOf(each, log) ?? []));
    const choices = windows.slice(0, 5).map(({ from, to }) => `${show(from)} to ${show(to)}`);
    const instead = choices.length > 0 ? `The log covers ${choices.join(', and ')}.` : 'No log follows any snapshot.';
    return new Refusal(
      `Cannot restore to ${isLatest ? 'the latest write' : describeMoment(moment)}: ${reason}. ${instead}`,
    );
  };
  if ('at' in moment && Date.parse(moment.at) > nowMs) throw refuse('that is in the future');
  const snapshot = bases.find(
    ({ manifest: { upTo } }) => isLatest || (upTo && isWithin(moment, upTo.revision, Date.parse(upTo.time))),
  );
  if (!snapshot) throw refuse('there is no snapshot from before it');

  const { revision, clusterId } = snapshot.manifest;
  const own = ownLog(snapshot, log);
  const chain = chainAfter(revision, own);
  const end = endOf(snapshot, chain);
  // With the one that passes the moment, whose first revision tells whether its time can be trusted.
  const passing = chain.findIndex(
    ({ last, lastAtMs }) => last >= startOf(snapshot).revision && !isWithin(moment, last + 1, lastAtMs),
  );
  const plan = { snapshot, moment, segments: passing < 0 ? chain : chain.slice(0, passing + 1) };
  if ('revision' in moment) {
    if (moment.revision === revision) return { ...plan, segments: [] };
    if (passing >= 0) return plan;
    throw refuse(`the log does not go on from ${show(end)}`, BeyondLogError);
  }
  if (passing >= 0) return plan;
  const isPassed =
    own.some(({ last }) => last > end.revision) ||
    snapshots.some(({ manifest }) => manifest.clusterId === clusterId && manifest.revision > end.revision);
  if (isPassed) throw refuse(`the log has a gap after ${show(end)}`, BeyondLogError);
  if (!isLatest && !lastedUntil(moment.at, plan, snapshots)) throw refuse('what the cluster held then has been pruned');
  return { ...plan, logEnd: end };
}

/** Whether the end of a history that a restore has replaced is known to be how the cluster stood at a time. */
function lastedUntil(time: string, { snapshot, segments }: ReplayPlan, snapshots: readonly Snapshot[]): boolean {
  const { owner, generation } = snapshot.manifest;
  const later = snapshots
    .map(({ manifest }) => manifest)
    .filter((each) => each.owner === owner && each.generation > generation);
  if (later.length === 0) return true;
  const next = later.find((each) => each.generation === generation + 1);
  // Pruning keeps the last snapshot before the latest restore alone. Of an earlier history, only a log shows the end.
  const isItsEnd = segments.length > 0 || later.every((each) => each.generation === generation + 1);
  return isItsEnd && Date.parse(time) < Date.parse(next?.seriesSince ?? '');
}

/** What an operator should know of a plan that ends where the log does. */
export function caveatOf({ logEnd, moment }: ReplayPlan): string | undefined {
  return logEnd && `The change log has nothing between ${show(logEnd)} and ${describeMoment(moment)}.`;
}

function show({ revision, time }: Point): string {
  return `revision ${revision} (${time})`;
}
