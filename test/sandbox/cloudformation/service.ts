import { GetObjectCommand } from '@aws-sdk/client-s3';
import { randomUUID } from 'node:crypto';
import type { Cloud } from '../cloud';
import { AwsError, messageOf, Unmodelled, validationError } from '../errors';
import { plan, type Plan } from './changes';
import { Deployment } from './deployment';
import { Exports } from './exports';
import { Operation } from './operation';
import { Stack } from './stack';
import { parseTemplate, resolveParameters } from './template';

export interface ChangeSet {
  readonly id: string;
  readonly name: string;
  readonly description?: string;
  readonly createdAt: Date;
  readonly stack: Stack;
  readonly deployment: Deployment;
  readonly plan: Plan;
  executed: boolean;
}

const UPDATABLE = ['CREATE_COMPLETE', 'UPDATE_COMPLETE', 'UPDATE_ROLLBACK_COMPLETE'];
const LARGEST_INLINE_TEMPLATE = 51_200;
const LARGEST_TEMPLATE = 1_000_000;

/** The region's stacks and change sets, and the rules for when an operation may start. Inputs are the API's. */
export class CloudFormation {
  /** Oldest first, deleted ones included. */
  readonly stacks: Stack[] = [];
  readonly exports = new Exports(this.stacks);
  private readonly changeSets = new Set<ChangeSet>();

  constructor(private readonly cloud: Cloud) {}

  /** A deleted stack is found by its id only. */
  find(nameOrId: string): Stack | undefined {
    return this.stacks.find(
      ({ id, name, status }) => id === nameOrId || (name === nameOrId && status !== 'DELETE_COMPLETE'),
    );
  }

  stack(nameOrId: string): Stack {
    const stack = this.find(nameOrId);
    if (!stack) throw validationError(`Stack with id ${nameOrId} does not exist`);
    return stack;
  }

  async createStack(input: any): Promise<Stack> {
    const stack = this.newStack(input.StackName);
    const deployment = await this.prepare(stack, input);
    this.register(stack);
    stack.terminationProtection = input.EnableTerminationProtection === 'true';
    new Operation(this.cloud, stack).create(deployment);
    return stack;
  }

  async updateStack(input: any): Promise<Stack> {
    const stack = this.updatable(input.StackName);
    const deployment = await this.prepare(stack, input);
    if ((await plan(stack, deployment)).isEmpty) throw validationError('No updates are to be performed.');
    this.dropChangeSets(this.updatable(stack.id));
    new Operation(this.cloud, stack).update(deployment);
    return stack;
  }

  deleteStack(nameOrId: string, retained: readonly string[]): void {
    const stack = this.find(nameOrId);
    if (!stack || stack.status === 'DELETE_COMPLETE' || stack.status === 'DELETE_IN_PROGRESS') return;
    if (stack.terminationProtection) {
      throw validationError(`Stack [${stack.name}] cannot be deleted while TerminationProtection is enabled`);
    }
    if (/^UPDATE_.*IN_PROGRESS$/.test(stack.status)) {
      throw validationError(`Stack [${stack.name}] cannot be deleted while in status ${stack.status}`);
    }
    this.dropChangeSets(stack);
    new Operation(this.cloud, stack).delete(retained);
  }

  async createChangeSet(input: any): Promise<ChangeSet> {
    const { StackName, ChangeSetName: name, ChangeSetType = 'UPDATE', Description: description } = input;
    if (ChangeSetType === 'IMPORT') throw new Unmodelled('importing resources');
    const existing = this.find(StackName);
    const inReview = existing?.status === 'REVIEW_IN_PROGRESS' ? existing : undefined;
    const stack = ChangeSetType === 'UPDATE' ? this.updatable(StackName) : (inReview ?? this.newStack(StackName));
    if (this.findChangeSet(name, stack.id))
      throw new AwsError('AlreadyExistsException', `ChangeSet ${name} already exists`);
    const deployment = await this.prepare(stack, input);
    const identity = { id: this.cloud.arn('cloudformation', `changeSet/${name}/${randomUUID()}`), name, description };
    const contents = { stack, deployment, plan: await plan(stack, deployment) };
    const changeSet = { ...identity, ...contents, createdAt: this.cloud.clock.now(), executed: false };
    if (stack !== existing) {
      this.register(stack);
      stack.setStatus('REVIEW_IN_PROGRESS', 'User Initiated');
    }
    this.changeSets.add(changeSet);
    return changeSet;
  }

  changeSetsOf(stack: Stack | undefined): ChangeSet[] {
    return [...this.changeSets].filter((changeSet) => changeSet.stack === stack);
  }

  changeSet(nameOrId: string, stackName?: string): ChangeSet {
    const changeSet = this.findChangeSet(nameOrId, stackName);
    if (!changeSet) throw new AwsError('ChangeSetNotFound', `ChangeSet [${nameOrId}] does not exist`, 404);
    return changeSet;
  }

  deleteChangeSet(nameOrId: string, stackName?: string): void {
    const changeSet = this.findChangeSet(nameOrId, stackName);
    if (changeSet) this.changeSets.delete(changeSet);
  }

  executeChangeSet(input: any): void {
    const changeSet = this.changeSet(input.ChangeSetName, input.StackName);
    const { stack, deployment } = changeSet;
    requireModelledOptions(input);
    if (changeSet.executed || changeSet.plan.isEmpty) {
      throw new AwsError(
        'InvalidChangeSetStatus',
        `ChangeSet [${changeSet.id}] cannot be executed in its current status`,
      );
    }
    const creating = stack.status === 'REVIEW_IN_PROGRESS';
    this.dropChangeSets(creating ? stack : this.updatable(stack.id));
    this.changeSets.add(Object.assign(changeSet, { executed: true }));
    new Operation(this.cloud, stack)[creating ? 'create' : 'update'](deployment);
  }

  stop(): void {
    for (const stack of this.stacks) void stack.operation?.abandon();
  }

  private findChangeSet(nameOrId: string, stackName = ''): ChangeSet | undefined {
    const stack = this.find(stackName);
    return [...this.changeSets].find((one) => one.id === nameOrId || (one.name === nameOrId && one.stack === stack));
  }

  private dropChangeSets(stack: Stack): void {
    for (const changeSet of this.changeSetsOf(stack)) this.changeSets.delete(changeSet);
  }

  private newStack(name: string): Stack {
    if (!/^[A-Za-z][A-Za-z0-9-]{0,127}$/.test(name)) throw validationError(`The stack name '${name}' is invalid`);
    return new Stack(name, this.cloud.region, this.cloud.clock);
  }

  private register(stack: Stack): void {
    if (this.find(stack.name)) throw new AwsError('AlreadyExistsException', `Stack [${stack.name}] already exists`);
    this.stacks.push(stack);
  }

  private updatable(nameOrId: string): Stack {
    const stack = this.stack(nameOrId);
    if (UPDATABLE.includes(stack.status)) return stack;
    throw validationError(`Stack:${stack.id} is in ${stack.status} state and can not be updated.`);
  }

  private async prepare(stack: Stack, input: any): Promise<Deployment> {
    requireModelledOptions(input);
    const previous = stack.deployment?.input;
    const body = input.UsePreviousTemplate === 'true' && previous ? previous.body : await this.templateBody(input);
    const template = parseTemplate(body);
    // An empty list arrives as an empty string.
    const given = input.Parameters || [];
    const parameters = await resolveParameters(template, given, previous?.parameters ?? [], this.cloud.parameters);
    const tags = (input.Tags ?? previous?.tags) || [];
    return new Deployment({ body, template, parameters, tags }, stack, this.exports);
  }

  private async templateBody({ TemplateBody, TemplateURL }: any): Promise<string> {
    const body: string = TemplateBody ?? (await this.download(TemplateURL));
    const limit = TemplateBody ? LARGEST_INLINE_TEMPLATE : LARGEST_TEMPLATE;
    if (Buffer.byteLength(body) > limit) throw validationError(`Template may not exceed ${limit} bytes in size.`);
    return body;
  }

  private async download(url: string): Promise<string> {
    try {
      const [, Bucket, ...key] = decodeURIComponent(new URL(url).pathname).split('/');
      const { Body } = await this.cloud.clients.s3.send(new GetObjectCommand({ Bucket, Key: key.join('/') }));
      return await Body!.transformToString();
    } catch (error) {
      throw validationError(`S3 error: ${messageOf(error)}`);
    }
  }
}

function requireModelledOptions(input: any): void {
  if (input.DisableRollback === 'true' || (input.OnFailure ?? input.OnStackFailure ?? 'ROLLBACK') !== 'ROLLBACK') {
    throw new Unmodelled('deploying without rollback');
  }
  if (input.DeploymentConfig?.Mode === 'EXPRESS') throw new Unmodelled('express mode');
  if (input.RollbackConfiguration?.RollbackTriggers) throw new Unmodelled('rollback triggers');
  if (input.ImportExistingResources === 'true') throw new Unmodelled('importing resources');
  for (const option of ['TimeoutInMinutes', 'StackPolicyBody', 'StackPolicyURL', 'DeploymentMode']) {
    if (input[option]) throw new Unmodelled(`the stack option ${option}`);
  }
}
