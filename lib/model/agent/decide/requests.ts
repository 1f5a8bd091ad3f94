import { takeUpUndo } from './handover';
import { takeUpRecovery, takeUpRestore } from './restore';
import { answerTo, type Situation } from './situation';
import type { Step } from './step';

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
    case 'snapshot': {
      const { id, volumeId, pin, extraKeys } = request;
      return volumeId === self.volumeId && listed?.healthy ? { kind: 'takeSnapshot', id, pin, extraKeys } : undefined;
    }
    case 'unlock':
    case 'replace':
    case 'cutover':
      return undefined;
  }
}
