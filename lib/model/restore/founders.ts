// A restore onto a whole cluster is staged on every member, so that all start at once and none waits to be sent the data.
import { isDeepStrictEqual } from 'node:util';
import { quorumOf, type Staged } from '../state/record';
import { conditionOf, freshStatus } from '../state/status';
import { servesClients, type ClusterView } from './rebuild';

export interface Founder {
  readonly name: string;
  readonly volumeId: string;
  readonly transferKey: string;
}

/** Undefined unless every member serves. One member then seeds the cluster, and needs no other to do so. */
export function foundersFor(view: ClusterView): Founder[] | undefined {
  const founders = view.members.flatMap(({ name, volumeId }) => {
    const { canFound, transferKey } = freshStatus(view.reports, name) ?? {};
    return canFound && transferKey && servesClients(view, name) ? { name, volumeId, transferKey } : [];
  });
  return founders.length > 1 && founders.length === view.members.length ? founders : undefined;
}

/** Whether two members have staged the same data, but for its users and roles. */
export function isSameData(one: Staged, other: Staged): boolean {
  const gist = ({ token, sha256, revision, firstRevision, founders }: Staged): unknown[] => [
    token,
    sha256,
    revision,
    firstRevision,
    founders,
  ];
  return isDeepStrictEqual(gist(one), gist(other));
}

/** Who has yet to stage a restore. Throws if its seed cannot, or too few founders for a quorum. */
export function stagingWaitsFor(
  { reports }: ClusterView,
  id: string,
  seed: string,
  founders?: readonly Founder[],
): string | undefined {
  const names = founders?.map(({ name }) => name) ?? [seed];
  const failureOf = (name: string): string | undefined => {
    const { answer } = reports.get(name)?.status ?? {};
    if (answer?.id === id) return answer.failure;
    return name === seed || freshStatus(reports, name) ? undefined : conditionOf(reports, name);
  };
  const failed = names.filter(failureOf);
  if (failed.includes(seed) || names.length - failed.length < quorumOf(names.length)) {
    const blamed = failed.includes(seed) ? [seed] : failed;
    throw new Error(blamed.map((name) => `${name}: ${failureOf(name)}`).join('; '));
  }
  const awaited = [seed, ...names].find(
    (name) => !failed.includes(name) && reports.get(name)?.status.staged?.token !== id,
  );
  return awaited && `${awaited} to check the snapshot (${conditionOf(reports, awaited)})`;
}
