import { ACCOUNT } from '../account';
import { requireKnownKeys, Unmodelled, validationError } from '../errors';
import { resourceType } from '../resources';
import type { Exports } from './exports';
import { waitsFor } from './graph';
import { evaluate, UNKNOWN, type Scope } from './intrinsics';
import type { Output, Stack } from './stack';
import type { Parameter, ResourceDefinition, Template } from './template';

export interface DeploymentInput {
  readonly body: string;
  readonly template: Template;
  readonly parameters: readonly Parameter[];
  readonly tags: readonly { Key: string; Value: string }[];
}

type ResourceValue = (logicalId: string, attribute?: string) => unknown;

/** A template with its parameters, as it applies to one stack. Making one validates it. */
export class Deployment {
  /** Those whose condition holds. */
  readonly resources = new Map<string, ResourceDefinition>();
  /** For each resource, those whose values it uses. */
  readonly references = new Map<string, Set<string>>();
  /** Those, and its `DependsOn`. */
  readonly dependencies = new Map<string, Set<string>>();
  readonly imports = new Set<string>();
  readonly exportNames: string[];

  constructor(
    readonly input: DeploymentInput,
    private readonly stack: Stack,
    private readonly exports: Exports,
  ) {
    this.checkRules();
    for (const [logicalId, definition] of Object.entries(input.template.Resources)) {
      if (this.applies(definition)) this.resources.set(logicalId, definition);
    }
    for (const [logicalId, definition] of this.resources) this.addResource(logicalId, definition);
    const circular = [...this.resources.keys()].filter((id) => waitsFor(this.dependencies, id, id));
    if (circular.length > 0) throw validationError(`Circular dependency between resources: [${circular.join(', ')}]`);

    const outputs = this.survey(this.outputDefinitions().map(([, output]) => output)).value;
    this.exportNames = outputs.flatMap((output: any) => output.Export?.Name ?? []);
    if (this.exportNames.some((name) => typeof name !== 'string')) {
      throw validationError('Template error: the Name field of Export must not depend on any resources');
    }
    const invalid = this.exportNames.find((name) => !/^[A-Za-z0-9:-]{1,255}$/.test(name));
    if (invalid !== undefined) throw validationError(`Template format error: the export name '${invalid}' is invalid`);
    if (new Set(this.exportNames).size < this.exportNames.length) {
      throw validationError('Template format error: The Outputs section contains duplicate Export names');
    }
  }

  /** Evaluates against the stack's resources as they are now. */
  resolve(value: unknown): any {
    return this.evaluate(
      value,
      (logicalId, attribute) => this.resourceValue(logicalId, attribute),
      (name) => this.exports.valueOf(name),
    );
  }

  /** As `resolve`, but what is missing, or what `isUnsettled` names, comes out as `UNKNOWN`. */
  predict(value: unknown, isUnsettled: (logicalId: string, attribute?: string) => boolean): any {
    return this.evaluate(
      value,
      (logicalId, attribute) => {
        const resource = this.stack.resources.get(logicalId);
        if (isUnsettled(logicalId, attribute)) return UNKNOWN;
        return (attribute ? resource?.attributes[attribute] : resource?.physicalId) ?? UNKNOWN;
      },
      (name) => this.exports.find(name)?.value ?? UNKNOWN,
    );
  }

  outputs(resolve = (value: unknown) => this.resolve(value)): Output[] {
    return this.outputDefinitions().map(([key, definition]) => {
      const { Value, Description, Export } = resolve(definition);
      if (typeof Value === 'object') throw validationError(`Template format error: output ${key} must be a string.`);
      return { key, value: String(Value), description: Description, exportName: Export?.Name };
    });
  }

  private addResource(logicalId: string, definition: ResourceDefinition): void {
    const { Type, Properties, Metadata, CreationPolicy, UpdatePolicy, DependsOn = [] } = definition;
    const { value, references } = this.survey({ Properties, Metadata, CreationPolicy, UpdatePolicy });
    const type = resourceType(Type);
    if (type.properties !== 'any') requireKnownKeys(Type, value.Properties, type.properties.split(/\s+/));
    for (const policy of ['CreationPolicy', 'UpdatePolicy'] as const) {
      requireKnownKeys(`the ${policy} of ${Type}`, value[policy], type.policies?.[policy] ?? []);
    }
    for (const policy of [definition.DeletionPolicy, definition.UpdateReplacePolicy]) {
      const valid = [undefined, 'Delete', 'Retain', 'RetainExceptOnCreate', ...(type.snapshot ? ['Snapshot'] : [])];
      if (!valid.includes(policy))
        throw validationError(`Template format error: ${logicalId} cannot have the policy ${policy}`);
    }
    const explicit = [DependsOn].flat();
    explicit.forEach((dependency) => this.requireResource(dependency));
    this.references.set(logicalId, references);
    this.dependencies.set(logicalId, new Set([...references, ...explicit]));
  }

  /** Evaluates before anything exists, to find out what is referred to and imported. */
  private survey(value: unknown): { value: any; references: Set<string> } {
    const references = new Set<string>();
    const refer = (logicalId: string) => {
      this.requireResource(logicalId);
      references.add(logicalId);
      return UNKNOWN;
    };
    const noteImport = (name: string) => {
      this.imports.add(name);
      return UNKNOWN;
    };
    return { value: this.evaluate(value, refer, noteImport), references };
  }

  private requireResource(logicalId: string): void {
    if (this.resources.has(logicalId)) return;
    throw validationError(`Template format error: Unresolved resource dependencies [${logicalId}] in the template`);
  }

  private resourceValue(logicalId: string, attribute?: string): unknown {
    const { physicalId, attributes, type } = this.stack.resources.get(logicalId)!;
    if (attribute === undefined) return physicalId;
    if (attribute in attributes) return attributes[attribute];
    if (resourceType(type).properties !== 'any') throw new Unmodelled(`the attribute ${attribute} of ${type}`);
    throw new Error(`CustomResource attribute error: Vendor response doesn't contain ${attribute} attribute in object`);
  }

  private evaluate(value: unknown, resource: ResourceValue, importValue: (name: string) => any): any {
    const { template, parameters } = this.input;
    const scope: Scope = {
      mappings: template.Mappings ?? {},
      attribute: resource,
      importValue,
      ref: (name) => {
        if (name.startsWith('AWS::')) return this.pseudoParameter(name);
        const parameter = parameters.find(({ ParameterKey }) => ParameterKey === name);
        if (!parameter) return resource(name);
        const text = parameter.ResolvedValue ?? parameter.ParameterValue ?? '';
        return template.Parameters?.[name]?.Type.includes('List') ? text.split(',') : text;
      },
      condition: (name) => {
        const condition = template.Conditions?.[name];
        if (condition === undefined) throw validationError(`Template format error: Unresolved condition ${name}`);
        return evaluate(condition, scope) === true;
      },
    };
    return evaluate(value, scope);
  }

  private pseudoParameter(name: string): unknown {
    const values: Record<string, unknown> = {
      'AWS::AccountId': ACCOUNT,
      'AWS::Region': this.stack.region,
      'AWS::Partition': 'aws',
      'AWS::URLSuffix': 'amazonaws.com',
      'AWS::StackId': this.stack.id,
      'AWS::StackName': this.stack.name,
      'AWS::NotificationARNs': [],
      'AWS::NoValue': undefined,
    };
    if (!(name in values)) throw new Unmodelled(`the pseudo parameter ${name}`);
    return values[name];
  }

  private applies({ Condition }: { Condition?: string }): boolean {
    return Condition === undefined || this.survey({ Condition }).value;
  }

  private outputDefinitions(): [string, any][] {
    return Object.entries(this.input.template.Outputs ?? {}).filter(([, output]) => this.applies(output));
  }

  private checkRules(): void {
    for (const rule of Object.values(this.input.template.Rules ?? {})) {
      const { RuleCondition = true, Assertions } = this.survey(rule).value;
      const broken = RuleCondition && Assertions.find(({ Assert }: any) => !Assert);
      if (broken) throw validationError(`Parameter validation failed: ${broken.AssertDescription}`);
    }
  }
}
