import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Cloud } from '../cloud';
import { messageOf } from '../errors';
import type { Deployment } from './deployment';
import { reversed, reversedAround, walk, type Graph } from './graph';
import { Provisioner } from './provisioner';
import type { Resource, Stack } from './stack';

const CLEANUP_ATTEMPTS = 3;

/** One create, update or delete of a stack, with its rollback and cleanup. */
export class Operation {
  readonly id = randomUUID();
  private readonly provisioner: Provisioner;
  private readonly previous?: Deployment;
  private attempted?: Deployment;
  private phase = new AbortController();
  private cancelReason?: string;
  private abandoned = false;
  private running: Promise<void> = Promise.resolve();

  constructor(
    private readonly cloud: Cloud,
    private readonly stack: Stack,
  ) {
    this.provisioner = new Provisioner(cloud, stack);
    this.previous = stack.deployment;
  }

  /** Each of these four sets the stack's status before it returns, and carries on in the background. */
  create(target: Deployment): void {
    this.start(() => this.runCreate(target));
  }

  update(target: Deployment): void {
    this.start(() => this.runUpdate(target));
  }

  continueRollback(skipped: readonly string[]): void {
    this.start(() => this.rollBack('User Initiated', skipped));
  }

  delete(retained: readonly string[]): void {
    const interrupted = this.stack.operation?.abandon();
    this.start(() => this.runDelete(retained, interrupted));
  }

  cancel(): void {
    this.cancelReason = 'User Initiated';
    this.phase.abort();
  }

  /** Stops where it is, with no rollback. Resolves once it has. */
  abandon(): Promise<void> {
    this.abandoned = true;
    this.phase.abort();
    return this.running;
  }

  private start(run: () => Promise<void>): void {
    this.stack.operation = this;
    this.running = run().catch((error) => this.cloud.problems.fault(error));
  }

  private async runCreate(target: Deployment): Promise<void> {
    const { stack } = this;
    stack.setStatus('CREATE_IN_PROGRESS', 'User Initiated');
    const failure = await this.deploy(target);
    if (this.abandoned) return;
    if (failure === undefined) return stack.setStatus('CREATE_COMPLETE');
    stack.setStatus('ROLLBACK_IN_PROGRESS', `${failure} Rollback requested by user.`);
    const undeleted = await this.deleteAll([]);
    if (!this.abandoned) stack.setStatus(undeleted ? 'ROLLBACK_FAILED' : 'ROLLBACK_COMPLETE', undeleted);
  }

  private async runUpdate(target: Deployment): Promise<void> {
    const { stack, provisioner } = this;
    const previous = this.previous!;
    stack.updatedAt = this.cloud.clock.now();
    stack.setStatus('UPDATE_IN_PROGRESS', 'User Initiated');
    const failure = await this.deploy(target);
    if (this.abandoned) return;
    if (failure !== undefined) return this.rollBack(failure, []);

    stack.setStatus('UPDATE_COMPLETE_CLEANUP_IN_PROGRESS');
    const dropped = [...stack.resources.values()].filter(({ logicalId }) => !target.resources.has(logicalId));
    const clean = await this.cleanUp([...dropped, ...provisioner.superseded.values()], previous);
    stack.setStatus(
      'UPDATE_COMPLETE',
      clean ? undefined : 'Update successful. One or more resources could not be deleted.',
    );
  }

  private async rollBack(reason: string, skipped: readonly string[]): Promise<void> {
    const { stack, provisioner } = this;
    const previous = (stack.deployment = this.previous!);
    stack.setStatus('UPDATE_ROLLBACK_IN_PROGRESS', reason);
    const forward = this.cloud.readings.rollbackOrder === 'forward';
    const order = forward ? previous.dependencies : reversedAround(previous.dependencies, previous.references);
    const failure = await this.sweep(previous, order, true, skipped);
    if (this.abandoned) return;
    if (failure !== undefined) return stack.setStatus('UPDATE_ROLLBACK_FAILED', failure);

    stack.outputs = previous.outputs();
    stack.setStatus('UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS');
    const isKept = (resource: Resource) =>
      previous.resources.has(resource.logicalId) && stack.resources.get(resource.logicalId) === resource;
    const unwanted = [...provisioner.created, ...provisioner.superseded.values()].filter((one) => !isKept(one));
    const clean = await this.cleanUp(unwanted, this.attempted!);
    stack.setStatus('UPDATE_ROLLBACK_COMPLETE', clean ? undefined : 'One or more resources could not be deleted.');
  }

  private async runDelete(retained: readonly string[], interrupted?: Promise<void>): Promise<void> {
    const { stack } = this;
    const { status } = stack;
    stack.setStatus('DELETE_IN_PROGRESS', 'User Initiated');
    await interrupted;
    try {
      this.cloud.cloudFormation.exports.checkNames(stack, []);
    } catch (error) {
      return stack.setStatus(status, messageOf(error));
    }
    stack.outputs = [];
    const undeleted = await this.deleteAll(retained);
    stack.setStatus(undeleted ? 'DELETE_FAILED' : 'DELETE_COMPLETE', undeleted);
  }

  /** Takes the stack to the target. Gives the reason if it did not get there. */
  private async deploy(target: Deployment): Promise<string | undefined> {
    const { stack } = this;
    const { exports } = this.cloud.cloudFormation;
    stack.deployment = this.attempted = target;
    try {
      exports.checkNames(stack, target.exportNames);
      target.imports.forEach((name) => exports.valueOf(name));
      // Until cleanup, a rollback may still need the old imports.
      stack.imports = new Set([...stack.imports, ...target.imports]);
      const failure = await this.sweep(target, target.dependencies, false, []);
      if (this.abandoned) return undefined;
      if (this.cancelReason ?? failure) return this.cancelReason ?? failure;
      const outputs = target.outputs();
      exports.checkValues(stack, outputs);
      stack.outputs = outputs;
      return undefined;
    } catch (error) {
      this.cloud.problems.note(error);
      return messageOf(error);
    }
  }

  /** The first failure cancels what is in progress, and nothing more is started. Gives the reason, if there was one. */
  private async sweep(deployment: Deployment, order: Graph, rollingBack: boolean, skipped: readonly string[]) {
    const { stack } = this;
    const cancelled = this.nextPhase();
    const failed: Resource[] = [];
    stack.signals.reset();
    await walk(order, async (logicalId) => {
      if (cancelled.aborted) return false;
      if (skipped.includes(logicalId)) {
        stack.setResourceStatus(stack.resources.get(logicalId)!, 'UPDATE_COMPLETE', 'Resource skipped during rollback');
        return true;
      }
      if (await this.provisioner.apply(logicalId, { deployment, cancelled, rollingBack })) return true;
      failed.push(stack.resources.get(logicalId)!);
      this.phase.abort();
      return false;
    });
    return describeFailures(failed);
  }

  /** A resource that cannot be deleted keeps what it depends on. Gives the reason, if there was one. */
  private async deleteAll(retained: readonly string[]): Promise<string | undefined> {
    const { stack } = this;
    const cancelled = this.nextPhase();
    // After a failed rollback, the stack holds resources that its template does not name.
    const order = new Map([...stack.resources.keys()].map((id) => [id, new Set<string>()]));
    for (const [id, dependencies] of stack.deployment?.dependencies ?? []) order.set(id, dependencies);
    for (const id of order.keys()) {
      if (!stack.deployment?.resources.has(id)) order.set(id, new Set(stack.deployment?.resources.keys()));
    }
    const done = await walk(reversed(order), async (logicalId) => {
      const resource = stack.resources.get(logicalId);
      if (cancelled.aborted) return false;
      if (!resource) return true;
      return this.provisioner.remove(
        resource,
        retained.includes(logicalId) ? 'Retain' : resource.deletionPolicy,
        cancelled,
      );
    });
    if (done) stack.imports.clear();
    return describeFailures([...stack.resources.values()].filter(({ status }) => status === 'DELETE_FAILED'));
  }

  /** Deletes in the reverse order of the template that had them. What will not go is left behind. */
  private async cleanUp(unwanted: readonly Resource[], origin: Deployment): Promise<boolean> {
    const { stack } = this;
    const cancelled = this.nextPhase();
    const current = stack.deployment!;
    let clean = true;
    await walk(reversed(origin.dependencies), async (logicalId) => {
      for (const resource of unwanted.filter((candidate) => candidate.logicalId === logicalId)) {
        const replaced = current.resources.get(logicalId);
        const policy = replaced ? replaced.UpdateReplacePolicy : resource.deletionPolicy;
        let removed = false;
        for (let attempt = 0; attempt < CLEANUP_ATTEMPTS && !removed && !cancelled.aborted; attempt++) {
          removed = await this.provisioner.remove(resource, policy, cancelled);
        }
        clean &&= removed;
        if (!replaced) stack.resources.delete(logicalId);
      }
      return true;
    });
    stack.imports = new Set(current.imports);
    return clean;
  }

  private nextPhase(): AbortSignal {
    this.phase = new AbortController();
    setMaxListeners(0, this.phase.signal);
    if (this.abandoned) this.phase.abort();
    return this.phase.signal;
  }
}

function describeFailures(failed: readonly Resource[]): string | undefined {
  const sentences = ['create', 'update', 'delete'].flatMap((verb) => {
    const ids = failed.filter(({ status }) => status === `${verb.toUpperCase()}_FAILED`).map((one) => one.logicalId);
    return ids.length > 0 ? `The following resource(s) failed to ${verb}: [${ids.join(', ')}].` : [];
  });
  return sentences.length > 0 ? sentences.join(' ') : undefined;
}
