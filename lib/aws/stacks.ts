import {
  DescribeStackResourceCommand,
  DescribeStacksCommand,
  ListStackResourcesCommand,
  SignalResourceCommand,
  type CloudFormationClient,
} from '@aws-sdk/client-cloudformation';
import { deadline, hasErrorName } from './client-config';

export interface StackSummary {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly reason?: string;
}

export interface StackResource {
  readonly logicalId: string;
  readonly physicalId?: string;
  readonly type: string;
  readonly status: string;
}

/** CloudFormation has no typed errors for these calls: only the text tells one refusal from another. */
export function isRefusal(error: unknown, wording: RegExp): boolean {
  return hasErrorName(error, 'ValidationError') && wording.test(error.message);
}

/** CloudFormation's stacks, each named by its name or its id. */
export class Stacks {
  constructor(private readonly client: CloudFormationClient) {}

  async find(stack: string): Promise<StackSummary | undefined> {
    try {
      const [found] =
        (await this.client.send(new DescribeStacksCommand({ StackName: stack }), deadline())).Stacks ?? [];
      if (!found?.StackId || !found.StackName || !found.StackStatus) return undefined;
      return { id: found.StackId, name: found.StackName, status: found.StackStatus, reason: found.StackStatusReason };
    } catch (error) {
      if (isRefusal(error, /does not exist/)) return undefined;
      throw error;
    }
  }

  async status(stack: string): Promise<string> {
    return (await this.find(stack))?.status ?? 'DELETE_COMPLETE';
  }

  /** Undefined until CloudFormation has started on the resource. */
  async resourceStatus(stack: string, logicalId: string): Promise<string | undefined> {
    const command = new DescribeStackResourceCommand({ StackName: stack, LogicalResourceId: logicalId });
    try {
      return (await this.client.send(command, deadline())).StackResourceDetail?.ResourceStatus;
    } catch (error) {
      if (isRefusal(error, /does not exist/)) return undefined;
      throw error;
    }
  }

  async resources(stack: string): Promise<StackResource[]> {
    const resources: StackResource[] = [];
    let token: string | undefined;
    do {
      const command = new ListStackResourcesCommand({ StackName: stack, NextToken: token });
      const page = await this.client.send(command, deadline());
      for (const summary of page.StackResourceSummaries ?? []) {
        resources.push({
          logicalId: summary.LogicalResourceId ?? '',
          physicalId: summary.PhysicalResourceId,
          type: summary.ResourceType ?? '',
          status: summary.ResourceStatus ?? '',
        });
      }
      token = page.NextToken;
    } while (token);
    return resources;
  }

  /** A signal that was sent before counts as delivered. Any other refusal throws. */
  async signal(stack: string, logicalId: string, uniqueId: string, succeeded: boolean): Promise<void> {
    const command = new SignalResourceCommand({
      StackName: stack,
      LogicalResourceId: logicalId,
      UniqueId: uniqueId,
      Status: succeeded ? 'SUCCESS' : 'FAILURE',
    });
    try {
      await this.client.send(command, deadline());
    } catch (error) {
      if (!isRefusal(error, /already exists/)) throw error;
    }
  }
}
