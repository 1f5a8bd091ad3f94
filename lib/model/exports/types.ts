/** A JSON object whose fields have not been checked. */
export type Fields = Readonly<Record<string, unknown>>;

/** A made-up function, in place of a scalar whose value only CloudFormation knows. It holds the spelling. */
export const UNQUOTED = 'Fn::Unquoted';
/** Follows a key of which the same is true. */
export const UNQUOTED_KEY = ' (unquoted)';

export interface OutputDefinition {
  readonly Value?: unknown;
  readonly Condition?: string;
  readonly Description?: unknown;
  readonly Export?: { readonly Name?: unknown };
}

export interface ResourceDefinition {
  readonly Type?: string;
  readonly Condition?: string;
  readonly Properties?: Fields;
}

/** The parts of a CloudFormation template that bear on its exports, with short tags spelled out. */
export interface Template {
  readonly Transform?: unknown;
  readonly 'Fn::Transform'?: unknown;
  readonly Globals?: unknown;
  readonly Parameters?: Readonly<Record<string, { Type?: string; Default?: unknown; NoEcho?: unknown }>>;
  readonly Mappings?: Fields;
  readonly Conditions?: Fields;
  readonly Resources?: Readonly<Record<string, ResourceDefinition>>;
  readonly Outputs?: Readonly<Record<string, OutputDefinition>>;
}

export interface RegionExport {
  readonly name: string;
  readonly value: string;
  readonly stackId: string;
}

export interface ImportedExport {
  readonly name: string;
  readonly value: string;
  readonly outputKey?: string;
  readonly importedBy: readonly string[];
  /** If a nested stack exports it: that stack, and the logical id of the resource that it is or is under. */
  readonly nested?: { readonly stackName: string; readonly logicalId: string };
}

/** A stack as CloudFormation has it now. */
export interface DeployedStack {
  readonly stackId: string;
  readonly status: string;
  readonly template: Template;
  readonly parameters: ReadonlyMap<string, string>;
  readonly physicalIds: ReadonlyMap<string, string>;
  readonly imported: readonly ImportedExport[];
  /** Those of every stack in the Region, by name. */
  readonly regionExports: ReadonlyMap<string, RegionExport>;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The spelling of the first such scalar or key in a piece of template, or in what it evaluates to. */
export function unquotedIn(value: unknown): string | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  for (const [key, field] of Object.entries(value)) {
    if (key.endsWith(UNQUOTED_KEY)) return key.slice(0, -UNQUOTED_KEY.length);
    const found = key === UNQUOTED ? String([field].flat()[0]) : unquotedIn(field);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Names come from users' files, and one such as `constructor` must not find what every object inherits. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
