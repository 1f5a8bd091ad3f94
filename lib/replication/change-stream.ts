import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { ClusterConnection, isPassing, isRefusal } from '../etcd/grpc/cluster-connection';
import { EtcdError, isStaleLogin } from '../etcd/grpc/connection';
import type { WatchEvent } from '../etcd/grpc/data-protocol';
import type { Arrivals, WatchResponse } from '../etcd/grpc/watch-messages';
import { CompactedError, read } from '../etcd/kv';
import { leaseTime, type LeaseTime } from '../etcd/leases';
import { TOO_LARGE_TO_SEND, watchMember } from '../etcd/watch';
import { PermanentError } from '../model/errors';
import { ALL_KEYS, type KeyRange } from '../model/replication/key-range';
import { NO_LEASE } from '../model/replication/migration';

/** Past this many, the leases that were seen are forgotten, and so reported again. */
const LEASES_REMEMBERED = 100_000;
const RECONNECT_PAUSE_MS = 50;

/** A deletion has only `key` and `modRevision`. */
export type Change = WatchEvent;

export interface SeenLease {
  readonly id: string;
  /** Absent if the lease had gone by the time that it was looked up. */
  readonly time?: Pick<LeaseTime, 'grantedSeconds'>;
}

/** All that one transaction, range deletion or lease expiry did, in etcd's order. */
export interface Revision {
  readonly revision: number;
  readonly changes: readonly Change[];
  /** The leases that this stream has not shown before. A watch shows no grants. */
  readonly leases: readonly SeenLease[];
}

export interface StreamOptions {
  /** The last revision that the reader has. */
  readonly after: number;
  /** With less than all keys, the revisions that do not touch it are left out. */
  readonly range?: KeyRange;
  /** Ends the stream. */
  readonly signal?: AbortSignal;
}

/**
 * A cluster's whole revisions in order, with no gap and none twice, through the loss of a member or its leader. Each step
 * gives all that have arrived. Throws `CompactedError` if the cluster no longer has the next one.
 */
export async function* changeStream(cluster: ClusterConnection, options: StreamOptions): AsyncGenerator<Revision[]> {
  const seen = new Set<string>();
  const firstSights = (changes: readonly Change[]): Promise<SeenLease[]> => {
    if (seen.size > LEASES_REMEMBERED) seen.clear();
    const ids = changes.map(({ kv }) => kv.lease).filter((id) => id !== NO_LEASE && !seen.has(id) && seen.add(id));
    return Promise.all(ids.map(async (id) => ({ id, time: await leaseTime(cluster, id) })));
  };
  for await (const group of wholeRevisions(cluster, options)) {
    yield await Promise.all(group.map(async (each) => ({ ...each, leases: await firstSights(each.changes) })));
  }
}

/** About what a revision takes in memory. */
export function bytesOf({ changes }: Pick<Revision, 'changes'>): number {
  return changes.reduce((sum, { kv }) => sum + kv.key.length + kv.value.length + 400, 0);
}

interface Gathered {
  readonly revision: number;
  readonly changes: Change[];
}

async function* wholeRevisions(cluster: ClusterConnection, options: StreamOptions): AsyncGenerator<Gathered[]> {
  const { range = ALL_KEYS, signal } = options;
  const isEverything = range.key.equals(ALL_KEYS.key) && range.rangeEnd.equals(ALL_KEYS.rangeEnd);
  let { after } = options;
  let inFragments = false;
  let endedAfter: number | undefined;
  // Its own connection, so that giving up a member cuts off none of the caller's calls.
  const watched = new ClusterConnection(cluster.targets, cluster.options);
  // etcd accepts a watch from the very revision that it was compacted at, but may have dropped that one's deletions.
  const checkHistory = (): Promise<unknown> => read(watched, { key: range.key, revision: after, countOnly: true });
  try {
    if ((await watched.id()) !== (await cluster.id())) {
      throw new PermanentError(`The endpoints of ${cluster.name} are not all of one cluster.`);
    }
    while (!signal?.aborted) {
      await checkHistory();
      const pending: Gathered[] = [];
      try {
        const connection = await watched.attempt((each) => Promise.resolve(each));
        const request = { ...range, startRevision: after + 1, fragment: inFragments };
        for await (const arrivals of watchMember(connection, request, signal)) {
          const whole = gather(pending, arrivals);
          for (const { revision } of whole) {
            if (isEverything ? revision !== after + 1 : revision <= after) {
              await checkHistory();
              throw new PermanentError(`The watch on ${cluster.name} gave revision ${revision} after ${after}.`);
            }
            after = revision;
          }
          if (whole.length > 0) yield whole;
          if (arrivals.ending) {
            const isRepeat = endedAfter === after;
            endedAfter = after;
            throw reasonFor(arrivals.ending, cluster.name, after, isRepeat);
          }
          if (inFragments && whole.length > 0 && !arrivals.isUnfinished) break;
        }
        inFragments = false;
      } catch (error) {
        // Only for the one answer that needs them: etcd takes minutes to cut 200,000 small events into fragments.
        if (!inFragments && isRefusal(error, TOO_LARGE_TO_SEND)) {
          inFragments = true;
          continue;
        }
        if (!isPassing(error) && !(error instanceof EtcdError && error.code === status.UNAUTHENTICATED)) throw error;
        watched.moveOn();
        await sleep(RECONNECT_PAUSE_MS);
      }
    }
  } finally {
    watched.close();
  }
}

/** Adds events to `pending`, and takes out the revisions that are whole. */
function gather(pending: Gathered[], { events, isUnfinished }: Arrivals): Gathered[] {
  for (const change of events) {
    const [revision, last] = [Number(change.kv.modRevision), pending.at(-1)];
    if (last?.revision === revision) last.changes.push(change);
    else pending.push({ revision, changes: [change] });
  }
  return pending.splice(0, isUnfinished ? pending.length - 1 : pending.length);
}

function reasonFor(
  { compactRevision, cancelReason }: WatchResponse,
  name: string,
  after: number,
  isRepeat: boolean,
): Error {
  if (Number(compactRevision) > 0) return new CompactedError(name, after + 1);
  // Before 3.4.22 and 3.5.6 a stale login is called a denied one, so that is believed only of a new login.
  if (isStaleLogin(cancelReason) || (!isRepeat && /permission denied/.test(cancelReason))) {
    return new EtcdError({ code: status.UNAUTHENTICATED, details: cancelReason });
  }
  return new PermanentError(`Cannot watch ${name}: ${cancelReason || 'it cancelled the watch'}`);
}
