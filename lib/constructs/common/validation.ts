import { Token, Tokenization, type Duration } from 'aws-cdk-lib';
import type { UserData } from 'aws-cdk-lib/aws-ec2';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type { IConstruct } from 'constructs';

/** An error that names the construct, the prop, the value and the fix. */
export function invalid(scope: IConstruct | string, prop: string, value: unknown, fix: string): Error {
  const where = typeof scope === 'string' ? scope : scope.node.path;
  const shown =
    typeof value === 'string' ? `'${value.length > 100 ? `${value.slice(0, 100)}...` : value}'` : String(value);
  return new Error(`${where}: ${prop} is ${Token.isUnresolved(value) ? 'a token' : shown}. ${fix}`);
}

/** Whole seconds, for a duration that must be known at synthesis and within limits. */
export function secondsWithin(
  scope: IConstruct | string,
  prop: string,
  duration: Duration,
  limits: { least: Duration; most: Duration; why?: string },
): number {
  const range = `from ${limits.least.toHumanString()} to ${limits.most.toHumanString()}`;
  if (duration.isUnresolved())
    throw invalid(scope, prop, duration.formatTokenToNumber(), `Give a fixed time, ${range}.`);
  const seconds = Math.ceil(duration.toMilliseconds() / 1000);
  if (seconds < limits.least.toSeconds() || seconds > limits.most.toSeconds()) {
    throw invalid(scope, prop, duration.toHumanString(), [`Give ${range}.`, limits.why].join(' ').trim());
  }
  return seconds;
}

/** A policy that names an alias allows nothing on its key. */
export function requireKeyItself(scope: IConstruct | string, prop: string, key: kms.IKey): void {
  if (!key.keyArn.includes(':alias/')) return;
  throw invalid(scope, prop, 'an alias', 'Give the key itself: an alias can come to mean another.');
}

const USER_DATA_LIMIT_BYTES = 16 * 1024;

/** The CDK does not check EC2's limit. Tokens count as nothing, so this refuses only what is certain to fail. */
export function oversizedUserData(userData: UserData): string[] {
  const fragments = Tokenization.reverseString(userData.render()).mapTokens({ mapToken: () => '' });
  const bytes = Buffer.byteLength(fragments.join({ join: (left, right) => `${left}${right}` }) as string);
  if (bytes <= USER_DATA_LIMIT_BYTES) return [];
  return [
    `The machine's user data is ${bytes} bytes with the agent, and EC2 takes ${USER_DATA_LIMIT_BYTES}. Move long scripts into an asset.`,
  ];
}
