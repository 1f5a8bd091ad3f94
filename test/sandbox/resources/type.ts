import { randomHex } from '../account';
import type { Cloud } from '../cloud';
import type { Properties, Resource, Stack } from '../cloudformation/stack';

export interface Context {
  readonly cloud: Cloud;
  readonly stack: Stack;
  /** A create that can fail with something to delete sets `physicalId` here as soon as it has one. */
  readonly resource: Resource;
  readonly properties: Properties;
  /** Aborted when another resource fails or the update is cancelled. Only waits need heed it. */
  readonly cancelled: AbortSignal;
  readonly rollingBack: boolean;
  policy(name: 'CreationPolicy' | 'UpdatePolicy'): any;
}

export interface Provisioned {
  readonly physicalId: string;
  readonly attributes?: Properties;
}

export interface ResourceType {
  /** Names, separated by spaces, of those that are modelled or that change nothing here. Any other is refused. */
  readonly properties: string;
  /** Names, separated by spaces, of those whose change makes a new resource. */
  readonly replacedBy?: string;
  /** The fields of each policy that are modelled. */
  readonly policies?: { readonly CreationPolicy?: string[]; readonly UpdatePolicy?: string[] };
  create(context: Context): Provisioned | Promise<Provisioned>;
  /** Left out if it is enough that the new properties are recorded. */
  update?(context: Context, previous: Properties): Provisioned | void | Promise<Provisioned | void>;
  /** For a resource that an update leaves alone, and whose attributes it may read again. */
  refresh?(context: Context): void;
  delete?(context: Context): unknown;
  snapshot?(context: Context): void;
}

export type ResourceTypes = Record<string, ResourceType>;

/** The name that the template gives, which must be free, or else one made up as CloudFormation does. */
export function physicalName({ cloud, stack, resource }: Context, given?: string, longest = 64): string {
  if (given === undefined) {
    return `${`${stack.name.slice(0, 25)}-${resource.logicalId}`.slice(0, longest - 13)}-${randomHex(12).toUpperCase()}`;
  }
  if (cloud.findResource(resource.type, given)) {
    throw new Error(`Resource of type '${resource.type}' with identifier '${given}' already exists.`);
  }
  return given;
}

/** A template may write a boolean as a string. */
export function isTrue(value: unknown): boolean {
  return String(value) === 'true';
}

export function tagMap(tags: readonly { Key: string; Value: unknown }[] = []): Record<string, string> {
  return Object.fromEntries(tags.map(({ Key, Value }) => [Key, String(Value)]));
}

/** The last part of an ARN. A plain name is left as it is. */
export function nameIn(arnOrName: string): string {
  return arnOrName.split(/[:/]/).at(-1)!;
}
