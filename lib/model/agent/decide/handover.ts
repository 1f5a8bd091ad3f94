import { isCopying, type Proof } from '../../replication/copy';
import { whyNoUndo } from '../../replication/handover';
import type { RequestOf } from '../../state/operator-request';
import { succeededBy, type Generation, type RecordedFence } from '../../state/record';
import { awaitProof } from './await-proof';
import { amendRecord, answerTo, type Situation } from './situation';
import type { Step } from './step';
import { stepDown } from './step-down';

/** Whether this member may raise that request's fence. */
export function isFenceRecorded({ record: { fence }, missingState }: Situation, id: string): boolean {
  return !missingState && fence?.id === id && !fence.isGivenUp;
}

/** `raised` is this agent's last. If the agent was frozen, it may have gone up after another member had lifted it. */
export function fenceToLift(
  { record, missingState, succession }: Situation,
  raised?: RecordedFence,
): RecordedFence | undefined {
  const { fence, abandoned, steppedDown } = record;
  if (fence?.isGivenUp || (fence?.switchover && succession?.ruling?.outcome === 'kept')) return fence;
  if (raised?.on === 'primary') return missingState || fence?.id === raised.id || steppedDown ? undefined : raised;
  if (raised?.on === 'source' && !isCopying(record)) return undefined;
  return raised && raised.id === abandoned?.id ? raised : undefined;
}

/** Any member gives up a fence whose request has ended. Either that write lands or the cutover's does, and never both. */
export function tendFence(situation: Situation): Step | undefined {
  const { record, handover, missingState } = situation;
  const { fence } = record;
  if (!fence || missingState) return undefined;
  const { id } = fence;
  if (fence.isGivenUp) {
    return handover?.liftedId === id
      ? amendRecord(situation, { fence: undefined }, `that the ${fence.on}'s fence is lifted`)
      : undefined;
  }
  const giveUp = (reason: string): Step => {
    const change = { fence: { ...fence, isGivenUp: true }, abandoned: { id, reason, fenced: fence.on } };
    return amendRecord(situation, change, `that the ${fence.on}'s fence is given up`);
  };
  if (fence.successor) {
    const ruling = situation.succession?.ruling;
    if (!ruling || record.restore) return undefined;
    return ruling.outcome === 'kept'
      ? giveUp(ruling.reason)
      : stepDown(situation, { id, successor: fence.successor, isPlanned: true });
  }
  const reason = whyEnded(situation, id, `The ${fence.on} was fenced for a command that has ended.`);
  return reason ? giveUp(reason) : undefined;
}

/** This member's failure on a request, or else `lapsed` if the request has gone. */
export function whyEnded(situation: Situation, id: string, lapsed: string): string | undefined {
  const { request, requestKnown } = situation;
  return answerTo(situation, id)?.failure ?? (request?.id === id || !requestKnown ? undefined : lapsed);
}

export function followCutover(
  situation: Situation,
  generation: Generation,
  { confirmed }: RequestOf<'cutover'>,
  { id, revision, ...proof }: Proof,
): Step | undefined {
  if (revision === undefined)
    return awaitProof(
      situation,
      { id, on: 'source' },
      { ...proof, wantsFence: proof.wantsFence && confirmed !== false },
    );
  const cutover = { id, revision, isFenced: isFenceRecorded(situation, id) };
  return amendRecord(
    situation,
    { generation: { ...generation, phase: 'live', cutover }, fence: undefined },
    'the cutover',
  );
}

/** The request that this member should be checking its own cluster for. */
export function undoAskedFor(situation: Situation): RequestOf<'undoCutover'> | undefined {
  const { request, record, spec, self } = situation;
  const isAsked = request?.kind === 'undoCutover' && request.volumeId === self.volumeId;
  return isAsked && !answerTo(situation, request.id) && !whyNoUndo(record, spec) ? request : undefined;
}

/** One write ends the generation, under its fence, and gives up the source's. The cluster then copies the source again. */
export function takeUpUndo(situation: Situation, { id, volumeId }: RequestOf<'undoCutover'>): Step | undefined {
  const { record, spec, self, handover, freshToken: token } = situation;
  if (volumeId !== self.volumeId) return undefined;
  const [cutover, failure] = [record.generation?.cutover, whyNoUndo(record, spec)];
  if (!cutover || failure) return { kind: 'answer', answer: { id, failure } };
  if (handover?.undo?.id !== id) return undefined;
  if (handover.undo.revision === undefined) return awaitProof(situation, { id, on: 'copy' }, handover.undo);
  const next = succeededBy(record, { token, seedVolumeId: volumeId, startsFrom: 'cluster' });
  const fence: RecordedFence = { id: cutover.id, on: 'source', isGivenUp: true };
  return amendRecord(situation, { ...next, fence }, 'that the cutover is undone');
}

/** In the record, it outlasts the agent that saw it and the source itself. */
export function recordStranding(situation: Situation): Step | undefined {
  const { record, handover, missingState } = situation;
  const { generation } = record;
  const { stranded } = handover ?? {};
  if (missingState || !stranded || generation?.cutover?.id !== stranded.cutoverId) return undefined;
  if (generation.cutover.strandedFrom !== undefined) return undefined;
  const cutover = { ...generation.cutover, strandedFrom: stranded.revision };
  return amendRecord(situation, { generation: { ...generation, cutover } }, 'that the source took a write');
}
