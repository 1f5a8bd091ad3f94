import { isDeepStrictEqual } from 'node:util';
import type { EtcdMember } from '../observation';
import type { Step } from '../step';
import { canRestart, underClaim, withoutClaim } from './claim';
import { makeWayForSuccessors, seeOffDeparted } from './leave';
import { amendRecord, configOf, wait, type Situation } from './situation';

/** For a member whose etcd runs on its own data. */
export function serve(situation: Situation): Step {
  const { local, members, listed, frozen } = situation;
  if (!local) return wait('etcd to answer');
  if (!members || !listed) return wait('a quorum');
  if (listed.isLearner) return { kind: 'promoteLearner', memberId: listed.id };
  if (!listed.healthy) return wait('etcd to catch up');
  const change = frozen
    ? undefined
    : (recordProgress(situation, local.clusterId) ??
      seeOffDeparted(situation, members) ??
      makeWayForSuccessors(situation, members) ??
      restartIfOutdated(situation, members, listed));
  if (change) return change;
  if (situation.disk.certificates === 'due') return { kind: 'issueCertificates', spec: situation.spec };
  return frozen ? wait(frozen) : withoutClaim(situation, { kind: 'idle' });
}

function recordProgress(situation: Situation, clusterId: string): Step | undefined {
  const { record, spec, enrolled } = situation;
  const { generation } = record;
  if (!generation) return undefined;
  if (enrolled && !enrolled.joined) {
    const change = {
      generation: { ...generation, clusterId },
      members: record.members.map((member) => (member === enrolled ? { ...member, joined: true } : member)),
      claim: situation.holdsClaim ? undefined : record.claim,
    };
    return amendRecord(situation, change, 'that this member is a voter');
  }
  const complete = spec.members.every(({ volumeId }) =>
    record.members.some((member) => member.volumeId === volumeId && member.joined),
  );
  return generation.phase === 'forming' && complete
    ? amendRecord(situation, { generation: { ...generation, phase: 'live' } }, 'that the cluster is complete')
    : undefined;
}

function restartIfOutdated(situation: Situation, members: readonly EtcdMember[], self: EtcdMember): Step | undefined {
  if (!situation.gateOpen || isDeepStrictEqual(situation.disk.note.started, configOf(situation.record)))
    return undefined;
  return canRestart(members, self.id)
    ? underClaim(situation, 'restart', { kind: 'stopEtcd', reason: 'to restart it with new flags' })
    : withoutClaim(situation, wait('enough healthy voters to restart'));
}
