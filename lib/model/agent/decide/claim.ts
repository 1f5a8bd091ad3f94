import { quorumOf } from '../../state/record';
import type { EtcdMember } from './observation';
import { amendRecord, wait, type Situation } from './situation';
import type { Step } from './step';

/** Takes the claim first, so that the cluster has one disruption at a time. */
export function underClaim(situation: Situation, purpose: string, step: Step): Step {
  const { record, self, missingState, holdsClaim } = situation;
  if (missingState) return wait(missingState);
  if (holdsClaim) return step;
  if (record.claim) return wait(`${record.claim.member} to ${record.claim.purpose}`);
  const claim = { member: self.name, volumeId: self.volumeId, purpose };
  return amendRecord(situation, { claim }, `the claim to ${purpose}`);
}

/** Gives the claim back first: whoever this member waits for may need it. */
export function withoutClaim(situation: Situation, step: Step): Step {
  return situation.holdsClaim ? amendRecord(situation, { claim: undefined }, 'that the claim is free') : step;
}

function countVoters(members: readonly EtcdMember[], memberId: string): { all: number; otherHealthy: number } {
  const voters = members.filter((member) => !member.isLearner);
  return { all: voters.length, otherHealthy: voters.filter((voter) => voter.healthy && voter.id !== memberId).length };
}

/** A lone member has nobody to keep quorum for it, and restarts all the same. */
export function canRestart(members: readonly EtcdMember[], voterId: string): boolean {
  const { all, otherHealthy } = countVoters(members, voterId);
  return all === 1 || otherHealthy >= quorumOf(all);
}

export function canRemove(members: readonly EtcdMember[], voterId: string): boolean {
  const { all, otherHealthy } = countVoters(members, voterId);
  return otherHealthy >= quorumOf(all - 1);
}
