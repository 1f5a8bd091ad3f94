import { isDeepStrictEqual } from 'node:util';
import { validationError } from '../errors';
import { resourceType } from '../resources';
import type { Deployment } from './deployment';
import { walk } from './graph';
import { hasUnknown } from './intrinsics';
import type { Properties, Resource, Stack } from './stack';

export interface Change {
  readonly Action: 'Add' | 'Modify' | 'Remove';
  readonly LogicalResourceId: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceType: string;
  readonly Replacement?: 'True' | 'False' | 'Conditional';
}

export interface Plan {
  readonly changes: Change[];
  readonly isEmpty: boolean;
}

export function changedProperties(before: Properties, after: Properties): string[] {
  return Object.keys({ ...before, ...after }).filter((name) => !isDeepStrictEqual(before[name], after[name]));
}

/** The changed properties that cannot be updated in place. */
export function replacingProperties({ type, properties }: Resource, after: Properties): string[] {
  const replacedBy = resourceType(type).replacedBy?.split(/\s+/) ?? [];
  return changedProperties(properties, after).filter((name) => replacedBy.includes(name));
}

/** What a change set shows. As in AWS, a change to `DependsOn` or to a creation or update policy alone is no change. */
export async function plan(stack: Stack, target: Deployment): Promise<Plan> {
  const changes = new Map<string, Change>();
  const predict = (value: unknown) =>
    target.predict(value, (logicalId, attribute) => {
      const change = changes.get(logicalId);
      return change !== undefined && (attribute !== undefined || change.Replacement !== 'False');
    });

  await walk(target.dependencies, async (logicalId) => {
    const definition = target.resources.get(logicalId)!;
    const resource = stack.resources.get(logicalId);
    const subject = {
      LogicalResourceId: logicalId,
      PhysicalResourceId: resource?.physicalId,
      ResourceType: definition.Type,
    };
    if (!resource) {
      changes.set(logicalId, { ...subject, Action: 'Add' });
      return true;
    }
    if (resource.type !== definition.Type) {
      throw validationError(
        `Update of resource type is not permitted. The new template modifies resource type of the following resources: [${logicalId}]`,
      );
    }
    const properties = predict(definition.Properties ?? {});
    const before = stack.deployment?.resources.get(logicalId);
    const unchanged = isDeepStrictEqual(
      [properties, predict(definition.Metadata), definition.DeletionPolicy, definition.UpdateReplacePolicy],
      [resource.properties, resource.metadata, before?.DeletionPolicy, before?.UpdateReplacePolicy],
    );
    if (unchanged) return true;
    const replacing = replacingProperties(resource, properties);
    const certain = replacing.some((name) => !hasUnknown(properties[name]));
    const Replacement = certain ? 'True' : replacing.length > 0 ? 'Conditional' : 'False';
    changes.set(logicalId, { ...subject, Action: 'Modify', Replacement });
    return true;
  });

  for (const { logicalId, physicalId, type } of stack.resources.values()) {
    if (target.resources.has(logicalId)) continue;
    changes.set(logicalId, {
      Action: 'Remove',
      LogicalResourceId: logicalId,
      PhysicalResourceId: physicalId,
      ResourceType: type,
    });
  }
  const isEmpty =
    changes.size === 0 &&
    isDeepStrictEqual([target.outputs(predict), target.input.tags], [stack.outputs, stack.deployment?.input.tags]);
  return { changes: [...changes.values()], isEmpty };
}
