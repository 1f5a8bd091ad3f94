import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { leaseTime, listLeases, renewLeases, type LeaseTime } from '../../etcd/leases';
import { outlast } from '../../model/replication/handover';
import { inGroups } from '../in-groups';

const LOOK_EVERY_MS = 100;
const LEASES_AT_ONCE = 500;
/** The shortest lease has about two seconds, and must not wait for an election on the source. */
const ANSWER_WITHIN_MS = 750;
/** Holders may reach a source that this member cannot. After this long it is taken to be stopped. */
const SILENCE_MS = 60_000;

type Times = Map<string, LeaseTime | undefined>;

/**
 * After a cutover, keeps each lease alive on the copy for as long as it lives on the source. A fence does not stop
 * renewals, so a holder that stays there goes on believing that it has its lock. Ends when no such lease is left.
 */
export async function mirrorLeases(
  source: ClusterConnection,
  copy: ClusterConnection,
  signal: AbortSignal,
): Promise<void> {
  const [theirIds, ourIds = []] = await Promise.all([listLeases(source), listLeases(copy)]);
  const shared = new Set(theirIds ?? ourIds);
  const dueAtMs = new Map(ourIds.filter((id) => shared.has(id)).map((id) => [id, 0]));
  for (let heardAtMs = performance.now(); dueAtMs.size > 0; signal.throwIfAborted()) {
    const nowMs = performance.now();
    const overdue = [...dueAtMs].filter(([, atMs]) => atMs <= nowMs).sort(([, a], [, b]) => a - b);
    const due = overdue.slice(0, LEASES_AT_ONCE).map(([id]) => id);
    if (due.length === 0) {
      await sleep(LOOK_EVERY_MS);
      continue;
    }
    const asked = timesOf(source, due).catch(() => undefined);
    const [ours, theirs] = await Promise.all([timesOf(copy, due), Promise.race([asked, sleep(ANSWER_WITHIN_MS)])]);
    void asked.then((times) => times && (heardAtMs = performance.now()));
    const renewed = due.filter((id) => {
      // A source that is silent may have just as much time left.
      const verdict = outlast(ours.get(id), (theirs ?? ours).get(id));
      if (verdict) dueAtMs.set(id, nowMs + verdict.lookAgainSeconds * 1000);
      else dueAtMs.delete(id);
      return verdict?.renews;
    });
    await renewLeases(copy, renewed);
    if (!theirs && nowMs - heardAtMs > SILENCE_MS) throw new Error(`${source.name} does not answer`);
  }
}

async function timesOf(cluster: ClusterConnection, ids: readonly string[]): Promise<Times> {
  const times: Times = new Map();
  await inGroups(ids, async (id) => void times.set(id, await leaseTime(cluster, id)));
  return times;
}
