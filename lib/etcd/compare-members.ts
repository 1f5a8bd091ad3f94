import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../model/errors';
import { divergenceIn, type Divergence, type KeyspaceHash, type Reading } from '../model/upkeep/divergence';
import type { EtcdClient } from './client';

const LOOKS = { toBelieve: 3, atMost: 8 };
/** Time for a compaction to end. While one runs, etcd's hash of a database with no live key is not steady. */
const PAUSE_MS = 1_000;

/** Compares the data of all voters, given by their ids. Undefined if it is the same. It throws if it cannot tell. */
export async function compareMembers(voters: ReadonlyMap<string, EtcdClient>): Promise<Divergence | undefined> {
  const findings: Divergence[] = [];
  for (let look = 0; look < LOOKS.atMost; look++) {
    if (look > 0) await sleep(PAUSE_MS);
    const finding = divergenceIn(await read(voters));
    if (finding === 'none') return undefined;
    if (finding === 'unknown') continue;
    findings.push(finding);
    if (findings.filter((each) => isDeepStrictEqual(each, finding)).length === LOOKS.toBelieve) return finding;
  }
  throw new Error('writes and compactions kept the hashes from being compared');
}

/**
 * etcd caches the hash of each compacted revision, under the compaction before it, and a restart empties the cache. So
 * sound members answer differently for the revision at which an idle cluster stands. 0, for the latest, avoids the cache.
 */
export async function hashUpTo(client: EtcdClient, revision: number, standsAt: number): Promise<KeyspaceHash> {
  const latest = standsAt === revision ? await client.hash(0) : undefined;
  return latest?.revision === revision ? latest : client.hash(revision);
}

async function read(voters: ReadonlyMap<string, EtcdClient>): Promise<Reading[]> {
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
