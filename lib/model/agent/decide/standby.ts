// A standby's members: who applies the log, starting again from a snapshot, and taking over in a switchover.
import { followerOf, isStandby, nextTenure, primaryOf } from '../../standby/role';
import type { RequestOf } from '../../state/operator-request';
import { succeededBy } from '../../state/record';
import { rankOf } from './rank';
import { freshStartOf } from './fresh-start';
import { amendRecord, answerTo, wait, type Situation } from './situation';
import { stagedFor, stageStandby } from './stage';
import type { Step } from './step';

/** Whether this member's etcd runs on the standby that the record names. */
export function holdsStandby({ record, disk, local }: Situation): boolean {
  return isStandby(record) && local !== undefined && disk.note.dataToken === record.generation?.token;
}

/** The request that has this member apply the log, with no delay. */
export function hurryAskedFor(situation: Situation): RequestOf<'catchUp' | 'takeOver'> | undefined {
  const { request, self } = situation;
  const isAsked = (request?.kind === 'catchUp' || request?.kind === 'takeOver') && request.volumeId === self.volumeId;
  return isAsked && !answerTo(situation, request.id) ? request : undefined;
}

export function tendStandby(situation: Situation): Step | undefined {
  if (situation.missingState || situation.record.restore) return undefined;
  return tendFollowers(situation) ?? inheritRevocations(situation) ?? startAfresh(situation);
}

/** Any member can take the work over. The one before may be frozen, so it stays listed until it says that it has stopped. */
function tendFollowers(situation: Situation): Step | undefined {
  const { record, self, members = [], listed, standby } = situation;
  const { generation } = record;
  const follower = followerOf(record);
  if (!generation?.clusterId || !isStandby(record) || follower === self.volumeId) return undefined;
  const others = generation.followers?.filter((volumeId) => volumeId !== self.volumeId) ?? [];
  const amend = (followers: string[], reason: string): Step =>
    amendRecord(situation, { generation: { ...generation, followers } }, reason);

  const address = record.members.find(({ volumeId }) => volumeId === follower)?.address;
  const isVacant = !members.some((member) => member.address === address && member.healthy);
  const isHeir = isVacant && rankOf(situation) === 0;
  if (listed?.healthy && holdsStandby(situation) && !record.promotion && (isHeir || hurryAskedFor(situation)))
    return amend([...others, self.volumeId], 'that this member applies the change log');
  return generation.followers?.includes(self.volumeId) && standby?.isFollowing === false
    ? amend(others, 'that this member no longer applies the change log')
    : undefined;
}

function inheritRevocations(situation: Situation): Step | undefined {
  const { revoked } = situation.standby ?? {};
  return revoked && revoked.join() !== (situation.record.revoked ?? []).join()
    ? amendRecord(situation, { revoked: [...revoked] }, 'the certificates that the primary has revoked')
    : undefined;
}

/** The old data goes only once the new is staged, so the cluster can be promoted all the while. */
function startAfresh(situation: Situation): Step | undefined {
  const start = freshStartOf(situation);
  if (!start) return undefined;
  const { token, reason } = start;
  const origin = stagedFor(situation, token);
  if (!origin) return stageStandby(situation, token);
  const next = succeededBy(situation.record, {
    token,
    seedVolumeId: situation.self.volumeId,
    startsFrom: 'standby',
    origin,
  });
  const change = { ...next, steppedDown: undefined, succeeded: undefined };
  return amendRecord(situation, change, `that the cluster follows from ${origin.source}: ${reason}`);
}

/** From this record until the ruling is in it, no member begins to apply the log. */
export function takeUpTakeOver(situation: Situation, { id, volumeId }: RequestOf<'takeOver'>): Step | undefined {
  const { record, spec, self, standby } = situation;
  if (volumeId !== self.volumeId) return undefined;
  const refuse = (failure: string): Step => ({ kind: 'answer', answer: { id, failure } });
  const primary = primaryOf(record)?.owner;
  if (!isStandby(record) || !spec.standby || !primary) return refuse('the cluster is no standby');
  const proof = standby?.report?.takeOver;
  if (proof?.id !== id) return undefined;
  if (proof.failure) return refuse(proof.failure);
  if (!proof.wantsFence || record.promotion || followerOf(record) !== self.volumeId) return undefined;
  const writers = record.members.filter((member) => record.generation?.followers?.includes(member.volumeId));
  const stale = writers.find((member) => member.volumeId !== self.volumeId);
  if (stale) return wait(`${stale.name} to stop applying the change log`);
  const { bucket, prefix, region } = spec.standby;
  return amendRecord(
    situation,
    { promotion: { id, place: { bucket, prefix, region }, primary } },
    'that it may take over',
  );
}

/** Any member records the ruling, so the switchover ends even if the command and the follower have both died. */
export function tendPromotion(situation: Situation): Step | undefined {
  const { record, self, succession, missingState } = situation;
  const { promotion, generation } = record;
  const ruling = succession?.ruling;
  if (!promotion || !generation || !ruling || missingState || record.restore) return undefined;
  const { id } = promotion;
  if (ruling.outcome === 'kept') {
    const change = { promotion: undefined, abandoned: { id, reason: ruling.reason } };
    return amendRecord(situation, change, 'that the primary stays');
  }
  const cutover = { id, revision: ruling.revision };
  return amendRecord(
    situation,
    {
      generation: { ...generation, phase: 'live', followers: undefined, cutover },
      tenure: nextTenure(self.stateBucket, record).tenure,
      promotion: undefined,
    },
    'that the cluster is the primary',
  );
}
