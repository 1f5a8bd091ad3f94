import { isStandby } from '../../standby/role';
import { describeDivergence } from '../../upkeep/divergence';
import { defragmentNeed, isBelowQuota, isLongPause, setAsideToDiscard, whyNoRoom } from '../../upkeep/space';
import { canRemove, canRestart, underClaim } from './claim';
import type { EtcdMember, EtcdStatus } from './observation';
import { amendRecord, DEFRAGMENT_APART, isApart, steppedDownOf, type Situation } from './situation';
import type { Step } from './step';

/** A follower may have a reason of its own not to defragment, so the leader does not wait for ever. */
const LEADER_WAITS_SECONDS = 120;
const RETRY_DEFRAGMENT_AFTER_SECONDS = 300;
/** So that defragmenting on a guess takes at most a tenth of a member's time. */
const REST_PER_GUESS = 10;

/** For a healthy member with nothing else to do. None of it restarts etcd, and none of it waits for the claim. */
export function lookAfterData(
  situation: Situation,
  members: readonly EtcdMember[],
  self: EtcdMember,
): Step | undefined {
  const { local, record, request, machinesSettled, gateOpen, holdsClaim } = situation;
  const isKept = record.generation?.phase === 'live' || isStandby(record);
  // Clearing NOSPACE would displace a fence.
  if (!local || !isKept || record.roll || record.fence || steppedDownOf(situation)) return undefined;
  const isQuiet = machinesSettled && !gateOpen && !request && (holdsClaim || !record.claim);
  const freeing = recoverFromFull(situation, members, self, local);
  if (freeing || !isQuiet) return freeing;
  return (
    expelDiverged(situation, members) ?? discardOld(situation, local) ?? defragment(situation, members, self, local)
  );
}

/**
 * Compaction makes free pages, a defragmentation gives them back, and only then can the alarm stay off. It compacts even
 * where that is a client's job, since Kubernetes must write to do so. Every member does, so that none defragments too early.
 */
function recoverFromFull(
  situation: Situation,
  members: readonly EtcdMember[],
  self: EtcdMember,
  local: EtcdStatus,
): Step | undefined {
  const { quotaBytes } = situation.record.settings;
  if (!local.alarms.includes('NOSPACE')) return undefined;
  if (members.every(({ size }) => !size || isBelowQuota(size, quotaBytes)))
    return self.isLeader ? { kind: 'disarmAlarms', only: 'NOSPACE' } : undefined;
  const revision = situation.upkeep?.compactableRevision;
  return revision ? { kind: 'compact', revision } : undefined;
}

/** Once removed, it sets its data aside and joins anew, as any member does that is no longer listed. */
function expelDiverged(situation: Situation, members: readonly EtcdMember[]): Step | undefined {
  const diverged = members.filter(({ id }) => situation.upkeep?.divergedIds.includes(id));
  const [first] = diverged;
  const heir = members.find((member) => member.healthy && !diverged.includes(member));
  if (!first || !heir || !canRemove(members, first.id)) return undefined;
  // Whoever joins gets the leader's data.
  const step: Step = diverged.some(({ isLeader }) => isLeader)
    ? { kind: 'moveLeader', toMemberId: heir.id }
    : { kind: 'removeMember', memberId: first.id, reason: describeDivergence({ memberIds: [first.id] }, members) };
  return underClaim(situation, `take ${first.name} out of service`, step);
}

function discardOld({ disk, spec, record, members = [] }: Situation, local: EtcdStatus): Step | undefined {
  if (!spec.upkeep || !members.every(({ healthy }) => healthy)) return undefined;
  const directory = setAsideToDiscard(disk.setAside, spec.upkeep.keepSetAside, local, disk.freeBytes);
  if (directory) return { kind: 'discardSetAside', directory };
  // Whatever needs another release installs it first.
  const version = disk.installedVersions.find((each) => each !== record.version);
  return version ? { kind: 'uninstallEtcd', version } : undefined;
}

function defragment(
  situation: Situation,
  members: readonly EtcdMember[],
  self: EtcdMember,
  local: EtcdStatus,
): Step | undefined {
  if (!isDefragmentDue(situation, local, members.length) || whyNoRoom(local, situation.disk.freeBytes))
    return undefined;
  if (members.some(({ isLearner }) => isLearner) || !canRestart(members, self.id)) return undefined;
  const followers = members.filter((member) => member !== self && member.healthy);
  const [heir] = followers;
  if (heir && (!self.isLeader || isApart(situation)) && isLongPause(local)) return defragmentApart(situation);
  if (!self.isLeader || !heir) return underClaim(situation, 'defragment', { kind: 'defragment' });
  const { quotaBytes } = situation.record.settings;
  const isFollowersTurn = followers.some(
    ({ size }) => size && (defragmentNeed(size, quotaBytes) ?? !isBelowQuota(size, quotaBytes)),
  );
  if (isFollowersTurn && (situation.upkeep?.fragmentedForSeconds ?? 0) < LEADER_WAITS_SECONDS) return undefined;
  return underClaim(situation, 'defragment', { kind: 'moveLeader', toMemberId: heir.id });
}

/** Clients wait on an open connection for as long as it takes. Under this claim the member first restarts with its port closed. */
function defragmentApart(situation: Situation): Step {
  const { claim } = situation.record;
  return claim && situation.holdsClaim && !isApart(situation)
    ? amendRecord(situation, { claim: { ...claim, purpose: DEFRAGMENT_APART } }, `the claim to ${DEFRAGMENT_APART}`)
    : underClaim(situation, DEFRAGMENT_APART, { kind: 'defragment' });
}

/** It keeps the claim until it has opened its port again, or the next member could close its own first. */
export function rejoinClients(situation: Situation): Step | undefined {
  const { claim } = situation.record;
  return claim && isApart(situation)
    ? amendRecord(situation, { claim: { ...claim, purpose: 'restart' } }, 'that it takes clients again')
    : undefined;
}

/** For a lone member it is an outage, so that does it only when it must. */
export function isDefragmentDue({ spec, record, upkeep }: Situation, local: EtcdStatus, members: number): boolean {
  const restSeconds = spec.upkeep?.defragmentRestSeconds;
  if (restSeconds === undefined) return false;
  const { secondsAgo = Infinity, tookSeconds = 0, failure } = upkeep?.lastDefragment ?? {};
  if (failure && secondsAgo < RETRY_DEFRAGMENT_AFTER_SECONDS) return false;
  const { quotaBytes } = record.settings;
  const need = defragmentNeed(local, quotaBytes);
  if (need === 'urgent') return true;
  // etcd counts freed pages only a few writes later, and a full database has no writes.
  if (upkeep?.mayHaveUncountedRoom && !isBelowQuota(local, quotaBytes))
    return secondsAgo >= REST_PER_GUESS * tookSeconds;
  return need === 'routine' && members > 1 && secondsAgo >= restSeconds;
}
