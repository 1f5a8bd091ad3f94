import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { CloudFormation, paginateDescribeStackEvents, type StackEvent } from '@aws-sdk/client-cloudformation';
import { EC2 } from '@aws-sdk/client-ec2';
import { Lambda } from '@aws-sdk/client-lambda';
import { STS } from '@aws-sdk/client-sts';
import { Stacks } from '../../lib/aws/stacks';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { BUNDLES } from '../support/run';
import type { ClientRequest } from './client';
import { CLIENT_STACK, CLUSTER_STACK, type Settings } from './settings';

const CDK = require.resolve('aws-cdk/bin/cdk');
const APP = `node --require "${require.resolve('tsx/cjs')}" "${join(__dirname, 'app.ts')}"`;

/** The account that the environment's credentials name, through the `cdk` CLI, `cdk-etcd` and the SDK alone. */
export class Account {
  private readonly cloudFormation = new CloudFormation();
  private readonly lambda = new Lambda();
  private clientName?: string;

  /** `directory` takes the CDK's output and context. */
  constructor(
    private settings: Settings,
    private readonly directory: string,
  ) {}

  async requireOwnCredentials(): Promise<void> {
    const { Account: found } = await new STS().getCallerIdentity();
    if (found !== this.settings.account) {
      throw new Error(`Your credentials are for account ${found}, not ${this.settings.account}. Nothing was changed.`);
    }
  }

  /** Applies an edit to the app, and keeps it if the deploy succeeds. Returns whether it did. */
  async deploy(edit: Partial<Settings> = {}): Promise<boolean> {
    const settings = { ...this.settings, ...edit };
    const succeeded = await this.cdk(settings, 'deploy', '--require-approval', 'never', '--progress', 'events');
    if (succeeded) this.settings = settings;
    return succeeded;
  }

  destroy(): Promise<boolean> {
    return this.cdk(this.settings, 'destroy', '--force');
  }

  /** Runs `cdk-etcd` with `--json`. */
  async cli(...args: string[]): Promise<{ code: number; answer: any }> {
    const command = [join(BUNDLES, 'cdk-etcd.js'), ...args, '--json'];
    const child = spawn(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'] });
    const [printed, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    const answer = JSON.parse(printed);
    return { code, answer: 'error' in answer ? null : answer };
  }

  async status(): Promise<ClusterStatus> {
    return (await this.cli('status', CLUSTER_STACK)).answer;
  }

  async askClient<Answer>(request: ClientRequest): Promise<Answer> {
    this.clientName ??= await this.output(CLIENT_STACK, 'FunctionName');
    const input = { FunctionName: this.clientName, Payload: JSON.stringify(request) };
    const { FunctionError, Payload } = await this.lambda.invoke(input);
    const answer = JSON.parse(Payload!.transformToString());
    if (FunctionError) throw new Error(`The client failed: ${answer.errorMessage}`);
    return answer;
  }

  async terminate(instanceId: string): Promise<void> {
    await new EC2().terminateInstances({ InstanceIds: [instanceId] });
  }

  async stackStatus(stack = CLUSTER_STACK): Promise<string | undefined> {
    return (await new Stacks(this.cloudFormation).find(stack))?.status;
  }

  /** Of the cluster's stack, oldest first. */
  async events(): Promise<StackEvent[]> {
    const events: StackEvent[] = [];
    for await (const page of paginateDescribeStackEvents(
      { client: this.cloudFormation },
      { StackName: CLUSTER_STACK },
    )) {
      events.push(...page.StackEvents!);
    }
    return events.reverse();
  }

  private async output(StackName: string, key: string): Promise<string> {
    const [stack] = (await this.cloudFormation.describeStacks({ StackName })).Stacks!;
    return stack!.Outputs!.find(({ OutputKey }) => OutputKey === key)!.OutputValue!;
  }

  private async cdk(settings: Settings, ...args: string[]): Promise<boolean> {
    const all = [CDK, ...args, '--all', '--no-notices', '--app', APP, '-c', `settings=${JSON.stringify(settings)}`];
    const child = spawn(process.execPath, all, { cwd: this.directory, stdio: ['ignore', 'inherit', 'inherit'] });
    const [code] = await once(child, 'close');
    return code === 0;
  }
}
