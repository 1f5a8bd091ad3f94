import { isDeepStrictEqual } from 'node:util';
import { peerUrl } from '../../layout';
import { canRestart, underClaim, withoutClaim } from './claim';
import { passesClientsOn } from './copy';
import type { EtcdMember } from './observation';
import { configOf, hasPortToOpen, isApart, mayHoldRevokedConnections, wait, type Situation } from './situation';
import type { Step } from './step';

const REPAIR = 'repair its address';

/** Why etcd must be started anew, if it must. */
function whyOutdated(situation: Situation): string | undefined {
  const { service, disk } = situation;
  if (!isDeepStrictEqual(disk.note.started, configOf(situation)))
    return isApart(situation) ? 'to send its clients elsewhere' : 'to restart it as the record says';
  return service.state === 'running' && service.misaddressed ? 'it listens on the wrong addresses' : undefined;
}

function isAboutToClose(situation: Situation): boolean {
  return isApart(situation) && situation.disk.note.started?.acceptsClients === true;
}

/** For a member that serves. */
export function restartIfOutdated(
  situation: Situation,
  members: readonly EtcdMember[],
  self: EtcdMember,
): Step | undefined {
  const { disk, record, machinesSettled, holdsClaim } = situation;
  const reason = whyOutdated(situation);
  const opensAfterRestore = record.generation?.startsFrom === 'restore' && !disk.note.started?.acceptsClients;
  if (!reason) return undefined;
  // After a cutover, the first to hear of it is for a moment the only one that takes clients.
  const isOnlyDoor = passesClientsOn(situation) && members.some((member) => member !== self && member.healthy);
  if ((isAboutToClose(situation) || isOnlyDoor) && !situation.othersTakeClients)
    return withoutClaim(situation, wait('the others to take clients'));
  if (situation.awaitsClients && hasPortToOpen(situation))
    return withoutClaim(situation, wait("the clients' users and roles"));
  if (!machinesSettled && !opensAfterRestore) {
    return holdsClaim && record.roll ? wait('CloudFormation to finish with the machines') : undefined;
  }
  // Of two voters neither can restart and leave a quorum, and yet clients must be let in.
  const isPair = opensAfterRestore && members.length === 2 && members.every((member) => member.healthy);
  return isPair || canRestart(members, self.id)
    ? underClaim(situation, 'restart', { kind: 'stopEtcd', reason })
    : withoutClaim(situation, wait('enough healthy voters to restart'));
}

/**
 * etcd looks at a certificate only as a connection opens, and at a user's rights only as a watch begins. This waits for a
 * deploy to end, and for a member that is down, without holding anything else up.
 */
export function closeRevokedConnections(
  situation: Situation,
  members: readonly EtcdMember[],
  self: EtcdMember,
): Step | undefined {
  const { record, machinesSettled, gateOpen } = situation;
  const isQuiet = machinesSettled && !gateOpen && !record.roll;
  return mayHoldRevokedConnections(situation) && isQuiet && canRestart(members, self.id)
    ? underClaim(situation, 'restart', { kind: 'stopEtcd', reason: "to close a revoked client's connections" })
    : undefined;
}

/**
 * Its clients would hang for as long as their connections are open. It needs no claim, being down already, and the others'
 * prompt answers show that neither the cluster nor this agent is merely slow. systemd starts it again.
 */
export function killIfFrozen({ isFrozen, members, listed }: Situation): Step | undefined {
  return isFrozen && members && listed && canRestart(members, listed.id) ? { kind: 'killEtcd' } : undefined;
}

/** For a member that does not serve, where the restart may be the cure. */
export function restartIfAiling(situation: Situation): Step | undefined {
  const { service, disk, members, listed, record, missingState, machinesSettled } = situation;
  if (missingState || service.state === 'stopped' || !disk.hasData || listed?.healthy || listed?.isLearner)
    return undefined;
  const reason = whyOutdated(situation);
  // Closing its port cures nothing.
  if (!reason || isAboutToClose(situation)) return undefined;
  const stop: Step = { kind: 'stopEtcd', reason };
  if (service.state === 'crashing' || record.members.filter(({ joined }) => joined).length === 1) return stop;
  // Agents cannot reach a misaddressed member, so if most are, no count of the healthy would ever allow a restart.
  if (service.misaddressed) return underClaim(situation, REPAIR, stop);
  // It may only have missed a call of its own, and still be what another's restart, or a new machine, counts on.
  const isSpared = machinesSettled && members && listed && canRestart(members, listed.id);
  return isSpared ? underClaim(situation, 'restart', stop) : undefined;
}

/** A quorum may take the repair of the next member too. */
export function awaitQuorum(situation: Situation): Step {
  const waiting = wait('a quorum');
  return situation.record.claim?.purpose === REPAIR ? withoutClaim(situation, waiting) : waiting;
}

/**
 * etcd takes client URLs from its flags, but keeps the peer URL that a member was added with. A wrong one can keep another
 * member from joining, so it waits only for a restart that makes etcd listen at the right one.
 */
export function repairPeerUrl(situation: Situation, self: EtcdMember): Step | undefined {
  const { service } = situation;
  return self.peerUrl === peerUrl(situation.self.address) || (service.state === 'running' && service.misaddressed)
    ? undefined
    : underClaim(situation, REPAIR, { kind: 'updatePeerUrl', memberId: self.id });
}
