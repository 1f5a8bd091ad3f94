import { InvalidArgumentError, type Command } from 'commander';
import { awsFlags } from '../../input/options';
import type { TargetOptions } from './targets';

export const DEFAULT_ASSEMBLY = 'cdk.out';
export const TEMPLATE_HELP = 'a JSON or YAML template, or a cloud assembly such as cdk.out';
export const PARAMETER_HELP = 'a parameter that the deploy will set; can be repeated';

export function addParameter(text: string, parameters: [string, string][] = []): [string, string][] {
  const [, name, value] = /^\s*([A-Za-z0-9]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError('Give Name=value, such as Members=5.');
  if (parameters.some((earlier) => earlier[0] === name && earlier[1] !== value))
    throw new InvalidArgumentError(`${name} has been given another value already.`);
  return [...parameters, [name, value]];
}

/** A command's options, with the global ones, and with the stacks that were named as arguments. */
export function optionsOf<Options extends TargetOptions>(command: Command): Options {
  const stacks = command.args.map((name) => name.trim());
  if (stacks.includes('')) command.error("error: a stack's name is empty");
  return { ...command.optsWithGlobals<Options>(), stacks };
}

/** Parameters' values are left out of what is printed, since they can be secrets. */
export function sharedFlags({ template, parameter = [], ...rest }: TargetOptions): string[] {
  return [
    ...(template ? ['--template', template] : []),
    ...awsFlags(rest),
    ...parameter.flatMap(([name]) => ['--parameter', `${name}=...`]),
  ];
}
