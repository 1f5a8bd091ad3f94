import { isDeepStrictEqual } from 'node:util';
import {
  attempt,
  evaluate,
  evaluateCondition,
  Opaque,
  pseudoParameter,
  refuseUnquoted,
  Unresolvable,
  unresolvable,
  type Scope,
} from './evaluate';
import { survivesChange } from './in-place';
import { macroOf, TRANSFORM } from './macros';
import { isFields, own, type DeployedStack, type Fields, type Template } from './types';

export const NESTED_STACK = 'AWS::CloudFormation::Stack';
const APPLICATION = 'AWS::Serverless::Application';
/** What CloudFormation shows in place of a `NoEcho` parameter. */
const MASK = '****';
/** The CDK names a template after its SHA-256, and `sam package` after its MD5. Any other can change unseen. */
const CONTENT_ADDRESS = /\/([0-9a-f]{64}\.json|[0-9a-f]{32}\.template)/;

/** In any other status, some resources may follow one template and some another. */
export function isSettled(status: string): boolean {
  return status.endsWith('_COMPLETE');
}

/** Expressions as they stand in the deployed stack. */
export class DeployedScope implements Scope {
  private readonly answers = new Map<string, unknown>();

  constructor(
    protected readonly stack: DeployedStack,
    protected readonly template: Template = stack.template,
  ) {}

  ref(name: string): unknown {
    if (name.startsWith('AWS::')) return pseudoParameter(name, this.stack.stackId);
    const declared = own(this.template.Parameters, name);
    if (!declared) return this.resource(name);
    const type = declared.Type ?? 'String';
    if (type.startsWith('AWS::SSM::Parameter::Value')) unresolvable(`parameter ${name} is read from SSM when deployed`);
    const value = this.parameter(name);
    if (value === MASK) return new Opaque(['parameter', name]);
    return evaluate(type.includes('List') ? value.split(',').map((item) => item.trim()) : value, this);
  }

  attribute(logicalId: string, name: string): unknown {
    return this.resource(logicalId, name);
  }

  condition(name: string): boolean {
    return this.once(`condition ${name}`, () => {
      const expression = own(this.template.Conditions, name) ?? unresolvable(`there is no condition ${name}`);
      return evaluateCondition(expression, this);
    });
  }

  importValue(name: string): string {
    return this.stack.regionExports.get(name)?.value ?? unresolvable(`it imports ${name}, which does not exist yet`);
  }

  mappings(): Fields | undefined {
    const { Mappings, [TRANSFORM]: included } = this.template;
    return included ? { [TRANSFORM]: included, ...Mappings } : Mappings;
  }

  protected parameter(name: string): string {
    return this.stack.parameters.get(name) ?? unresolvable(`parameter ${name} has no value`);
  }

  protected resource(logicalId: string, attribute?: string): unknown {
    const physicalId = this.stack.physicalIds.get(logicalId) ?? unresolvable(`${logicalId} would be a new resource`);
    return attribute === undefined ? physicalId : new Opaque(['attribute', logicalId, attribute]);
  }

  /** Remembers answers, which keeps a dense template linear, and cuts cycles short. */
  protected once<T>(subject: string, resolve: () => T): T {
    if (!this.answers.has(subject)) {
      this.answers.set(subject, new Unresolvable(`${subject} depends on itself`));
      this.answers.set(subject, attempt(resolve));
    }
    const answer = this.answers.get(subject);
    if (answer instanceof Unresolvable) throw answer;
    return answer as T;
  }
}

/** Expressions as they would stand once a template was deployed over the stack. */
export class ProposedScope extends DeployedScope {
  readonly deployed: DeployedScope;

  constructor(
    stack: DeployedStack,
    template: Template,
    private readonly overrides: ReadonlyMap<string, string>,
  ) {
    super(stack, template);
    this.deployed = new DeployedScope(stack);
  }

  /** `cdk deploy` keeps a deployed value where `update-stack` takes the default, so a new default settles nothing. */
  protected override parameter(name: string): string {
    const given = this.overrides.get(name);
    if (given !== undefined) return given;
    const deployed = this.stack.parameters.get(name);
    const [before, after] = [this.stack.template, this.template].map((template) =>
      evaluate(own(template.Parameters, name)?.Default ?? undefined, this),
    );
    if (deployed !== undefined && after !== undefined && !isDeepStrictEqual(after, before) && after !== deployed) {
      unresolvable(`parameter ${name} has a new default, which a deploy may or may not take (give --parameter)`);
    }
    const value = deployed ?? after;
    refuseUnquoted(value);
    return typeof value === 'string' ? value : unresolvable(`parameter ${name} has no value (give --parameter)`);
  }

  protected override resource(logicalId: string, attribute?: string): unknown {
    const value = super.resource(logicalId, attribute);
    this.once(`resource ${logicalId}.${attribute ?? 'Ref'}`, () => this.requireUndisturbed(logicalId, attribute));
    return value;
  }

  private requireUndisturbed(logicalId: string, attribute?: string): void {
    const { status, template: deployed } = this.stack;
    if (!isSettled(status)) unresolvable(`the stack is ${status}, so ${logicalId} cannot be compared`);
    const macro = macroOf(deployed);
    if (macro) unresolvable(`the macro ${macro} may have rewritten ${logicalId} when it was deployed`);
    const before = own(deployed.Resources, logicalId);
    const after = own(this.template.Resources, logicalId);
    if (!before || !after?.Type) unresolvable(`${logicalId} cannot be found in both templates`);
    if (TRANSFORM in before || TRANSFORM in after) unresolvable(`${logicalId} uses ${TRANSFORM}`);
    if (before.Type !== after.Type) unresolvable(`${logicalId} changes type`);
    if (after.Condition !== undefined && !this.condition(after.Condition)) unresolvable(`${logicalId} is switched off`);
    if (after.Type.startsWith('AWS::Serverless::') && !isDeepStrictEqual(deployed.Globals, this.template.Globals)) {
      unresolvable(`Globals change, which may replace ${logicalId}`);
    }

    for (const property of Object.keys({ ...before.Properties, ...after.Properties })) {
      if (survivesChange(after.Type, property, attribute)) continue;
      if (property.startsWith('Fn::')) unresolvable(`${logicalId} uses ${property}`);
      const next = evaluate(own(after.Properties, property), this);
      const last = attempt(() => evaluate(own(before.Properties, property), this.deployed));
      if (!isDeepStrictEqual(last, next))
        unresolvable(`${logicalId}.${property} changes, which may replace or alter it`);
    }
    const { TemplateURL, Location } = after.Properties ?? {};
    if ([NESTED_STACK, APPLICATION].includes(after.Type) && !isPinned(TemplateURL ?? Location)) {
      unresolvable(`the template of the nested stack ${logicalId} may have changed`);
    }
  }
}

/** A published version of an application cannot be changed. */
function isPinned(location: unknown): boolean {
  return (isFields(location) && 'SemanticVersion' in location) || CONTENT_ADDRESS.test(JSON.stringify(location ?? ''));
}
