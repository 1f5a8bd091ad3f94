import type { Proof } from '../../replication/copy';
import type { RecordedFence } from '../../state/record';
import { amendRecord, type Situation } from './situation';
import type { Step } from './step';

/** Answers a failure, or records the fence that a proof is ready to raise. */
export function awaitProof(
  situation: Situation,
  fence: RecordedFence,
  { failure, wantsFence }: Pick<Proof, 'failure' | 'wantsFence'>,
): Step | undefined {
  if (failure) return { kind: 'answer', answer: { id: fence.id, failure } };
  return wantsFence && !situation.record.fence
    ? amendRecord(situation, { fence }, `that the ${fence.on} is to be fenced`)
    : undefined;
}
