// A primary's members: handing over to a standby, and learning that one has taken over unasked.
import { ownPlace } from '../../standby/config';
import type { RequestOf } from '../../state/operator-request';
import type { RecordedFence, SteppedDown } from '../../state/record';
import { rankOf } from './rank';
import { awaitProof } from './await-proof';
import { amendRecord, answerTo, steppedDownOf, type Situation } from './situation';
import type { Step } from './step';

/** The request that this member should be working on. */
export function handOverAskedFor(situation: Situation): RequestOf<'handOver'> | undefined {
  const { request, self } = situation;
  const isAsked = request?.kind === 'handOver' && request.volumeId === self.volumeId;
  return isAsked && !answerTo(situation, request.id) && !whyNoHandOver(situation, request) ? request : undefined;
}

function whyNoHandOver(situation: Situation, { id }: RequestOf<'handOver'>): string | undefined {
  const { record, spec } = situation;
  if (record.generation?.phase !== 'live' || record.restore || spec.closing || steppedDownOf(situation))
    return 'the cluster is not open to clients';
  return record.fence && record.fence.id !== id ? 'the cluster is fenced already' : undefined;
}

export function fenceForHandOver(
  { self, spec }: Situation,
  { id, place, successor }: RequestOf<'handOver'>,
): RecordedFence {
  const switchover = { id, place: ownPlace(spec.snapshots, place) ?? place, primary: self.stateBucket };
  return { id, on: 'primary', switchover, successor };
}

export function takeUpHandOver(situation: Situation, request: RequestOf<'handOver'>): Step | undefined {
  const { id, volumeId, confirmed } = request;
  if (volumeId !== situation.self.volumeId || situation.record.steppedDown?.id === id) return undefined;
  const proof = situation.handover?.handOver?.id === id ? situation.handover.handOver : undefined;
  const failure = whyNoHandOver(situation, request) ?? proof?.failure;
  return awaitProof(situation, fenceForHandOver(situation, request), {
    failure,
    wantsFence: confirmed && proof?.wantsFence,
  });
}

/** It comes before all else and needs no record, since the Region's S3 may be what failed. */
export function heedSuccessor(situation: Situation): Step | undefined {
  const { record, disk, succession } = situation;
  const word = succession?.word;
  const isNews = word?.tenure === (record.tenure ?? 0) && disk.note.superseded?.tenure !== word.tenure;
  return isNews ? { kind: 'noteSuccessor', word } : undefined;
}

export function stepDown(situation: Situation, steppedDown: SteppedDown): Step {
  const change = { steppedDown, tenure: situation.record.tenure ?? 0, fence: undefined };
  return amendRecord(situation, change, 'that another cluster has taken over');
}

export function recordSuccession(situation: Situation): Step | undefined {
  const { record, missingState, succession } = situation;
  if (missingState || record.restore) return undefined;
  const steppedDown = steppedDownOf(situation);
  if (steppedDown && !record.steppedDown) return stepDown(situation, steppedDown);
  return record.succeeded && succession?.isAnnounced
    ? amendRecord(situation, { succeeded: undefined }, 'that the old primary has been told')
    : undefined;
}

/** For a healthy member. Writes that the successor lacks stay readable, in the log and in a snapshot that is never pruned. */
export function saveLastWrites(situation: Situation): Step | undefined {
  const { steppedDown } = situation.record;
  if (!steppedDown || steppedDown.lastSnapshot || situation.missingState || rankOf(situation) > 0) return undefined;
  const { failures = 0, isPlanned } = steppedDown;
  const id = `stepped down ${steppedDown.id} ${failures}`;
  const answer = answerTo(situation, id);
  if (!answer) return { kind: 'closeCluster', id, pin: isPlanned ? undefined : 'the last before a standby took over' };
  const outcome = answer.location ? { lastSnapshot: answer.location } : { failures: failures + 1 };
  const reason = answer.failure ? `that the last snapshot failed: ${answer.failure}` : 'the last snapshot';
  return amendRecord(situation, { steppedDown: { ...steppedDown, ...outcome } }, reason);
}
