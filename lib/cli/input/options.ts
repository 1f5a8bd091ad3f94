import { InvalidArgumentError, Option, type Command } from 'commander';

/** What every command takes, before or after its name. */
export interface GlobalOptions {
  readonly json?: boolean;
  readonly region?: string;
  readonly profile?: string;
}

export function withGlobalOptions(program: Command): Command {
  return program
    .option('--json', 'print JSON')
    .option('--region <region>', "the AWS Region (default: AWS_REGION, or the profile's)")
    .option('--profile <name>', 'the AWS profile (default: AWS_PROFILE)');
}

/** For a suggested command to reach the same account and Region. The AWS CLI takes the same flags. */
export function awsFlags({ region, profile }: GlobalOptions): string[] {
  return Object.entries({ region, profile }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
}

export function onCluster(command: Command): Command {
  return command.argument('<stack>', "the stack's name or id, or STACK/CLUSTER if it has several clusters");
}

export function yesOption(): Option {
  return new Option('-y, --yes', 'do not ask');
}

/** For an option that can be repeated. */
export function addName(text: string, names: string[] = []): string[] {
  if (text.trim() === '') throw new InvalidArgumentError('Give a name.');
  return [...names, text.trim()];
}

/** The same for keys, in which every character counts. */
export function addKey(text: string, keys: string[] = []): string[] {
  return [...keys, text];
}

/** For one that also takes several at once, with commas or spaces between. */
export function addWords(text: string, words: string[] = []): string[] {
  return [
    ...words,
    ...text
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean),
  ];
}
