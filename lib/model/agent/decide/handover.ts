import { isCopying, type Proof } from '../../replication/copy';
import { whyNoUndo } from '../../replication/handover';
import type { RequestOf } from '../../state/operator-request';
import { succeededBy, type ClusterRecord, type Generation, type RecordedFence } from '../../state/record';
import { amendRecord, answerTo, type Situation } from './situation';
import type { Step } from './step';

/** Whether this member may raise that request's fence. */
export function isFenceRecorded({ record: { fence }, missingState }: Situation, id: string): boolean {
  return !missingState && fence?.id === id && !fence.isGivenUp;
}

/** `raised` is this agent's last. If the agent was frozen, it may have gone up after another member had lifted it. */
export function fenceToLift(record: ClusterRecord, raised?: RecordedFence): RecordedFence | undefined {
  const { fence, abandoned } = record;
  if (fence?.isGivenUp) return fence;
  if (raised?.on === 'source' && !isCopying(record)) return undefined;
  return raised && raised.id === abandoned?.id ? raised : undefined;
}

/** Any member gives up a fence whose request has ended. Either that write lands or the cutover's does, and never both. */
export function tendFence(situation: Situation): Step | undefined {
  const { record, request, requestKnown, handover, missingState } = situation;
  const { fence } = record;
  if (!fence || missingState) return undefined;
  const { id } = fence;
  if (fence.isGivenUp) {
    return handover?.liftedId === id
      ? amendRecord(situation, { fence: undefined }, `that the ${fence.on}'s fence is lifted`)
      : undefined;
  }
  const failure = answerTo(situation, id)?.failure;
  if (!failure && (request?.id === id || !requestKnown)) return undefined;
  const reason = failure ?? `The ${fence.on} was fenced for a command that has ended.`;
  const change = { fence: { ...fence, isGivenUp: true }, abandoned: { id, reason } };
  return amendRecord(situation, change, `that the ${fence.on}'s fence is given up`);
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

function awaitProof(
  situation: Situation,
  fence: RecordedFence,
  { failure, wantsFence }: Pick<Proof, 'failure' | 'wantsFence'>,
): Step | undefined {
  if (failure) return { kind: 'answer', answer: { id: fence.id, failure } };
  return wantsFence && !situation.record.fence
    ? amendRecord(situation, { fence }, `that the ${fence.on} is to be fenced`)
    : undefined;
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
