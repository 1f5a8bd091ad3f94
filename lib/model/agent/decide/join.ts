import { peerUrl } from '../../layout';
import type { Generation } from '../../state/record';
import type { Spec } from '../../state/spec';
import { underClaim, withoutClaim } from './claim';
import type { EtcdMember } from './observation';
import { healDamage } from './replace';
import { amendRecord, blocked, configOf, wait, type Situation } from './situation';
import { joinAsFounder, seedFromData } from './stage';
import type { Step } from './step';

const RETRY_JOIN_AFTER_SECONDS = 300;

/** For a member with no data: seed the cluster if there has never been one, otherwise join it as a learner. */
export function enterCluster(situation: Situation): Step {
  const { self, record, missingState } = situation;
  if (missingState) return wait(missingState);
  if (!situation.wanted) return withoutClaim(situation, wait('CloudFormation to delete this member'));
  if (!situation.enrolled) {
    const member = { name: self.name, address: self.address, volumeId: self.volumeId, joined: false };
    return amendRecord(situation, { members: [...record.members, member] }, `that ${self.volumeId} is in use`);
  }
  const { generation } = record;
  if (!generation) return beginGeneration(situation);
  const founding = joinAsFounder(situation, generation);
  if (founding) return founding;
  if (generation.clusterId) return join(situation, generation);
  if (generation.seedVolumeId !== self.volumeId) return wait('another member to seed the cluster');
  if (generation.startsFrom) return seedFromData(situation, generation);
  const peers = [{ name: self.name, peerUrl: peerUrl(self.address) }];
  return {
    kind: 'startEtcd',
    config: { ...configOf(situation), bootstraps: true },
    bootstrap: { state: 'new', token: generation.token, peers },
  };
}

function beginGeneration(situation: Situation): Step {
  const [peer] = situation.answeringPeers;
  // The record was read first, so a seed may simply have started since.
  if (peer) return wait(`the record to account for the etcd at ${peer}`);
  if (!situation.gateOpen) return wait("the deploy's gate");
  const startsFrom = firstSourceOf(situation.spec);
  const generation: Generation = {
    number: 1,
    token: situation.freshToken,
    phase: 'forming',
    seedVolumeId: situation.self.volumeId,
    ...(startsFrom && { startsFrom }),
  };
  return amendRecord(situation, { generation }, 'that this member seeds the cluster');
}

function firstSourceOf({ initialData, sourceCluster, standby }: Spec): Generation['startsFrom'] {
  if (standby) return 'standby';
  if (sourceCluster) return sourceCluster.v2 ? 'initialData' : 'cluster';
  return initialData && 'initialData';
}

function join(situation: Situation, generation: Generation): Step {
  const { self, members, listed } = situation;
  if (!members) return wait('a quorum of the cluster to join');
  if (!listed) return addLearner(situation, members);
  if (listed.name !== '' || !listed.isLearner) {
    // Under its old id it would have forgotten entries that it acknowledged.
    return underClaim(situation, 'join', { kind: 'removeMember', memberId: listed.id, reason: 'its data is gone' });
  }
  const peers = members.map((member) => ({
    name: member === listed ? self.name : member.name || member.id,
    peerUrl: member.peerUrl,
  }));
  const bootstrap = { state: 'existing', token: generation.token, peers } as const;
  return { kind: 'startEtcd', config: { ...configOf(situation), bootstraps: true }, bootstrap };
}

function addLearner(situation: Situation, members: readonly EtcdMember[]): Step {
  // A member that has been a voter is healing, which needs no deploy.
  if (!situation.gateOpen && !situation.enrolled?.joined) return withoutClaim(situation, wait("the deploy's gate"));
  const unready = members.find((member) => member.isLearner || !member.healthy);
  if (unready) return withoutClaim(situation, wait(`${unready.name || unready.address} to be a healthy voter`));
  return underClaim(situation, 'join', { kind: 'addLearner' });
}

/** For an etcd that keeps exiting. etcd allows one learner, so a failed join must not leave one behind. */
export function handleCrashing(situation: Situation, reason: string, forSeconds: number): Step {
  const { listed, members, missingState } = situation;
  if (missingState) return blocked(reason);
  if (listed?.isLearner) return { kind: 'removeMember', memberId: listed.id, reason };
  const healing = healDamage(situation, reason, forSeconds);
  if (healing) return healing;
  const lostItsData = listed && !situation.disk.hasData;
  if (lostItsData || (members && !listed && forSeconds >= RETRY_JOIN_AFTER_SECONDS)) {
    return { kind: 'stopEtcd', reason: 'to try joining again' };
  }
  return withoutClaim(situation, blocked(reason));
}
