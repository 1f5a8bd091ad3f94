import { checkDeploy, checkExports, declaredExports, deployOf, type Judgement } from './check';
import type { RecordedExport } from './file';
import { planKeeping, type Keeping } from './keep';
import { ProposedScope } from './scopes';
import type { DeployedStack, Template } from './types';

type Parameters = ReadonlyMap<string, string>;

/**
 * The exports that the template still declares, yet is certain to change or switch off. Synthesis cannot see that when
 * a parameter or a mapping is the cause, so they are pinned. One that a loop makes has no output of its own to hold.
 */
export function exportsToPin(stack: DeployedStack, template: Template, parameters: Parameters): string[] {
  const declared = declaredExports(template, new ProposedScope(stack, template, parameters));
  const isDoomed = ({ verdict, name }: Judgement): boolean =>
    (verdict === 'changed' || verdict === 'removed') && declared.some((each) => each.name === name);
  return checkExports(stack, template, parameters)
    .exports.filter(isDoomed)
    .map(({ name }) => name);
}

/** What to write into a plain template. It leaves alone what is known to be safe, and what it might export twice. */
export function planPatch(
  stack: DeployedStack,
  template: Template,
  parameters: Parameters,
  recorded: readonly RecordedExport[],
): Keeping[] {
  const deploy = deployOf(stack, template, parameters);
  const verdicts = new Map(checkDeploy(deploy).exports.map((each) => [each.name, each.verdict]));
  const atRisk = recorded.filter(({ name }) => verdicts.get(name) !== 'safe');
  // Only an output that is written out can be held, but the keys that loops make are taken too.
  const keys = Object.keys(deploy.template.Outputs ?? {});
  return planKeeping(atRisk, declaredExports(template, deploy.scope), keys).filter(
    ({ action, recorded: { name, pinned } }) => action === 'hold' || pinned || verdicts.get(name) === 'removed',
  );
}
