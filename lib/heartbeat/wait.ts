import { randomUUID } from 'node:crypto';
import type { Bucket, Stored } from '../aws/bucket';
import { hasErrorName } from '../aws/client-config';
import type { Stacks } from '../aws/stacks';
import {
  Attempt,
  Heartbeat,
  HEARTBEAT_FORMAT,
  Outcome,
  type Progress,
  type Verdict,
  type WaitState,
} from '../model/heartbeat/formats';
import { WAIT_KEYS } from '../model/layout';

const UNIQUE_ID_LIMIT = 64;

/**
 * A signal's id is the only text of ours that reaches the stack's events, so it carries the reason. It ends in part of
 * the attempt's id, in case CloudFormation takes a retry's signal for a repeat.
 */
function signalId(attempt: Attempt, text: string): string {
  const suffix = ` #${attempt.id.slice(-4)}`;
  const printable = text.replace(/\s+/g, ' ').replace(/[^\x20-\x7e]/g, '?');
  return printable.slice(0, UNIQUE_ID_LIMIT - suffix.length).trim() + suffix;
}

/** AWS documents no pattern for the id, but only these characters are known to pass. */
function plain(id: string): string {
  return id.replace(/[^A-Za-z0-9]+/g, '-');
}

/** One HeartbeatWaitCondition, as its workers and its watchdog see it. */
export class Wait {
  constructor(
    readonly bucket: Bucket,
    readonly prefix: string,
    private readonly stacks: Stacks,
  ) {}

  /** The latest attempt, if there has been one. */
  async attempt(): Promise<Attempt | undefined> {
    return (await this.bucket.read(this.prefix + WAIT_KEYS.attempt, Attempt))?.value;
  }

  stackStatus(attempt: Attempt): Promise<string> {
    return this.stacks.status(attempt.stackId);
  }

  async stateOf(attempt: Attempt): Promise<WaitState> {
    if (attempt.withdrawn) return { state: 'failed' };
    for (const link of attempt.links) {
      const status = await this.stacks.resourceStatus(attempt.stackId, link);
      if (status === 'CREATE_IN_PROGRESS') return { state: 'open', link };
      if (status === 'CREATE_FAILED') return { state: 'failed' };
      // A deleted one is left from an earlier attempt with the same inputs.
      if (status === undefined || status.startsWith('DELETE')) return { state: 'pending' };
    }
    return { state: 'passed' };
  }

  beat(attempt: Attempt, progress: Progress): Promise<void> {
    const heartbeat: Heartbeat = { ...progress, format: HEARTBEAT_FORMAT, beat: randomUUID() };
    return this.bucket.write(this.prefix + WAIT_KEYS.heartbeat(attempt.id), heartbeat);
  }

  async heartbeat(attempt: Attempt): Promise<Heartbeat | undefined> {
    return (await this.storedHeartbeat(attempt))?.value;
  }

  storedHeartbeat(attempt: Attempt): Promise<Stored<Heartbeat> | undefined> {
    return this.bucket.read(this.prefix + WAIT_KEYS.heartbeat(attempt.id), Heartbeat);
  }

  async outcome(attempt: Attempt): Promise<Outcome | undefined> {
    return (await this.bucket.read(this.prefix + WAIT_KEYS.outcome(attempt.id), Outcome))?.value;
  }

  /** The first outcome stands, so a worker and the watchdog can never signal different ones. Returns that one. */
  async settle(attempt: Attempt, proposal: Verdict): Promise<Outcome> {
    const outcome: Outcome = { ...proposal, format: HEARTBEAT_FORMAT };
    if (await this.bucket.create(this.prefix + WAIT_KEYS.outcome(attempt.id), outcome)) return outcome;
    const standing = await this.outcome(attempt);
    if (!standing) throw new Error(`The outcome of attempt ${attempt.id} was deleted`);
    return standing;
  }

  /** For a link that is open: CloudFormation may refuse or lose a signal sent earlier. */
  async deliver(attempt: Attempt, link: string, { succeeded, reason }: Verdict): Promise<void> {
    const id = signalId(attempt, reason || (succeeded ? 'done' : 'failed'));
    const send = (uniqueId: string): Promise<void> => this.stacks.signal(attempt.stackId, link, uniqueId, succeeded);
    if (succeeded) return send(plain(id));
    await send(id).catch((error: unknown) => {
      if (!hasErrorName(error, 'ValidationError')) throw error;
      return send(plain(id));
    });
  }
}
