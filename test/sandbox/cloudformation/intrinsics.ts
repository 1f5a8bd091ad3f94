import { zonesOf, type Region } from '../account';
import { Unmodelled, validationError } from '../errors';

/** What an expression can refer to. */
export interface Scope {
  ref(name: string): unknown;
  attribute(logicalId: string, name: string): unknown;
  condition(name: string): boolean;
  importValue(name: string): string;
  readonly mappings: any;
}

/** The value of a resource that has not been made yet. Whatever is built from it is unknown too. */
export const UNKNOWN = Symbol('unknown');

/** Functions of their evaluated argument. */
const FUNCTIONS: Record<string, (argument: any, scope: Scope) => unknown> = {
  Ref: (name, scope) => scope.ref(name),
  'Fn::GetAtt': (path, scope) => getAttribute([path].flat().join('.'), scope),
  'Fn::ImportValue': (name, scope) => scope.importValue(name),
  'Fn::Join': ([separator, parts]) => parts.map(text).join(separator),
  'Fn::Split': ([separator, joined]) => text(joined).split(separator),
  'Fn::Select': ([index, list]) =>
    list[Number(index)] ?? fail(`Fn::Select cannot select nonexistent value at index ${index}`),
  'Fn::Base64': (plain) => Buffer.from(text(plain)).toString('base64'),
  'Fn::GetAZs': (region, scope) => zonesOf((region || scope.ref('AWS::Region')) as Region),
  'Fn::FindInMap': ([map, first, second], scope) =>
    scope.mappings[map]?.[first]?.[second] ?? fail(`Unable to get mapping for ${map}::${first}::${second}`),
  'Fn::Equals': ([left, right]) => String(left) === String(right),
  'Fn::Not': ([operand]) => !operand,
  'Fn::And': (operands) => operands.every(Boolean),
  'Fn::Or': (operands) => operands.some(Boolean),
  'Fn::Contains': ([list, item]) => list.includes(item),
};

/** Evaluates every intrinsic function in a piece of template. `AWS::NoValue` leaves no trace. */
export function evaluate(value: any, scope: Scope): any {
  if (typeof value === 'string' && value.includes('{{resolve:')) throw new Unmodelled('dynamic references');
  if (value === null || typeof value !== 'object') return value;
  if (Array.isArray(value)) return value.map((item) => evaluate(item, scope)).filter((item) => item !== undefined);

  const entries = Object.entries<any>(value);
  const [name = '', argument] = entries.length === 1 ? entries[0]! : [];
  if (name === 'Condition' && typeof argument === 'string') return scope.condition(argument);
  if (name === 'Fn::If') return evaluate(argument[scope.condition(argument[0]) ? 1 : 2], scope);
  if (name === 'Fn::Sub') return substitute([argument].flat(), scope);
  if (name === 'Ref' || name.startsWith('Fn::')) {
    const apply = FUNCTIONS[name];
    if (!apply) throw new Unmodelled(`the intrinsic function ${name}`);
    const evaluated = evaluate(argument, scope);
    return hasUnknown(evaluated) ? UNKNOWN : apply(evaluated, scope);
  }
  const fields = entries.map(([key, field]) => [key, evaluate(field, scope)]);
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
}

export function hasUnknown(value: unknown): boolean {
  return value === UNKNOWN || (typeof value === 'object' && value !== null && Object.values(value).some(hasUnknown));
}

function substitute([template, variables = {}]: any[], scope: Scope): unknown {
  const given = evaluate(variables, scope);
  // Splitting on a capturing group leaves the names at the odd places.
  const parts = (evaluate(template, scope) as string).split(/\$\{([^}]*)\}/).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith('!')) return `\${${part.slice(1)}}`;
    return given[part] ?? (part.includes('.') ? getAttribute(part, scope) : scope.ref(part));
  });
  return hasUnknown(parts) ? UNKNOWN : parts.map(text).join('');
}

function getAttribute(path: string, scope: Scope): unknown {
  const [logicalId = '', ...name] = path.split('.');
  return scope.attribute(logicalId, name.join('.'));
}

function text(value: unknown): string {
  return typeof value === 'object' ? fail(`expected a string, not ${JSON.stringify(value)}`) : String(value ?? '');
}

function fail(message: string): never {
  throw validationError(`Template error: ${message}`);
}
