// What every member does about fences, and for a copy until its source leaves the template.
import type { RecordedFence } from '../../state/record';
import { holdsCopy, passesClientsOn } from '../decide/copy';
import { fenceToLift, undoAskedFor } from '../decide/handover';
import type { HandoverView } from '../decide/observation';
import type { Situation } from '../decide/situation';
import { handOverAskedFor } from '../decide/step-down';
import type { Duties } from '../jobs';
import { keyOf } from '../supervision';
import { beginProof, hasLapsed, proofDuty, reportOfProof, updateProof, type ProofMemory } from './proof';
import type { Occasion, Tended } from './turns';

export interface HandoverMemory extends Pick<HandoverView, 'liftedId' | 'stranded'> {
  /** The last fence that this agent has raised and not lifted, or may have. */
  readonly raised?: RecordedFence;
  readonly undo?: ProofMemory;
  readonly handOver?: ProofMemory;
}

export function tendHandover(before: HandoverMemory | undefined, occasion: Occasion): Tended<HandoverMemory> {
  const { situation } = occasion;
  const { record, spec } = situation;
  // The agent before this one may have raised it late.
  const memory = afterJobs(
    before ?? {
      raised: record.abandoned && {
        id: record.abandoned.id,
        on: record.abandoned.fenced === 'primary' ? 'primary' : 'source',
      },
    },
    occasion,
  );
  const fence = fenceToLift(situation, memory.raised);
  const isOwn = fence?.id === memory.raised?.id;
  const terms = { situation };
  const duties: Duties = {
    // So the copy outlasts the loss of the member that follows the source.
    keepLeases: holdsCopy(situation) ? { key: String(record.generation?.token), terms } : undefined,
    door: passesClientsOn(situation) ? { key: '', terms } : undefined,
    lift: fence && { key: keyOf(fence.id, isOwn, spec.sourceCluster), terms: { situation, fence, isOwn } },
    prove: proofDuty(memory.undo ?? memory.handOver, situation),
    ...watchingSource(situation),
  };
  return { memory, duties };
}

function afterJobs(before: HandoverMemory, occasion: Occasion): HandoverMemory {
  const { prove, lift, watchSource } = occasion.jobs.ended;
  const lifted = lift?.isDone ? lift.terms : undefined;
  const unlifted = lifted?.isOwn && lifted.fence.id === before.raised?.id ? undefined : before.raised;
  const revision = watchSource?.result;
  return {
    raised: prove?.progress?.fence === 'raised' ? prove.terms.fence : unlifted,
    liftedId: lifted?.fence.id ?? before.liftedId,
    stranded:
      watchSource && revision !== undefined ? { cutoverId: watchSource.terms.cutoverId, revision } : before.stranded,
    undo: undoing(before.undo, occasion),
    handOver: handingOver(before.handOver, occasion),
  };
}

/** It does not lapse, since the standby checks what is offered. */
function handingOver(before: ProofMemory | undefined, occasion: Occasion): ProofMemory | undefined {
  const request = handOverAskedFor(occasion.situation);
  return updateProof(before, request, occasion) ?? (request && beginProof(request, occasion));
}

function undoing(before: ProofMemory | undefined, occasion: Occasion): ProofMemory | undefined {
  const request = undoAskedFor(occasion.situation);
  const proof = updateProof(before, request, occasion);
  if (proof && !hasLapsed(proof, occasion)) return proof;
  // A member restarts just after a cutover, and a lone one could reach no copy meanwhile.
  return request && occasion.situation.listed?.healthy ? beginProof(request, occasion) : undefined;
}

/** A source takes writes if it was never fenced, or if somebody disarms its alarms. */
function watchingSource(situation: Situation): Duties {
  const { sourceCluster, members } = situation.spec;
  const cutover = situation.record.generation?.cutover;
  if (!cutover || !sourceCluster) return {};
  const { id: cutoverId, revision: after, strandedFrom } = cutover;
  const key = keyOf(cutoverId, sourceCluster);
  return {
    mirrorLeases: { key: keyOf(key, members), terms: { situation } },
    watchSource: strandedFrom === undefined ? { key, terms: { situation, cutoverId, after } } : undefined,
  };
}

export function handoverViewOf({ liftedId, stranded, undo, handOver }: HandoverMemory): HandoverView {
  return { liftedId, stranded, undo: undo && reportOfProof(undo), handOver: handOver && reportOfProof(handOver) };
}
