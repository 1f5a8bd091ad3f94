// A restore onto a whole cluster is staged on every member, so that all start at once and none waits to be sent the data.
import { isDeepStrictEqual } from 'node:util';
import { quorumOf, type Staged } from '../state/record';
import { conditionOf, freshStatus, workingStatus } from '../state/status';
import { servesClients, unhealthyIn, type ClusterView } from './rebuild';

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
  const isWhole = founders.length === view.members.length && unhealthyIn(view).length === 0;
  return isWhole && founders.length > 1 ? founders : undefined;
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
  view: ClusterView,
  id: string,
  seed: string,
  founders?: readonly Founder[],
): string | undefined {
  const { reports } = view;
  const names = founders?.map(({ name }) => name) ?? [seed];
  const quorum = quorumOf(names.length);
  const failureOf = (name: string): string | undefined => {
    const status = workingStatus(reports, name);
    if (!status) return `it went down (${conditionOf(reports, name)}), so run the restore again`;
    return status.answer?.id === id ? status.answer.failure : undefined;
  };
  const failed = names.filter(failureOf);
  if (failed.includes(seed) || names.length - failed.length < quorum) {
    const blamed = failed.includes(seed) ? [seed] : failed;
    throw new Error(blamed.map((name) => `${name}: ${failureOf(name)}`).join('; '));
  }
  const able = names.filter((name) => !failed.includes(name));
  const pending = able.filter((name) => freshStatus(reports, name)?.staged?.token !== id);
  // Waiting for one more founder only spares it a join, so it is not done for one that may never finish.
  const isSound = (name: string): boolean => !unhealthyIn(view).includes(name) && !freshStatus(reports, name)?.fault;
  const hasQuorum = able.length - pending.length >= quorum;
  const awaited = pending.includes(seed) ? seed : pending.find((name) => !hasQuorum || isSound(name));
  return awaited && `${awaited} to check the snapshot (${conditionOf(reports, awaited)})`;
}
