import { isDeepStrictEqual } from 'node:util';
import { attempt, evaluate, evaluateText, refuseUnquoted, Unresolvable, unresolvable, type Scope } from './evaluate';
import { withLoopsExpanded } from './loops';
import { macroOf, TRANSFORM } from './macros';
import { byText, stackAddress } from './names';
import { DeployedScope, isSettled, ProposedScope } from './scopes';
import { own, type DeployedStack, type ImportedExport, type OutputDefinition, type Template } from './types';

export type Outcome =
  | { readonly verdict: 'safe' | 'removed' }
  | { readonly verdict: 'changed'; readonly newValue: string }
  | { readonly verdict: 'unknown'; readonly reason: string };

export type Judgement = ImportedExport & Outcome;

/** A name that the template exports and another stack has. */
export interface TakenName {
  readonly name: string;
  readonly exportedBy: string;
}

export interface Check {
  readonly exports: Judgement[];
  readonly taken: TakenName[];
}

/** An output that has an export, as far as it can be told before a deploy. */
export interface DeclaredExport {
  readonly key: string;
  readonly output: OutputDefinition;
  readonly name: string | Unresolvable;
  readonly applies: boolean | Unresolvable;
}

/** A deploy of a template over a stack, with the loops of both expanded. */
export interface Deploy {
  readonly stack: DeployedStack;
  readonly template: Template;
  readonly scope: ProposedScope;
  readonly isUnchanged: boolean;
}

export function deployOf(given: DeployedStack, written: Template, parameters: ReadonlyMap<string, string>): Deploy {
  const stack = { ...given, template: withLoopsExpanded(given.template, new DeployedScope(given)) };
  const template = withLoopsExpanded(written, new ProposedScope(given, written, parameters));
  const scope = new ProposedScope(stack, template, parameters);
  return { stack, template, scope, isUnchanged: changesNothing(given, written, parameters) };
}

/** What deploying the template would do to each export that another stack imports. */
export function checkExports(stack: DeployedStack, template: Template, parameters: ReadonlyMap<string, string>): Check {
  return checkDeploy(deployOf(stack, template, parameters));
}

export function checkDeploy({ stack, template, scope, isUnchanged }: Deploy): Check {
  const declared = declaredExports(template, scope);
  const macro = macroOf(template);
  const isAsWritten = isSettled(stack.status) && !macroOf(stack.template);

  const judge = (imported: ImportedExport): Outcome => {
    if (macro) unresolvable(`the macro ${macro} rewrites the template`);
    if (imported.nested) return judgeNested(imported.nested.logicalId, template, scope);
    const output = findOutput(imported.name, declared);
    if (!output && TRANSFORM in template) unresolvable('what the template includes may export it');
    if (!output) return { verdict: 'removed' };
    const next = evaluate(output.Value, scope);
    const before = isAsWritten ? own(stack.template.Outputs, imported.outputKey ?? '') : undefined;
    const last = before && !(TRANSFORM in before) ? attempt(() => evaluate(before.Value, scope.deployed)) : undefined;
    if (next === imported.value || (next !== undefined && isDeepStrictEqual(last, next))) return { verdict: 'safe' };
    if (typeof next === 'string') return { verdict: 'changed', newValue: next };
    refuseUnquoted(next);
    return unresolvable('its value is defined differently, from attributes that only a deploy reveals');
  };

  const exports = [...stack.imported].sort(byText((each) => each.name)).map((imported): Judgement => {
    const outcome = attempt(() => judge(imported));
    if (!(outcome instanceof Unresolvable)) return { ...imported, ...outcome };
    return { ...imported, ...(isUnchanged ? { verdict: 'safe' } : { verdict: 'unknown', reason: outcome.message }) };
  });
  const taken = declared.flatMap(({ name, applies }) => {
    const holder = typeof name === 'string' && applies === true ? stack.regionExports.get(name) : undefined;
    if (!holder || holder.stackId === stack.stackId) return [];
    return { name: holder.name, exportedBy: stackAddress(holder.stackId).name };
  });
  return { exports, taken };
}

/** An SSM parameter is read anew by each deploy. The CDK's own is used only in a rule. */
function changesNothing(stack: DeployedStack, template: Template, parameters: ReadonlyMap<string, string>): boolean {
  const used = JSON.stringify([template.Conditions, template.Resources, template.Outputs]);
  const readsSsm = Object.entries(template.Parameters ?? {}).some(
    ([name, { Type }]) => Type?.startsWith('AWS::SSM::Parameter::Value') && used.includes(name),
  );
  const keepsValues = [...parameters].every(([name, value]) => stack.parameters.get(name) === value);
  return isSettled(stack.status) && !readsSsm && keepsValues && isDeepStrictEqual(stack.template, template);
}

export function declaredExports(template: Template, scope: Scope): DeclaredExport[] {
  return Object.entries(template.Outputs ?? {}).flatMap(([key, output]): DeclaredExport[] => {
    const generator = [key, ...Object.keys(output)].find((name) => name.startsWith('Fn::'));
    if (generator) return [{ key, output, name: new Unresolvable(`it uses ${generator}`), applies: true }];
    const { Export, Condition } = output;
    if (!Export) return [];
    const name = attempt(() => evaluateText(Export.Name, scope));
    return [{ key, output, name, applies: Condition === undefined || attempt(() => scope.condition(Condition)) }];
  });
}

/** Undefined only when it is certain that nothing exports the name. */
function findOutput(exportName: string, declared: readonly DeclaredExport[]): OutputDefinition | undefined {
  const certain = declared.find(({ name, applies }) => name === exportName && applies === true);
  if (certain) return certain.output;
  for (const { key, name, applies } of declared) {
    if (applies === false) continue;
    if (name instanceof Unresolvable)
      unresolvable(`output ${key} may export it, but its name is unknown: ${name.message}`);
    if (name === exportName && applies !== true) unresolvable(`the condition of ${key} is unknown: ${applies.message}`);
  }
  return undefined;
}

/** A nested stack's exports are safe only if nothing about that stack changes. */
function judgeNested(logicalId: string, template: Template, scope: Scope): Outcome {
  const resource = own(template.Resources, logicalId);
  const generated = Object.keys(template.Resources ?? {}).some((key) => key.startsWith('Fn::'));
  const gone = resource ? resource.Condition !== undefined && !scope.condition(resource.Condition) : !generated;
  if (gone) return { verdict: 'removed' };
  scope.ref(logicalId);
  return { verdict: 'safe' };
}
