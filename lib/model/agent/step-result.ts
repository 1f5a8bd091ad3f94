import type { Failure } from '../errors';
import { describeStep, type Step } from './decide/step';

/**
 * How long a step may keep failing before it fails the deploy. The longer ones allow for a new role's permissions to
 * spread. Other steps wait on something else, and are left to the watchdog.
 */
const PATIENCE_SECONDS: Partial<Record<Step['kind'], number>> = {
  formatVolume: 5,
  mountVolume: 5,
  remember: 5,
  startEtcd: 5,
  installEtcd: 180,
  issueCertificates: 180,
};

const PASSIVE_STATES: Partial<Record<Step['kind'], StepResult['state']>> = {
  idle: 'idle',
  wait: 'waiting',
  blocked: 'fault',
};

/** What became of a step. */
export type Outcome =
  | { readonly state: 'done' }
  | { readonly state: 'under way'; readonly detail?: string }
  | { readonly state: 'failed'; readonly failure: Failure };

/** What the member reports of that. */
export interface StepResult {
  readonly message: string;
  /** `done` changed something, so the next step can follow at once. */
  readonly state: 'idle' | 'done' | 'waiting' | 'fault';
  readonly failing?: { readonly kind: Step['kind']; readonly sinceMs: number };
}

export function resultOf(before: StepResult | undefined, step: Step, outcome: Outcome, nowMs: number): StepResult {
  const message = describeStep(step);
  if (outcome.state === 'done') return { state: PASSIVE_STATES[step.kind] ?? 'done', message };
  if (outcome.state === 'under way')
    return { state: 'waiting', message: outcome.detail ? `${message}: ${outcome.detail}` : message };
  const failing = before?.failing?.kind === step.kind ? before.failing : { kind: step.kind, sinceMs: nowMs };
  const isOutOfPatience = nowMs - failing.sinceMs >= (PATIENCE_SECONDS[step.kind] ?? Infinity) * 1000;
  const { reason, isPermanent } = outcome.failure;
  return { state: isPermanent || isOutOfPatience ? 'fault' : 'waiting', message: `${message}: ${reason}`, failing };
}
