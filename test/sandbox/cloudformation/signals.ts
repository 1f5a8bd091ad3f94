import { validationError } from '../errors';
import type { Readings } from '../readings';
import type { Stack } from './stack';

export interface Signal {
  readonly uniqueId: string;
  readonly status: string;
}

const LISTENING_STACK = ['CREATE_IN_PROGRESS', 'UPDATE_IN_PROGRESS', 'UPDATE_ROLLBACK_IN_PROGRESS'];
const LISTENING_RESOURCE = ['CREATE_IN_PROGRESS', 'UPDATE_IN_PROGRESS'];

/** The signals that a stack has been sent in the current phase of its operation. */
export class Signals {
  private readonly received = new Map<string, Map<string, Signal>>();
  private readonly listeners = new Map<string, (signal: Signal) => void>();

  constructor(private readonly stack: Stack) {}

  /** A rollback does not count the signals of the update that it undoes. */
  reset(): void {
    this.received.clear();
  }

  receive(logicalId: string, signal: Signal, earlySignals: Readings['earlySignals']): void {
    const { stack } = this;
    const { uniqueId, status } = signal;
    if (uniqueId.length < 1 || uniqueId.length > 64) {
      throw validationError(
        `1 validation error detected: Value '${uniqueId}' at 'uniqueId' failed to satisfy constraint: Member must have length between 1 and 64`,
      );
    }
    if (status !== 'SUCCESS' && status !== 'FAILURE') throw validationError(`Status '${status}' is not valid`);
    if (!LISTENING_STACK.includes(stack.status)) {
      throw validationError(`Stack ${stack.id} is in ${stack.status} state and cannot be signaled`);
    }
    const resource = stack.resources.get(logicalId);
    if (!resource && !stack.deployment?.resources.has(logicalId)) {
      throw validationError(`Resource ${logicalId} does not exist for stack ${stack.name}`);
    }
    if (!LISTENING_RESOURCE.includes(resource?.status ?? '')) {
      if (earlySignals === 'lost') return;
      if (earlySignals === 'refused') {
        throw validationError(`Resource ${logicalId} is not in progress and cannot be signaled`);
      }
    }

    const received = this.received.get(logicalId) ?? new Map<string, Signal>();
    const earlier = received.get(uniqueId);
    if (earlier && (status === 'SUCCESS' || earlier.status === 'FAILURE')) {
      throw validationError(
        `Signal with ID ${uniqueId} for resource ${logicalId} already exists. Signals may only be updated with a FAILURE status.`,
      );
    }
    this.received.set(logicalId, received.set(uniqueId, signal));
    this.listeners.get(logicalId)?.(signal);
  }

  /** Hands over the signals so far, then each new one, until the function that it returns is called. */
  listen(logicalId: string, listener: (signal: Signal) => void): () => void {
    this.received.get(logicalId)?.forEach((signal) => listener(signal));
    this.listeners.set(logicalId, listener);
    return () => void this.listeners.delete(logicalId);
  }
}
