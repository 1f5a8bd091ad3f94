import { describeStep, type Step } from '../../model/agent/decide/step';
import { messageOf, PermanentError } from '../../model/errors';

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

export interface StepResult {
  readonly message: string;
  /** `done` changed something, so the next step can follow at once. */
  readonly state: 'idle' | 'done' | 'waiting' | 'fault';
}

/** Turns what became of each step into what the member reports. */
export class StepResults {
  private failing?: { kind: Step['kind']; sinceMs: number };

  finished(step: Step, stillMissing: string | void): StepResult {
    this.failing = undefined;
    const message = describeStep(step);
    if (stillMissing) return { state: 'waiting', message: `${message}: ${stillMissing}` };
    const states: Partial<Record<Step['kind'], StepResult['state']>> = {
      idle: 'idle',
      wait: 'waiting',
      blocked: 'fault',
    };
    return { state: states[step.kind] ?? 'done', message };
  }

  failed(step: Step, error: unknown, nowMs: number): StepResult {
    if (this.failing?.kind !== step.kind) this.failing = { kind: step.kind, sinceMs: nowMs };
    const outOfPatience = nowMs - this.failing.sinceMs >= (PATIENCE_SECONDS[step.kind] ?? Infinity) * 1000;
    const state = error instanceof PermanentError || outOfPatience ? 'fault' : 'waiting';
    return { state, message: `${describeStep(step)}: ${messageOf(error)}` };
  }
}
