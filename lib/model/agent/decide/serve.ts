import { isCopying } from '../../replication/copy';
import { isStandby } from '../../standby/role';
import { hasVoterOn, isVoter } from '../../state/record';
import { withoutClaim } from './claim';
import { takePartInClosing } from './close';
import { makeWayForSuccessors, removeAbandonedLearner, seeOffDeparted } from './leave';
import { certify } from './machine';
import { awaitQuorum, closeRevokedConnections, repairPeerUrl, restartIfOutdated } from './restart';
import { takePartInRoll } from './roll';
import { amendRecord, wait, type Situation } from './situation';
import type { Step } from './step';
import { saveLastWrites } from './step-down';
import { lookAfterData, rejoinClients } from './upkeep';

/** For a member whose etcd runs on its own data. */
export function serve(situation: Situation): Step {
  const { local, members, listed, missingState } = situation;
  if (!local) return wait('etcd to answer');
  if (situation.hasAlarms) return { kind: 'disarmAlarms' };
  if (!members || !listed) return awaitQuorum(situation);
  // systemd reuses the flags. After a loss of data they would make a second cluster, or a voter that has forgotten its log.
  if (situation.disk.note.started?.bootstraps)
    return { kind: 'stopEtcd', reason: 'to drop the flags of its first start' };
  if (listed.isLearner) return { kind: 'promoteLearner', memberId: listed.id };
  if (!listed.healthy) return wait('etcd to catch up');
  // The claim must outlast it, whatever has come up since.
  if (situation.upkeep?.isDefragmenting && situation.holdsClaim) return { kind: 'defragment' };
  const closing = takePartInClosing(situation) ?? saveLastWrites(situation);
  if (closing) return closing;
  const change = missingState
    ? undefined
    : (recordProgress(situation, local.clusterId) ??
      seeOffDeparted(situation, members) ??
      removeAbandonedLearner(situation, members) ??
      makeWayForSuccessors(situation, members) ??
      repairPeerUrl(situation, listed) ??
      restartIfOutdated(situation, members, listed) ??
      takePartInRoll(situation, members) ??
      closeRevokedConnections(situation, members, listed));
  if (change) return change;
  if (situation.disk.certificates === 'due') return certify(situation);
  if (missingState) return wait(missingState);
  return (
    lookAfterData(situation, members, listed) ?? rejoinClients(situation) ?? withoutClaim(situation, { kind: 'idle' })
  );
}

function recordProgress(situation: Situation, clusterId: string): Step | undefined {
  const { record, spec, enrolled, absentMembers } = situation;
  const { generation } = record;
  if (!generation) return undefined;
  if (generation.startsFrom && !generation.clusterId && situation.hasAlarms === undefined) return wait("etcd's alarms");
  const opened = { phase: 'live', access: undefined, accessReaders: undefined } as const;
  // Founders are voters from the start, so a quorum of them is as good as all. Clients are waiting.
  const mayOpenAtOnce =
    generation.origin?.founders !== undefined && generation.phase === 'forming' && !situation.awaitsClients;
  if (enrolled && !isVoter(enrolled)) {
    const voter = { ...enrolled, joined: true, rejoining: undefined };
    const change = {
      generation: { ...generation, clusterId, ...(mayOpenAtOnce && opened) },
      members: record.members.map((member) => (member === enrolled ? voter : member)),
      claim: situation.holdsClaim ? undefined : record.claim,
    };
    return amendRecord(situation, change, 'that this member is a voter');
  }

  const complete = spec.members.every(
    ({ name, volumeId }) => absentMembers.includes(name) || hasVoterOn(record, volumeId),
  );
  const staysClosed = isCopying(record) || isStandby(record);
  const mayOpen = generation.phase === 'forming' && complete && !staysClosed && !situation.awaitsClients;
  return mayOpen || mayOpenAtOnce
    ? amendRecord(situation, { generation: { ...generation, ...opened } }, 'that the cluster is complete')
    : undefined;
}
