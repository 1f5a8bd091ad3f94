import type { Region } from '../account';
import type { Resource } from '../cloudformation/stack';
import type { PolicyDocument } from '../resources/iam';

export type Described = Pick<Resource, 'type' | 'physicalId' | 'attributes' | 'properties'>;

/** What IAM can see of an account at one moment. */
export interface Inventory {
  /** Where the call is served, if not in the first Region. */
  readonly region?: Region;
  resourcesOfType(type: string): Described[];
  defaultEbsKey?(): string | undefined;
  stackId(nameOrId: string): string | undefined;
  instanceTags(instanceId: string): Readonly<Record<string, string>> | undefined;
}

/** One question that AWS puts to IAM before it serves a call. */
export interface Need {
  readonly action: string;
  readonly resource: string;
  readonly context?: Readonly<Record<string, string | string[]>>;
  readonly resourcePolicy?: PolicyDocument;
  /** Asked only when there is no such object: a caller that is refused gets 403, and never learns that. */
  readonly onlyIfMissing?: boolean;
}

export function resourceIn(inventory: Inventory, type: string, physicalId: string): Described | undefined {
  return inventory.resourcesOfType(type).find((resource) => resource.physicalId === physicalId);
}

export function tagContext(tags: Readonly<Record<string, string>>, ...prefixes: string[]): Record<string, string> {
  const keys = ['aws:ResourceTag', ...prefixes];
  return Object.fromEntries(
    keys.flatMap((key) => Object.entries(tags).map(([tag, value]) => [`${key}/${tag}`, value])),
  );
}
