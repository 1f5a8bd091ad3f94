import type { Failure } from '../../errors';
import type { Answer } from '../../state/operator-request';
import type { Situation } from '../decide/situation';
import { isWithdrawn } from '../decide/stage';
import { isLong, type LongStep, type ShortStep, type Step } from '../decide/step';
import type { JobNews } from '../jobs';
import type { Outcome } from '../step-result';
import { wanted } from '../supervision';
import type { Occasion, Tended } from './turns';

/** How the last long step ended, for when `decide` asks for that step again. */
export interface LongStepEnd {
  readonly key: string;
  readonly answer?: Answer;
  readonly failure?: Failure;
  /** A failure stays the step's outcome during the next try, so that the tries back off and the status holds still. */
  readonly isTold?: boolean;
}

/** What the loop itself is to do, or how the step stands if there is nothing. */
export type Action = { readonly perform: ShortStep } | { readonly outcome: Outcome };

function keyOfStep(step: LongStep): string {
  return [step.kind, 'id' in step ? step.id : [], 'revision' in step ? step.revision : []].flat().join(' ');
}

/** Under an open snapshot a defragmentation would stop etcd and then wait, and two snapshots would share a name. */
export function needsDatabase(step: Step | undefined): boolean {
  return step?.kind === 'takeSnapshot' || step?.kind === 'closeCluster' || step?.kind === 'defragment';
}

/** One runs at a time. The loop, and not the job, writes its answer: the note has one writer. */
export function tendLongStep(
  before: LongStepEnd | undefined,
  step: Step,
  { situation, jobs }: Occasion,
): Tended<LongStepEnd | undefined> & { action: Action } {
  const end = endOf(jobs.ended.step) ?? before;
  const run = jobs.running.step;
  const duties = { step: run && isAbandoned(run.terms.step, situation) ? undefined : wanted(run) };
  if (!isLong(step)) return { memory: end?.answer && end, duties, action: { perform: step } };

  const key = keyOfStep(step);
  const own = end?.key === key ? end : undefined;
  const { answer, failure } = own ?? {};
  if (answer) return { memory: undefined, duties, action: { perform: { kind: 'answer', answer } } };
  if (own && !failure) return { memory: undefined, duties, action: { outcome: { state: 'done' } } };

  const memory = own && { ...own, isTold: true };
  const isBarred = needsDatabase(step) && (jobs.running.snapshot ?? jobs.running.bridge);
  const obstacle =
    run && run.key !== key ? 'earlier work has yet to end' : isBarred ? 'a snapshot has yet to end' : undefined;
  const detail = obstacle ?? run?.progress?.phase;
  const outcome: Outcome = failure && !detail ? { state: 'failed', failure } : { state: 'under way', detail };
  const mayBegin = !run && !obstacle && (!own || own.isTold);
  return { memory, duties: mayBegin ? { step: { key, terms: { situation, step } } } : duties, action: { outcome } };
}

function endOf(end: JobNews['ended']['step']): LongStepEnd | undefined {
  if (!end || !(end.isDone || end.failure)) return undefined;
  const {
    key,
    failure,
    result,
    terms: { step },
  } = end;
  if (!failure) return { key, answer: result?.answer };
  // Whoever asked for a snapshot or a revert is waiting to hear. The other tasks are tried again unless that is hopeless.
  const isTold =
    ['takeSnapshot', 'closeCluster', 'revert'].includes(step.kind) || (failure.isPermanent && step.kind !== 'stage');
  return isTold && 'id' in step ? { key, answer: { id: step.id, failure: failure.reason } } : { key, failure };
}

/** A staging or a rehearsal can take hours, and every other long step would wait for it. A revert ends with its command. */
function isAbandoned(step: LongStep, situation: Situation): boolean {
  if (step.kind === 'stage') return isWithdrawn(situation, step.id);
  if (step.kind === 'revert') return situation.requestKnown && situation.request?.id !== step.id;
  return step.kind === 'rehearseUpgrade' && !situation.record.roll;
}
