import { randomUUID } from 'node:crypto';
import { arn, type Region } from '../account';
import type { Clock } from '../clock';
import type { Deployment } from './deployment';
import type { Operation } from './operation';
import { Signals } from './signals';

export type Properties = Record<string, any>;

/** One physical resource. A replacement is a new one, under the same logical id. */
export interface Resource {
  readonly logicalId: string;
  readonly type: string;
  /** Unset while there is nothing to delete. */
  physicalId?: string;
  attributes: Properties;
  /** As last attempted, whether or not that worked. */
  properties: Properties;
  metadata?: unknown;
  deletionPolicy?: string;
  status: string;
  reason?: string;
  updatedAt: Date;
}

export interface StackEvent {
  readonly id: string;
  readonly operationId: string;
  readonly time: Date;
  readonly logicalId: string;
  readonly physicalId?: string;
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
}

export interface Output {
  readonly key: string;
  readonly value: string;
  readonly description?: string;
  readonly exportName?: string;
}

/** What is known of a stack. `Operation` changes it. */
export class Stack {
  readonly id: string;
  readonly createdAt: Date;
  readonly resources = new Map<string, Resource>();
  /** Oldest first. */
  readonly events: StackEvent[] = [];
  readonly signals = new Signals(this);
  updatedAt?: Date;
  status = 'REVIEW_IN_PROGRESS';
  reason?: string;
  /** What the stack is at, or is on its way to. */
  deployment?: Deployment;
  /** The latest one, finished or not. */
  operation?: Operation;
  outputs: Output[] = [];
  imports = new Set<string>();
  terminationProtection = false;

  constructor(
    readonly name: string,
    readonly region: Region,
    private readonly clock: Pick<Clock, 'now'>,
  ) {
    this.id = arn('cloudformation', `stack/${name}/${randomUUID()}`, region);
    this.createdAt = clock.now();
  }

  setStatus(status: string, reason?: string): void {
    this.status = status;
    this.reason = reason;
    this.addEvent({ logicalId: this.name, physicalId: this.id, type: 'AWS::CloudFormation::Stack', status }, reason);
  }

  setResourceStatus(resource: Resource, status: string, reason?: string): void {
    Object.assign(resource, { status, reason, updatedAt: this.clock.now() });
    this.addEvent(resource, reason);
  }

  addEvent(subject: Pick<Resource, 'logicalId' | 'physicalId' | 'type' | 'status'>, reason?: string): void {
    const { logicalId, physicalId, type, status } = subject;
    // The CDK CLI sorts events by time, and would shuffle those that share a millisecond.
    const time = new Date(Math.max(this.clock.now().getTime(), (this.events.at(-1)?.time.getTime() ?? 0) + 1));
    const when = { id: randomUUID(), operationId: this.operation?.id ?? randomUUID(), time };
    this.events.push({ ...when, logicalId, physicalId, type, status, reason });
  }
}
