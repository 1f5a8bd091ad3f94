import type { EnrolledMember } from '../../state/record';
import { canRemove, underClaim, withoutClaim } from './claim';
import type { EtcdMember } from './observation';
import { amendRecord, wait, type Situation } from './situation';
import type { Step } from './step';

/**
 * Removes a member that is both down and dropped from the spec, without waiting for CloudFormation's cleanup: etcd
 * lets nobody join while a voter is down, so its successors could never pass the gate. It stays in the record, and
 * joins again if the stack rolls back and it recovers.
 */
export function makeWayForSuccessors(situation: Situation, members: readonly EtcdMember[]): Step | undefined {
  const { record, spec } = situation;
  // A roll begins only once all have joined, and takes each member down in turn.
  if (!situation.gateOpen || record.roll?.attempt === spec.attempt) return undefined;
  const dropped = record.members.filter(({ volumeId }) => !spec.members.some((each) => each.volumeId === volumeId));
  // Nobody can take the claim until its holder has gone.
  const holder = dropped.filter(({ volumeId }) => volumeId === record.claim?.volumeId);
  for (const leaver of [...holder, ...dropped]) {
    const inEtcd = members.find((member) => member.address === leaver.address);
    if (inEtcd && !inEtcd.healthy) return remove(situation, members, leaver, inEtcd);
    if (!inEtcd && record.claim?.volumeId === leaver.volumeId) {
      return amendRecord(situation, { claim: undefined }, `that ${leaver.name} no longer holds the claim`);
    }
  }
  return undefined;
}

/** Takes a member out of etcd, and then out of the record, which lets CloudFormation delete it. */
export function seeOffDeparted(situation: Situation, members: readonly EtcdMember[]): Step | undefined {
  const { record, listed } = situation;
  const entryOf = ({ address }: EnrolledMember): EtcdMember | undefined =>
    members.find((member) => member.address === address);
  const departed = record.members.filter(({ volumeId }) => situation.departures.includes(volumeId));
  // Nobody can take the claim until its holder has gone, and a healthy one may be needed to remove a dead one.
  const leaver =
    departed.find(({ volumeId }) => volumeId === record.claim?.volumeId) ??
    departed.find((each) => !entryOf(each)?.healthy) ??
    departed[0];
  if (!leaver || !situation.wanted) return undefined;

  const inEtcd = entryOf(leaver);
  // Removing a leader would stop all writes until the others had missed it and held an election.
  const isMyMove = situation.holdsClaim || record.claim?.volumeId === leaver.volumeId;
  if (inEtcd?.isLeader && listed && isMyMove) return { kind: 'moveLeader', toMemberId: listed.id };
  if (inEtcd) return remove(situation, members, leaver, inEtcd);
  const change = {
    members: record.members.filter((member) => member !== leaver),
    claim: record.claim?.volumeId === leaver.volumeId ? undefined : record.claim,
  };
  return amendRecord(situation, change, `that ${leaver.name} has left`);
}

/** An agent that stalled can add itself after it has been seen off. etcd allows one learner, so that would bar every join. */
export function removeAbandonedLearner({ spec, record }: Situation, members: readonly EtcdMember[]): Step | undefined {
  const known = [...spec.members, ...record.members].map(({ address }) => address);
  const ghost = members.find(({ isLearner, name, address }) => isLearner && name === '' && !known.includes(address));
  return ghost && { kind: 'removeMember', memberId: ghost.id, reason: 'it is a learner that will never start' };
}

function remove(
  situation: Situation,
  members: readonly EtcdMember[],
  leaver: EnrolledMember,
  inEtcd: EtcdMember,
): Step {
  const removal: Step = { kind: 'removeMember', memberId: inEtcd.id, reason: `${leaver.name} is being deleted` };
  if (inEtcd.isLearner) return removal;
  if (!canRemove(members, inEtcd.id)) {
    return withoutClaim(situation, wait(`enough healthy voters to remove ${leaver.name}`));
  }
  return situation.record.claim?.volumeId === leaver.volumeId || isHolderDown(situation, members)
    ? removal
    : underClaim(situation, `remove ${leaver.name}`, removal);
}

/** It may never be back, and CloudFormation will not wait. No count of the healthy voters includes it. */
function isHolderDown({ record }: Situation, members: readonly EtcdMember[]): boolean {
  const holder = record.members.find(({ volumeId }) => volumeId === record.claim?.volumeId);
  const inEtcd = members.find(({ address }) => address === holder?.address);
  return holder !== undefined && (inEtcd?.isLearner ? !inEtcd.size : !inEtcd?.healthy);
}
