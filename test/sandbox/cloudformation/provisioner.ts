import { isDeepStrictEqual } from 'node:util';
import type { Cloud } from '../cloud';
import { messageOf } from '../errors';
import { resourceType } from '../resources';
import type { Context } from '../resources/type';
import { replacingProperties } from './changes';
import type { Deployment } from './deployment';
import type { Properties, Resource, Stack } from './stack';

/** One sweep over a template's resources: a create, an update or a rollback. */
export interface Pass {
  readonly deployment: Deployment;
  readonly cancelled: AbortSignal;
  readonly rollingBack: boolean;
}

/** Creates, updates and deletes single resources for one operation, and remembers what cleanup must delete. */
export class Provisioner {
  /** What this operation made, even in part, in place of another resource or not. */
  readonly created = new Set<Resource>();
  /** What it replaced, by logical id. These still exist. */
  readonly superseded = new Map<string, Resource>();
  private readonly interrupted = new Set<Resource>();

  constructor(
    private readonly cloud: Cloud,
    private readonly stack: Stack,
  ) {}

  /** Brings one resource in line with the template. Gives false if that failed. */
  async apply(logicalId: string, pass: Pass): Promise<boolean> {
    const { stack } = this;
    const definition = pass.deployment.resources.get(logicalId)!;
    if (pass.rollingBack) this.undoReplacement(logicalId);
    const existing = stack.resources.get(logicalId);
    const resource = existing ?? this.newResource(logicalId, definition.Type);
    resource.deletionPolicy = definition.DeletionPolicy;
    stack.resources.set(logicalId, resource);
    try {
      const properties = pass.deployment.resolve(definition.Properties ?? {});
      const metadata = pass.deployment.resolve(definition.Metadata);
      if (!existing) {
        stack.setResourceStatus(resource, 'CREATE_IN_PROGRESS');
        await this.create(resource, properties, pass);
      } else if (this.interrupted.has(resource) || !isDeepStrictEqual(properties, resource.properties)) {
        await this.change(resource, properties, pass);
      } else if (resource.status === 'UPDATE_FAILED' || !isDeepStrictEqual(metadata, resource.metadata)) {
        stack.setResourceStatus(resource, 'UPDATE_IN_PROGRESS');
      } else {
        if (!pass.rollingBack) resourceType(resource.type).refresh?.(this.context(resource, pass));
        return true;
      }
      const current = Object.assign(stack.resources.get(logicalId)!, { metadata });
      stack.setResourceStatus(current, existing ? 'UPDATE_COMPLETE' : 'CREATE_COMPLETE');
      return true;
    } catch (error) {
      this.cloud.problems.note(error);
      const cancelled = pass.cancelled.aborted && error === pass.cancelled.reason;
      const reason = cancelled ? `Resource ${existing ? 'update' : 'creation'} cancelled` : messageOf(error);
      stack.setResourceStatus(resource, existing ? 'UPDATE_FAILED' : 'CREATE_FAILED', reason);
      return false;
    }
  }

  /** Deletes a resource, or leaves it, as the policy says. Gives false if that failed. */
  async remove(resource: Resource, policy: string | undefined, cancelled: AbortSignal): Promise<boolean> {
    const { stack } = this;
    if (resource.status === 'DELETE_COMPLETE' || resource.status === 'DELETE_SKIPPED') return true;
    const retain = policy === 'Retain' || (policy === 'RetainExceptOnCreate' && !this.created.has(resource));
    if (retain && resource.physicalId !== undefined) {
      stack.setResourceStatus(resource, 'DELETE_SKIPPED');
      return true;
    }
    try {
      if (resource.physicalId !== undefined) {
        stack.setResourceStatus(resource, 'DELETE_IN_PROGRESS');
        const type = resourceType(resource.type);
        const context = this.context(resource, { deployment: stack.deployment!, cancelled, rollingBack: false });
        if (policy === 'Snapshot') type.snapshot?.(context);
        await type.delete?.(context);
      }
      this.cloud.resources.delete(resource);
      stack.setResourceStatus(resource, 'DELETE_COMPLETE');
      return true;
    } catch (error) {
      this.cloud.problems.note(error);
      stack.setResourceStatus(resource, 'DELETE_FAILED', messageOf(error));
      return false;
    }
  }

  private newResource(logicalId: string, type: string): Resource {
    const resource = { logicalId, type, attributes: {}, properties: {}, status: '', updatedAt: this.cloud.clock.now() };
    this.created.add(resource);
    return resource;
  }

  private async create(resource: Resource, properties: Properties, pass: Pass): Promise<void> {
    resource.properties = properties;
    Object.assign(resource, await resourceType(resource.type).create(this.context(resource, pass)));
    this.cloud.resources.add(resource);
  }

  private async change(resource: Resource, properties: Properties, pass: Pass): Promise<void> {
    const { stack } = this;
    // An update that is being undone was made in place, or it would have been undone by a swap.
    if (!pass.rollingBack && replacingProperties(resource, properties).length > 0) {
      const reason = 'Requested update requires the creation of a new physical resource; hence creating one.';
      stack.setResourceStatus(resource, 'UPDATE_IN_PROGRESS', reason);
      const replacement = this.newResource(resource.logicalId, resource.type);
      await this.create(replacement, properties, pass);
      return this.supersede(resource, replacement);
    }

    stack.setResourceStatus(resource, 'UPDATE_IN_PROGRESS');
    const previous = resource.properties;
    resource.properties = properties;
    this.interrupted.add(resource);
    const result = await resourceType(resource.type).update?.(this.context(resource, pass), previous);
    this.interrupted.delete(resource);
    if (!result || result.physicalId === resource.physicalId) return void Object.assign(resource, result);

    // A custom resource says that it has been replaced by answering with another id.
    const replacement = Object.assign(this.newResource(resource.logicalId, resource.type), result, { properties });
    resource.properties = previous;
    this.cloud.resources.add(replacement);
    this.supersede(resource, replacement);
  }

  private supersede(old: Resource, replacement: Resource): void {
    replacement.deletionPolicy = old.deletionPolicy;
    this.superseded.set(old.logicalId, old);
    this.stack.resources.set(old.logicalId, replacement);
  }

  private undoReplacement(logicalId: string): void {
    const old = this.superseded.get(logicalId);
    if (!old) return;
    this.superseded.delete(logicalId);
    this.stack.resources.set(logicalId, old);
    this.stack.setResourceStatus(old, 'UPDATE_COMPLETE');
  }

  private context(resource: Resource, { deployment, cancelled, rollingBack }: Pass): Context {
    const { cloud, stack } = this;
    const policy = (name: 'CreationPolicy' | 'UpdatePolicy') =>
      deployment.resolve(deployment.resources.get(resource.logicalId)?.[name]) ?? {};
    return { cloud, stack, resource, properties: resource.properties, cancelled, rollingBack, policy };
  }
}
