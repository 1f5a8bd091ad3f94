import { createHash } from 'node:crypto';
import { Lazy, Stack, type CfnResource } from 'aws-cdk-lib';

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * Ends a resource's logical id in a hash of `inputs`, so that CloudFormation makes a new one when they change and
 * keeps the old one until the deploy has succeeded. A token counts as its expression, not its value.
 */
export function renameWhenChanged(resource: CfnResource, inputs: () => unknown): void {
  const stack = Stack.of(resource);
  const base = stack.resolve(stack.getLogicalId(resource)) as string;
  const produce = (): string => {
    const text = JSON.stringify(stack.resolve(inputs()) ?? null, withSortedKeys);
    return base.slice(0, 240) + createHash('sha256').update(text).digest('hex').slice(0, 12);
  };
  resource.overrideLogicalId(Lazy.uncachedString({ produce }));
}
