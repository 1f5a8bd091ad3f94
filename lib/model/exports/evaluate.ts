import { macroAmong } from './macros';
import { stackAddress } from './names';
import { isFields, own, UNQUOTED, UNQUOTED_KEY, unquotedIn, type Fields } from './types';

/** Thrown for a value that only a deploy can tell. The message says why. */
export class Unresolvable extends Error {}

/** A value that is not visible from here, but is the same wherever the recipe is the same. */
export class Opaque {
  constructor(readonly recipe: unknown) {}
}

/** What an expression can refer to. Each method throws `Unresolvable` if it cannot tell. */
export interface Scope {
  ref(name: string): unknown;
  attribute(logicalId: string, name: string): unknown;
  condition(name: string): boolean;
  importValue(name: string): string;
  mappings(): Fields | undefined;
}

export function unresolvable(reason: string): never {
  throw new Unresolvable(reason);
}

/** Throws if the value holds a scalar or a key that CloudFormation may respell. */
export function refuseUnquoted(value: unknown): void {
  const spelling = unquotedIn(value);
  if (spelling !== undefined) unresolvable(`CloudFormation may not read ${spelling} as it is written (quote it)`);
}

/** The result, or the reason why there is none. */
export function attempt<T>(resolve: () => T): T | Unresolvable {
  try {
    return resolve();
  } catch (error) {
    if (error instanceof Unresolvable) return error;
    throw error;
  }
}

/** Evaluates a piece of template. Scalars become text, as they do in CloudFormation, and `AWS::NoValue` vanishes. */
export function evaluate(expression: unknown, scope: Scope): unknown {
  if (Array.isArray(expression)) {
    return expression.map((item) => evaluate(item, scope)).filter((item) => item !== undefined);
  }
  if (typeof expression === 'number' || typeof expression === 'boolean') return String(expression);
  if (typeof expression === 'string') return withoutDynamicReference(expression);
  if (!isFields(expression)) return expression;

  const entries = Object.entries(expression);
  const [name, argument] = entries[0] ?? [''];
  if (entries.length === 1 && (name === 'Ref' || name.startsWith('Fn::'))) return call(name, argument, scope);
  const macro = entries.find(([key]) => key.startsWith('Fn::'));
  if (macro) unresolvable(`it uses ${macro[0]}`);
  const fields = entries.map(([key, field]) => [key, evaluate(field, scope)] as const);
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
}

export function evaluateText(expression: unknown, scope: Scope): string {
  return text(evaluate(expression, scope));
}

export function evaluateCondition(expression: unknown, scope: Scope): boolean {
  const [name, argument] = (isFields(expression) && Object.entries(expression)[0]) || [];
  const holds = (operand: unknown): boolean => evaluateCondition(operand, scope);
  switch (name) {
    case 'Condition':
      return scope.condition(text(argument));
    case 'Fn::Not':
      return !holds(list(argument)[0]);
    case 'Fn::And':
      return !someIs(false, list(argument), holds);
    case 'Fn::Or':
      return someIs(true, list(argument), holds);
    case 'Fn::Equals':
      return evaluateText(list(argument)[0], scope) === evaluateText(list(argument)[1], scope);
    default: {
      const value = evaluateText(expression, scope);
      return value === 'true' || (value !== 'false' && unresolvable(`'${value}' is not a condition`));
    }
  }
}

/** One decisive operand settles `Fn::And` or `Fn::Or`, even if another is unknown. */
function someIs(decisive: boolean, operands: unknown[], holds: (operand: unknown) => boolean): boolean {
  const results = operands.map((operand) => attempt(() => holds(operand)));
  if (results.includes(decisive)) return true;
  const unknown = results.find((result) => result instanceof Unresolvable);
  if (unknown) throw unknown;
  return false;
}

export function pseudoParameter(name: string, stackId: string): unknown {
  const { partition, region, account, name: stackName } = stackAddress(stackId);
  if (name === 'AWS::NoValue') return undefined;
  const suffixes = { aws: 'amazonaws.com', 'aws-us-gov': 'amazonaws.com', 'aws-cn': 'amazonaws.com.cn' };
  const values = {
    'AWS::AccountId': account,
    'AWS::Partition': partition,
    'AWS::Region': region,
    'AWS::StackId': stackId,
    'AWS::StackName': stackName,
    'AWS::URLSuffix': own(suffixes, partition) ?? new Opaque(name),
  };
  return own(values, name) ?? unresolvable(`it depends on ${name}`);
}

function call(name: string, argument: unknown, scope: Scope): unknown {
  // These two must not evaluate their whole argument: a branch not taken may name what does not exist.
  if (name === 'Fn::If') {
    const [condition, ifTrue, ifFalse] = list(argument);
    return evaluate(scope.condition(text(condition)) ? ifTrue : ifFalse, scope);
  }
  if (name === 'Fn::Sub') return substitute(argument, scope);
  if (name === UNQUOTED) return new Opaque({ [name]: argument });

  const value = evaluate(argument, scope);
  switch (name) {
    case 'Ref':
      return scope.ref(text(value));
    case 'Fn::GetAtt':
      return attribute([value].flat().map(text).join('.'), scope);
    case 'Fn::ImportValue':
      return scope.importValue(text(value));
    case 'Fn::FindInMap':
      return findInMap(list(value), scope);
    case 'Fn::Join': {
      const [separator, parts] = list(value);
      if (parts instanceof Opaque) return new Opaque([name, value]);
      return concatenate(list(parts).flatMap((part, index) => (index === 0 ? [part] : [separator, part])));
    }
    case 'Fn::Split': {
      const [separator, whole] = list(value);
      return whole instanceof Opaque ? new Opaque([name, value]) : text(whole).split(text(separator));
    }
    case 'Fn::Select': {
      const [index, items] = list(value);
      if (items instanceof Opaque) return new Opaque([name, value]);
      return list(items)[Number(text(index))] ?? unresolvable(`Fn::Select has no item ${text(index)}`);
    }
    case 'Fn::Base64':
      return typeof value === 'string' ? Buffer.from(value).toString('base64') : new Opaque([name, value]);
    case 'Fn::GetAZs':
    case 'Fn::Cidr':
      return new Opaque([name, value]);
    default:
      return unresolvable(`it uses ${name}`);
  }
}

function substitute(argument: unknown, scope: Scope): unknown {
  const [pattern, variables] = Array.isArray(argument) ? list(argument) : [argument];
  // Splitting on a capturing group leaves the names at the odd places.
  const parts = text(pattern).split(/\$\{([^${}]*)\}/);
  return concatenate(
    parts.map((part, index) => {
      if (index % 2 === 0) return part;
      if (part.startsWith('!')) return `\${${part.slice(1)}}`;
      const name = part.trim();
      if (isFields(variables) && Object.hasOwn(variables, name)) return evaluate(variables[name], scope);
      return name.includes('.') ? attribute(name, scope) : scope.ref(name);
    }),
  );
}

/** Merges neighbouring text, so that `Fn::Sub` and `Fn::Join` give the same recipe for the same value. */
function concatenate(parts: unknown[]): unknown {
  const merged: unknown[] = [];
  for (const part of parts) {
    const last = merged.at(-1);
    if (part instanceof Opaque) merged.push(part);
    else if (typeof last === 'string') merged[merged.length - 1] = last + text(part);
    else if (text(part) !== '') merged.push(part);
  }
  merged.forEach((part) => typeof part === 'string' && withoutDynamicReference(part));
  return merged.length > 1 ? new Opaque(merged) : (merged[0] ?? '');
}

function attribute(path: string, scope: Scope): unknown {
  const [logicalId = '', ...name] = path.split('.');
  return scope.attribute(logicalId, name.join('.'));
}

function findInMap([map, first, second, options]: unknown[], scope: Scope): unknown {
  const keys = [map, first, second].map(text);
  const found = keys.reduce<unknown>(lookUp, scope.mappings());
  if (found !== undefined) return evaluate(found, scope);
  return (isFields(options) ? options.DefaultValue : undefined) ?? unresolvable(`no mapping has ${keys.join('.')}`);
}

function lookUp(level: unknown, key: string): unknown {
  if (!isFields(level)) return undefined;
  const macro = macroAmong(level);
  if (macro) unresolvable(`the macro ${macro} rewrites a mapping`);
  if (Object.hasOwn(level, key)) return level[key];
  const generator = Object.keys(level).find((each) => each.startsWith('Fn::'));
  if (generator) unresolvable(`${generator} may add ${key} to the mappings`);
  const inDoubt = Object.keys(level).find((each) => each.endsWith(UNQUOTED_KEY));
  if (inDoubt) refuseUnquoted({ [inDoubt]: null });
  return undefined;
}

function withoutDynamicReference(value: string): string {
  return value.includes('{{resolve:') ? unresolvable('it uses a dynamic reference') : value;
}

function text(value: unknown): string {
  if (typeof value === 'string') return value;
  refuseUnquoted(value);
  return unresolvable(value instanceof Opaque ? 'it depends on a hidden value' : 'a function needs text and has none');
}

function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : unresolvable('a function needs a list and has none');
}
