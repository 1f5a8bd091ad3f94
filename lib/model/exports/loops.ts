import { attempt, evaluate, Unresolvable, type Scope } from './evaluate';
import { isFields, type Fields, type Template } from './types';

const LOOP = 'Fn::ForEach::';
/** Far more than CloudFormation's quotas let a template have. Loops in loops could otherwise take for ever. */
const MOST_VALUES = 1_000_000;

type Bindings = ReadonlyMap<string, string>;

/** The template as `AWS::LanguageExtensions` leaves it. A loop whose items only a deploy can tell stays as it is. */
export function withLoopsExpanded(template: Template, scope: Scope): Template {
  let values = 0;

  function expand(value: unknown, bound: Bindings): unknown {
    values++;
    if (typeof value === 'string') return substitute(value, bound);
    if (Array.isArray(value)) return value.map((item) => expand(item, bound));
    if (!isFields(value)) return value;
    const item = typeof value.Ref === 'string' ? bound.get(value.Ref) : undefined;
    return item ?? Object.fromEntries(entriesOf(value, bound));
  }

  function entriesOf(fields: Fields, bound: Bindings): [string, unknown][] {
    return Object.entries(fields).flatMap(([key, value]): [string, unknown][] => {
      if (!key.startsWith(LOOP)) return [[substitute(key, bound), expand(value, bound)]];
      const parts = isFields(value) ? value.loop : value;
      const [name, collection, body] = Array.isArray(parts) ? (parts as unknown[]) : [];
      const items = attempt(() => evaluate(expand(collection, bound), scope));
      const isKnown = !(items instanceof Unresolvable) && isTextList(items) && values < MOST_VALUES;
      if (typeof name !== 'string' || !isFields(body) || !isKnown) return [[key, value]];
      return items.flatMap((item) =>
        values < MOST_VALUES ? entriesOf(body, new Map([...bound, [name, item]])) : [[key, value] as [string, unknown]],
      );
    });
  }

  const { Conditions, Resources, Outputs } = template;
  return { ...template, ...(expand({ Conditions, Resources, Outputs }, new Map()) as Template) };
}

function isTextList(items: unknown): items is string[] {
  return Array.isArray(items) && items.every((item) => typeof item === 'string');
}

/** `&{Name}` leaves out what a logical id cannot hold. */
function substitute(text: string, bound: Bindings): string {
  return text.replace(/([$&])\{([^${}]*)\}/g, (whole, mark: string, name: string) => {
    const item = bound.get(name);
    return (mark === '&' ? item?.replace(/[^a-z0-9]/gi, '') : item) ?? whole;
  });
}
