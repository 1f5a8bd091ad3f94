import type { Segment } from '../history/segments';
import { chainOf, endOf, startOf } from '../history/windows';
import { COPY_IS_BEHIND_AFTER_SECONDS } from '../monitoring/metrics';
import type { Manifest, Snapshot } from '../snapshots/manifest';
import type { Tenure } from './handover';

export interface BaseQuestion {
  /** Newest first. */
  readonly snapshots: readonly Snapshot[];
  /** Of the newest one's cluster. */
  readonly log: readonly Segment[];
  /** Nothing later is wanted yet. */
  readonly dueMs: number;
}

/**
 * The snapshot that a standby starts from, and the log to replay on it: the newest that is due, from which the log leads
 * on with no gap. If none is due, as when the primary is younger than the delay, the oldest.
 */
export function baseFor({ snapshots, log, dueMs }: BaseQuestion): { snapshot: Snapshot; chain: Segment[] } | undefined {
  const newest = snapshots[0]?.manifest;
  const leadsOn = (snapshot: Snapshot): boolean =>
    snapshot.manifest.clusterId === newest?.clusterId &&
    endOf(snapshot, chainOf(snapshot, log)).revision >= newest.revision;
  const usable = snapshots.filter(leadsOn);
  const snapshot = usable.find((each) => Date.parse(startOf(each).time) <= dueMs) ?? usable.at(-1);
  return snapshot && { snapshot, chain: dueAmong(chainOf(snapshot, log), dueMs) };
}

/** Whether a standby that started again from this snapshot would have the roster's users and roles. */
export function standsInFor(
  { clusterId, accessVersion = -1, createdAt }: Manifest,
  roster: Segment,
  dueMs: number,
): boolean {
  return (
    clusterId === roster.clusterId && accessVersion >= (roster.accessVersion ?? 0) && Date.parse(createdAt) <= dueMs
  );
}

export function dueAmong(chain: readonly Segment[], dueMs: number): Segment[] {
  const firstEarly = chain.findIndex(({ lastAtMs }) => lastAtMs > dueMs);
  return chain.slice(0, firstEarly < 0 ? undefined : firstEarly);
}

export type ExpectedPrimary = Tenure & {
  /** It has just taken over from this cluster, so any other's backups at the place are older than this one's own data. */
  readonly isSuccessor?: boolean;
};

/** Why the newest snapshot at a place is not of a cluster that `self` can stand by for. */
export function whyNotToFollow(
  { owner, tenure = 0, successor }: Manifest,
  self: string,
  expected?: ExpectedPrimary,
): string | undefined {
  if (owner === undefined) return "they are of no cdk-etcd stack's cluster";
  if (owner === self) return "they are this cluster's own";
  if (expected?.isSuccessor && owner !== expected.owner)
    return 'the newest are not of the cluster that took over. If that stack was created anew, give its backups a new prefix';
  if (owner === expected?.owner && tenure < expected.tenure) return 'the new primary has yet to take a snapshot';
  return successor === undefined
    ? undefined
    : 'their cluster has stepped down: give standbyOf those of the new primary';
}

/** Why backups that can be read will bring nothing more. An idle primary ships no log, but still takes its snapshots. */
export function whyStalled(
  newest: Manifest,
  self: string,
  lastLogged: string | undefined,
  nowMs: number,
): string | undefined {
  // In a switchover this cluster is the successor.
  if (newest.successor === self) return undefined;
  const { createdAt, everySeconds = Infinity } = newest;
  const lastMs = Math.max(Date.parse(createdAt), lastLogged === undefined ? 0 : Date.parse(lastLogged));
  const isOverdue = (nowMs - lastMs) / 1000 > 2 * everySeconds + COPY_IS_BEHIND_AFTER_SECONDS;
  return (
    whyNotToFollow(newest, self) ??
    (isOverdue ? `no backup has come since ${new Date(lastMs).toISOString()}` : undefined)
  );
}
