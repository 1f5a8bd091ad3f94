import { isDeepStrictEqual } from 'node:util';
import { divergenceIn, type Divergence, type Reading } from '../model/upkeep/divergence';
import type { EtcdClient, KeyspaceHash } from './client';

/** A compaction or a write can fall between two calls, but will not single out the same members each time. */
const LOOKS = 3;

/** Compares the data of all voters, given by their ids. Undefined if it is the same. It throws if it cannot tell. */
export async function compareMembers(voters: ReadonlyMap<string, EtcdClient>): Promise<Divergence | undefined> {
  const findings: Divergence[] = [];
  while (findings.length < LOOKS) {
    const finding = divergenceIn(await read(voters));
    if (!finding) return undefined;
    findings.push(finding);
  }
  if (findings.every((finding) => isDeepStrictEqual(finding, findings[0]))) return findings[0];
  throw new Error('the data kept changing under the comparison');
}

async function read(voters: ReadonlyMap<string, EtcdClient>): Promise<Reading[]> {
  const onAll = <T>(call: (client: EtcdClient) => Promise<T>): Promise<T[]> =>
    Promise.all([...voters.values()].map(call));
  const first = await onAll((client) => client.quorumRead());
  const second = await onAll((client) => client.quorumRead());
  const hashAt = (revision: number): Promise<KeyspaceHash[]> => onAll((client) => client.hash(revision));
  // etcd refuses to hash a revision that is compacted, as the latest is after a restore. 0 means the latest.
  const hashes = await hashAt(Math.min(...second)).catch((error: unknown) => {
    if (!String(error).includes('has been compacted')) throw error;
    return hashAt(0);
  });
  return [...voters.keys()].map((memberId, index) => ({
    memberId,
    revisions: [first[index] ?? 0, second[index] ?? 0],
    fingerprint: JSON.stringify(hashes[index]),
  }));
}
