import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/errors';
import {
  divergenceIn,
  verdictAfter,
  type Divergence,
  type Finding,
  type KeyspaceHash,
  type Reading,
} from '../model/upkeep/divergence';
import type { EtcdClient } from './client';

/** Time for a compaction to end. While one runs, etcd's hash of a database with no live key is not steady. */
const PAUSE_MS = 1_000;

type Voter = Pick<EtcdClient, 'quorumRead' | 'hash'>;

/** Compares the data of all voters, given by their ids. Undefined if it is the same. It throws if it cannot tell. */
export async function compareMembers(
  voters: ReadonlyMap<string, Voter>,
  pause: (ms: number) => Promise<void> = sleep,
): Promise<Divergence | undefined> {
  for (const looks: Finding[] = []; ; await pause(PAUSE_MS)) {
    looks.push(divergenceIn(await read(voters)));
    const verdict = verdictAfter(looks);
    if (verdict === 'unknown') throw new Error('writes and compactions kept the hashes from being compared');
    if (verdict) return verdict === 'none' ? undefined : verdict;
  }
}

/**
 * etcd caches the hash of each compacted revision, under the compaction before it, and a restart empties the cache. So
 * sound members answer differently for the revision at which an idle cluster stands. 0, for the latest, avoids the cache.
 */
export async function hashUpTo(client: Voter, revision: number, standsAt: number): Promise<KeyspaceHash> {
  const latest = standsAt === revision ? await client.hash(0) : undefined;
  return latest?.revision === revision ? latest : client.hash(revision);
}

async function read(voters: ReadonlyMap<string, Voter>): Promise<Reading[]> {
  const readAll = (): Promise<number[]> => Promise.all([...voters.values()].map((client) => client.quorumRead()));
  const [first, second] = [await readAll(), await readAll()];
  const readings = [...voters].map(async ([memberId, client], index): Promise<Reading> => {
    const revisions = [first[index] ?? 0, second[index] ?? 0] as const;
    const keyspace = await hashUpTo(client, Math.min(...second), revisions[1]).catch((error: unknown) => {
      if (!messageOf(error).includes('has been compacted')) throw error;
      return undefined;
    });
    return { memberId, revisions, keyspace };
  });
  return Promise.all(readings);
}
