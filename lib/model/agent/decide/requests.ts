import type { RequestOf } from '../../state/operator-request';
import { takeUpUndo } from './handover';
import { takeUpRecovery, takeUpRestore } from './restore';
import { answerTo, steppedDownOf, type Situation } from './situation';
import { takeUpTakeOver } from './standby';
import type { Step } from './step';
import { takeUpHandOver } from './step-down';

/** This member's next step on an operator's request, if it has one. */
export function followRequest(situation: Situation): Step | undefined {
  const { request, refusal, self, listed } = situation;
  if (refusal && !answerTo(situation, refusal.id)) return { kind: 'answer', answer: refusal };
  if (!request || answerTo(situation, request.id)) return undefined;
  switch (request.kind) {
    case 'restore':
      return takeUpRestore(situation, request);
    case 'recover':
      return takeUpRecovery(situation, request);
    case 'undoCutover':
      return takeUpUndo(situation, request);
    case 'handOver':
      return takeUpHandOver(situation, request);
    case 'takeOver':
      return takeUpTakeOver(situation, request);
    case 'snapshot': {
      const { id, volumeId, pin, extraKeys } = request;
      return volumeId === self.volumeId && listed?.healthy ? { kind: 'takeSnapshot', id, pin, extraKeys } : undefined;
    }
    case 'revert':
      return request.volumeId === self.volumeId ? takeUpRevert(situation, request) : undefined;
    case 'unlock':
    case 'replace':
    case 'cutover':
    case 'catchUp':
      return undefined;
  }
}

/** The agents' port is open when the clients' is not, and a write to a copy or a closed cluster would be lost or do harm. */
function takeUpRevert(situation: Situation, { id, part, upload, replyTo }: RequestOf<'revert'>): Step | undefined {
  const { record, spec, listed } = situation;
  if (record.generation?.phase !== 'live' || record.restore || record.fence || spec.closing || steppedDownOf(situation))
    return { kind: 'answer', answer: { id, failure: 'the cluster is not open to clients' } };
  return listed?.healthy ? { kind: 'revert', id, part, upload, replyTo } : undefined;
}
