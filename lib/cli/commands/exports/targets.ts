import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import type { Command } from 'commander';
import { Exports } from '../../../aws/exports';
import { stackAddress } from '../../../model/exports/names';
import { parseTemplate } from '../../../model/exports/template';
import { own, type DeployedStack, type Template } from '../../../model/exports/types';
import { noSuchStack } from '../../cluster/find';
import { cliClientConfig } from '../../aws-config';
import { readAssembly, type AssemblyStack } from './assembly';
import { readTemplateText } from './files';

export interface TargetOptions {
  readonly stacks: string[];
  readonly template?: string;
  readonly parameter?: [name: string, value: string][];
  readonly region?: string;
  readonly profile?: string;
  /** Whether to read the deployed template even if no export is imported. */
  readonly needsTemplate?: boolean;
}

/** A template that is about to be deployed. */
export interface Proposal {
  readonly path: string;
  readonly text: string;
  readonly template: Template;
  readonly parameters: ReadonlyMap<string, string>;
  /** Whether the CDK wrote it. If so it is mended at synthesis, not by a patch. */
  readonly synthesized: boolean;
}

/** A stack that a command works on. */
export interface Target {
  readonly stackName: string;
  readonly region: string;
  /** Unset only for an assembly's stack that has not been deployed yet. */
  readonly deployed?: DeployedStack;
  readonly proposal?: Proposal;
}

interface Wanted extends Partial<AssemblyStack> {
  readonly stackName: string;
}

const ATTEMPTS_WHEN_THROTTLED = 8;

/** Reads every file first, so that a mistake in one costs no call to AWS. */
export async function loadTargets(options: TargetOptions, command: Command): Promise<Target[]> {
  const wanted = await selectStacks(options, command);
  const proposals = await Promise.all(wanted.map((stack) => readProposal(stack, options)));
  for (const [name] of options.parameter ?? []) {
    if (proposals.some((proposal) => own(proposal?.template.Parameters, name))) continue;
    command.error(`error: --parameter names '${name}', which is not a parameter of the --template`);
  }

  const regions = new Map<string | undefined, Exports>();
  const targets: Target[] = [];
  for (const [index, stack] of wanted.entries()) {
    const config = cliClientConfig({ profile: options.profile, region: stack.region ?? options.region });
    const exports =
      regions.get(config.region) ??
      new Exports(new CloudFormationClient({ ...config, maxAttempts: ATTEMPTS_WHEN_THROTTLED }));
    regions.set(config.region, exports);
    targets.push({ ...(await lookUpStack(stack, exports, options)), proposal: proposals[index] });
  }
  return targets;
}

function isNamed({ stackName, displayName }: AssemblyStack, name: string): boolean {
  return name === stackName || name === displayName;
}

/** True of no names, with or without an assembly there. */
export async function hasStacks(assembly: string, names: readonly string[]): Promise<boolean> {
  const all = existsSync(join(assembly, 'manifest.json')) ? await readAssembly(assembly) : [];
  return names.every((name) => all.some((each) => isNamed(each, name)));
}

async function selectStacks({ stacks, template }: TargetOptions, command: Command): Promise<Wanted[]> {
  const names = [...new Set(stacks)];
  const directory = template === undefined ? undefined : await assemblyDirectory(template);
  if (directory === undefined) {
    if (names.length === 0) command.error('error: name a stack, or give a cloud assembly as --template');
    if (names.length > 1 && template) command.error('error: a template file is for one stack');
    return names.map((stackName) => ({ stackName, templatePath: template }));
  }

  const all = await readAssembly(directory);
  if (all.length === 0) throw new Error(`The cloud assembly ${directory} has no stacks.`);
  const stray = names.find((name) => !all.some((each) => isNamed(each, name)));
  if (stray) {
    throw new Error(
      `${directory} has no stack named '${stray}'. It has: ${all.map((each) => each.stackName).join(', ')}.`,
    );
  }
  return all.filter((each) => names.length === 0 || names.some((name) => isNamed(each, name)));
}

async function assemblyDirectory(path: string): Promise<string | undefined> {
  const found = await stat(path).catch((cause: unknown) => {
    throw new Error(`Cannot read --template ${path}. Run cdk synth, or name a template`, { cause });
  });
  if (found.isDirectory()) return path;
  return basename(path) === 'manifest.json' ? dirname(path) : undefined;
}

async function readProposal(stack: Wanted, options: TargetOptions): Promise<Proposal | undefined> {
  const path = stack.templatePath;
  if (path === undefined) return undefined;
  const text = await readTemplateText(path);
  const parameters = new Map([...Object.entries(stack.parameters ?? {}), ...(options.parameter ?? [])]);
  const synthesized = path.endsWith('.template.json') && existsSync(join(dirname(path), 'manifest.json'));
  return { path, text, template: parseTemplate(text, path), parameters, synthesized };
}

async function lookUpStack(
  { stackName, displayName, account }: Wanted,
  exports: Exports,
  { needsTemplate }: TargetOptions,
): Promise<Target> {
  const [deployed, region] = [await exports.deployed(stackName, needsTemplate), await exports.region()];
  if (!deployed && displayName === undefined) throw noSuchStack(stackName, region);
  // With the wrong credentials every stack would look new, and so safe. Any stack's id tells whose account this is.
  const [neighbour] = (await exports.all()).values();
  const witness = deployed?.stackId ?? neighbour?.stackId;
  const actual = witness && stackAddress(witness).account;
  if (account && actual && actual !== account) {
    throw new Error(`${stackName} is for account ${account}, but the credentials are for ${actual}. Give --profile.`);
  }
  return { stackName: deployed ? stackAddress(deployed.stackId).name : stackName, region, deployed };
}
