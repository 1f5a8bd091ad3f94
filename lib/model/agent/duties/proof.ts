// One try at showing, for one request, that a side may hand over.
import type { Proof } from '../../replication/copy';
import type { RecordedFence } from '../../state/record';
import { isFenceRecorded } from '../decide/handover';
import type { Situation } from '../decide/situation';
import { fenceForHandOver } from '../decide/step-down';
import type { Duties, ProofResult, ProofTerms, Proving } from '../jobs';
import { wanted } from '../supervision';
import type { Occasion } from './turns';

/** If it is not recorded by then, the side may have moved. Under a fence only its users and roles can. */
const PROOF_LASTS_MS = { unfenced: 3_000, fenced: 10_000 };

type Asked = ProofTerms['request'];

export interface ProofMemory {
  readonly request: Asked;
  readonly progress?: Proving;
  readonly end?: ProofResult & { readonly atMs: number };
}

function fenceFor(situation: Situation, request: Asked): RecordedFence {
  if (request.kind === 'handOver') return fenceForHandOver(situation, request);
  return { id: request.id, on: request.kind === 'cutover' ? 'source' : 'copy' };
}

/** `refusal` ends it before it has begun. */
export function beginProof(request: Asked, { situation, now }: Occasion, refusal?: string): ProofMemory {
  // An earlier try may have raised it, and have a write to the record on its way. Only the record can settle that.
  const failure = isFenceRecorded(situation, request.id)
    ? `The member was interrupted while the ${fenceFor(situation, request).on} was fenced.`
    : refusal;
  return { request, end: failure === undefined ? undefined : { failure, atMs: now.steadyMs } };
}

/** With the news of its job. Undefined if another request is asked for, or none. */
export function updateProof(
  before: ProofMemory | undefined,
  request: Asked | undefined,
  occasion: Occasion,
): ProofMemory | undefined {
  if (!request || before?.request.id !== request.id) return undefined;
  if (before.end) return before;
  const { jobs, situation } = occasion;
  const end = wanted(jobs.ended.prove);
  const run = end ?? wanted(jobs.running.prove);
  const progress = run?.key === request.id ? run.progress : undefined;
  if (!progress?.fence && isFenceRecorded(situation, request.id)) return beginProof(request, occasion);
  if (end?.key !== request.id) return { request, progress };
  return { request, progress, end: { ...(end.result ?? { failure: String(end.failure?.reason) }), atMs: end.atMs } };
}

/** Whether it is too old to act on. */
export function hasLapsed({ progress, end }: ProofMemory, { now }: Occasion): boolean {
  const lastsMs = PROOF_LASTS_MS[progress?.fence ? 'fenced' : 'unfenced'];
  return end !== undefined && 'revision' in end && now.steadyMs - end.atMs > lastsMs;
}

export function proofDuty(proof: ProofMemory | undefined, situation: Situation): Duties['prove'] {
  if (!proof || proof.end) return undefined;
  const { request } = proof;
  const isRecorded = isFenceRecorded(situation, request.id);
  return { key: request.id, terms: { situation, request, fence: fenceFor(situation, request), isRecorded } };
}

export function reportOfProof({ request: { id }, progress, end }: ProofMemory): Proof {
  if (end) return { id, phase: 'done', ...('revision' in end ? { revision: end.revision } : { failure: end.failure }) };
  const { phase = 'beginning', fence, survey } = progress ?? {};
  return { id, phase, wantsFence: fence === 'wanted' || undefined, survey };
}
