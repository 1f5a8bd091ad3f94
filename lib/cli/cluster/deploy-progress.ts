import { DescribeStackEventsCommand, type StackEvent } from '@aws-sdk/client-cloudformation';
import { deadline } from '../../aws/client-config';
import type { StackResource, StackSummary } from '../../aws/stacks';
import { Wait } from '../../heartbeat/wait';
import { isBusy } from '../../model/deploy/stack-status';
import { messageOf } from '../../model/errors';
import type { Progress, WaitState } from '../../model/heartbeat/formats';
import { parseAttemptPhysicalId } from '../../model/heartbeat/wait-address';
import { RESOURCE_TYPES } from '../../model/layout';
import type { Context } from '../context';

export interface WaitProgress {
  readonly name: string;
  readonly state: WaitState['state'] | 'unknown';
  readonly phase?: string;
  readonly done?: number;
  readonly total?: number;
  readonly detail?: string;
  readonly secondsLeft?: number;
  /** By S3's clock. Absent until the first heartbeat. */
  readonly heartbeatAgeSeconds?: number;
  /** Why it failed, or why it is unknown. */
  readonly reason?: string;
}

/** So that a wait's JSON has every field, whatever its state. */
const UNKNOWN: Omit<Record<keyof WaitProgress, undefined>, 'name' | 'state'> = {
  phase: undefined,
  done: undefined,
  total: undefined,
  detail: undefined,
  secondsLeft: undefined,
  heartbeatAgeSeconds: undefined,
  reason: undefined,
};

/** A deploy that is under way, or that failed. */
export interface DeployStanding {
  /** The logical ids of the resources that CloudFormation is working on. */
  readonly inProgress: readonly string[];
  readonly failure: string | null;
}

/** Estimates from the pace since a phase was first seen, so it needs no clock but this one. */
export class Estimator {
  private readonly paces = new Map<string, { stage: string; first: Sample; last: Sample }>();

  secondsLeft(attemptId: string, { run, phase, done, total }: Progress, atMs: number): number | undefined {
    if (done === undefined || total === undefined) return undefined;
    const stage = JSON.stringify([run, phase]);
    const pace = this.paces.get(attemptId);
    if (pace?.stage !== stage || done < pace.last.done) {
      this.paces.set(attemptId, { stage, first: { done, atMs }, last: { done, atMs } });
      return undefined;
    }
    if (done > pace.last.done) pace.last = { done, atMs };
    const { first, last } = pace;
    if (last.done === first.done) return undefined;
    return Math.round((Math.max(0, total - done) * (last.atMs - first.atMs)) / (last.done - first.done) / 1000);
  }
}

interface Sample {
  readonly done: number;
  readonly atMs: number;
}

/** Reads a stack's waits. It goes by the resources, since a stack has no outputs while it is being created. */
export class DeployProgress {
  private readonly estimator = new Estimator();

  constructor(private readonly context: Context) {}

  async waits(stack: StackSummary): Promise<WaitProgress[]> {
    const waits: WaitProgress[] = [];
    for (const { type, logicalId, physicalId, status } of await this.context.stacks.resources(stack.id)) {
      const address = type === RESOURCE_TYPES.attempt && parseAttemptPhysicalId(physicalId ?? '');
      if (!address || status.startsWith('DELETE')) continue;
      const name = logicalId.replace(/Attempt[0-9A-F]{8}[0-9a-f]{12}$/, '');
      const wait = new Wait(this.context.bucket(address.bucket), address.prefix, this.context.stacks);
      // The stack's outcome can still be followed by someone who may not read the bucket.
      const progress = await this.read(wait, address.attemptId).catch((error: unknown) => ({
        state: 'unknown' as const,
        reason: messageOf(error),
      }));
      if (progress) waits.push({ name, ...UNKNOWN, ...progress });
    }
    return waits;
  }

  async standing(stack: StackSummary, resources: readonly StackResource[]): Promise<DeployStanding | undefined> {
    const hasFailed = /ROLLBACK|FAILED/.test(stack.status);
    if (!hasFailed && !isBusy(stack.status)) return undefined;
    return {
      inProgress: resources.filter(({ status }) => isBusy(status)).map(({ logicalId }) => logicalId),
      failure: hasFailed ? ((await this.firstFailure(stack)) ?? stack.reason ?? null) : null,
    };
  }

  /** What went wrong first in the latest operation. The events keep it after a rollback has deleted the bucket. */
  async firstFailure(stack: StackSummary): Promise<string | undefined> {
    let failure: string | undefined;
    let token: string | undefined;
    do {
      const command = new DescribeStackEventsCommand({ StackName: stack.id, NextToken: token });
      const page = await this.context.cloudFormation.send(command, deadline());
      for (const event of page.StackEvents ?? []) {
        const { LogicalResourceId: id, ResourceStatus: status = '', ResourceStatusReason: reason } = event;
        if (startsOperation(stack, event)) return failure;
        if (status.endsWith('FAILED') && reason && !reason.endsWith('cancelled')) failure = `${id}: ${reason}`;
      }
      token = page.NextToken;
    } while (token);
    return failure;
  }

  private async read(wait: Wait, attemptId: string): Promise<Omit<WaitProgress, 'name'> | undefined> {
    const attempt = await wait.attempt();
    // The resource for the earlier inputs stays in the stack until the deploy is over.
    if (attempt?.id !== attemptId) return undefined;
    const { state } = await wait.stateOf(attempt);
    if (state === 'passed') return { state };
    const outcome = await wait.outcome(attempt);
    if (state === 'failed' || outcome?.succeeded === false) return { state: 'failed', reason: outcome?.reason };
    const heartbeat = await wait.storedHeartbeat(attempt);
    if (!heartbeat) return { state };
    const { phase, done, total, detail } = heartbeat.value;
    const secondsLeft = this.estimator.secondsLeft(attemptId, heartbeat.value, performance.now());
    return { state, phase, done, total, detail, secondsLeft, heartbeatAgeSeconds: Math.round(heartbeat.ageSeconds) };
  }
}

function startsOperation(stack: StackSummary, { PhysicalResourceId, ResourceStatus }: StackEvent): boolean {
  return PhysicalResourceId === stack.id && /^(CREATE|UPDATE|IMPORT|DELETE)_IN_PROGRESS$/.test(ResourceStatus ?? '');
}
