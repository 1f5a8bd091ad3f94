import { Document, parse, type Tags } from 'yaml';
import { requireKnownKeys, validationError } from '../errors';
import type { Parameters } from '../parameters';

export interface ResourceDefinition {
  readonly Type: string;
  readonly Properties?: any;
  readonly Metadata?: any;
  readonly Condition?: string;
  readonly DependsOn?: string | string[];
  readonly DeletionPolicy?: string;
  readonly UpdateReplacePolicy?: string;
  readonly CreationPolicy?: any;
  readonly UpdatePolicy?: any;
}

export interface Template {
  readonly Description?: string;
  readonly Parameters?: Record<string, { Type: string; Default?: unknown; AllowedValues?: unknown[] }>;
  readonly Rules?: Record<string, any>;
  readonly Mappings?: any;
  readonly Conditions?: Record<string, unknown>;
  readonly Resources: Record<string, ResourceDefinition>;
  readonly Outputs?: Record<string, any>;
}

export interface Parameter {
  readonly ParameterKey: string;
  readonly ParameterValue?: string;
  readonly UsePreviousValue?: string;
  /** For an SSM type, what the store held when the deployment was asked for. */
  readonly ResolvedValue?: string;
}

const SECTIONS = 'AWSTemplateFormatVersion Description Metadata Parameters Rules Mappings Conditions Resources Outputs';
const ATTRIBUTES =
  'Type Properties Metadata Condition DependsOn DeletionPolicy UpdateReplacePolicy CreationPolicy UpdatePolicy';
const PARAMETER_FIELDS = ['Type', 'Default', 'Description', 'AllowedValues', 'NoEcho'];
const QUOTAS = { Resources: 500, Outputs: 200, Parameters: 200, Mappings: 200 } as const;

/** YAML's `!Sub x` for `Fn::Sub: x`, and so on. Each can tag a scalar, a list or a map. */
const SHORT_FORMS =
  'Ref Condition And Base64 Cidr Equals FindInMap GetAtt GetAZs If ImportValue Join Not Or Select Split Sub'
    .split(' ')
    .flatMap((name) => {
      const resolve = (argument: unknown) => ({ [/^(Ref|Condition)$/.test(name) ? name : `Fn::${name}`]: argument });
      const ofCollection = (node: unknown) => new Document().createNode(resolve(node));
      const tag = `!${name}`;
      return [{ tag, resolve }, ...['seq', 'map'].map((collection) => ({ tag, collection, resolve: ofCollection }))];
    }) as Tags;

export function parseTemplate(body: string): Template {
  const template: Template = /^\s*\{/.test(body) ? JSON.parse(body) : parse(body, { customTags: SHORT_FORMS });
  requireKnownKeys('a template', template, SECTIONS.split(' '));
  if (Object.keys(template.Resources ?? {}).length === 0) {
    throw validationError('Template format error: At least one Resources member must be defined.');
  }
  for (const [section, quota] of Object.entries(QUOTAS)) {
    const names = Object.keys(template[section as keyof typeof QUOTAS] ?? {});
    if (names.length > quota) {
      const what = `Number of ${section.toLowerCase()}, ${names.length}`;
      throw validationError(`Template format error: ${what}, is greater than maximum allowed, ${quota}`);
    }
    const invalid = names.find((name) => !/^[A-Za-z0-9]{1,255}$/.test(name));
    if (invalid) throw validationError(`Template format error: ${section} name ${invalid} is non alphanumeric.`);
  }
  for (const definition of Object.values(template.Resources)) {
    requireKnownKeys(definition.Type, definition, ATTRIBUTES.split(' '));
  }
  return template;
}

/** SSM types are looked up afresh every time, even when the previous value is asked for. */
export async function resolveParameters(
  template: Template,
  given: readonly Parameter[],
  previous: readonly Parameter[],
  store: Parameters,
): Promise<Parameter[]> {
  const declared = template.Parameters ?? {};
  const stray = given.find(({ ParameterKey }) => !declared[ParameterKey]);
  if (stray) throw validationError(`Parameters: [${stray.ParameterKey}] do not exist in the template`);

  const resolving = Object.entries(declared).map(async ([key, declaration]): Promise<Parameter> => {
    requireKnownKeys('a template parameter', declaration, PARAMETER_FIELDS);
    const named = (parameters: readonly Parameter[]) => parameters.find(({ ParameterKey }) => ParameterKey === key);
    const source = named(given)?.UsePreviousValue === 'true' ? previous : given;
    const value = named(source)?.ParameterValue ?? declaration.Default?.toString();
    if (value === undefined) throw validationError(`Parameters: [${key}] must have values`);
    if (declaration.AllowedValues?.map(String).includes(value) === false) {
      throw validationError(`Parameter '${key}' must be one of AllowedValues`);
    }
    if (!declaration.Type.startsWith('AWS::SSM::Parameter::Value')) return { ParameterKey: key, ParameterValue: value };
    const stored = await store.find(value);
    if (stored === undefined) {
      throw validationError(`Unable to fetch parameters [${value}] from parameter store for this account.`);
    }
    return { ParameterKey: key, ParameterValue: value, ResolvedValue: stored };
  });
  return Promise.all(resolving);
}
