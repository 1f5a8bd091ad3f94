import { isCollection, isMap, isScalar, Pair, parseDocument, visit, YAMLMap, type Document, type Scalar } from 'yaml';
import { inDoubt, plainKey, plainValue } from './scalars';
import { own } from './types';
import { withBracketsIndented, withPlainLines } from './yaml-layout';

/** Every scalar is left as text, for `plainValue`. Of a repeated key the last counts, as in CloudFormation. */
const OPTIONS = {
  schema: 'failsafe',
  resolveKnownTags: false,
  merge: true,
  uniqueKeys: false,
  logLevel: 'error',
} as const;
const STANDARD_TAG = 'tag:yaml.org,2002:';
const TYPES_OF_TAGS: Readonly<Record<string, string>> = { bool: 'boolean', int: 'number' };
/** YAML 1.1 ends a line at these too. */
const OTHER_LINE_ENDS = /[\x85\u2028\u2029]/;
/** Many for one anchor, and few for anchors that multiply each other. */
const MOST_ALIASES = 2000;

export interface ParsedYaml {
  readonly document: Document.Parsed;
  /** What the nodes' ranges count in. It says the same as the text that was given. */
  readonly text: string;
}

/** Also takes JSON. */
export function parseYaml(given: string): ParsedYaml {
  let text = withPlainLines(given);
  let document = parseDocument(text, OPTIONS);
  if (document.errors.length > 0) document = parseDocument((text = withBracketsIndented(text)), OPTIONS);
  const [error] = document.errors;
  if (error) throw error;
  return { document, text };
}

/**
 * The values, with `!GetAtt A.B` as `{ 'Fn::GetAtt': 'A.B' }` and so on, and the top keys as often as they are written.
 * CloudFormation refuses aliases and merges, but `aws cloudformation package` writes them out for it.
 */
export function readYaml(given: string): { content: unknown; sections: string[] } {
  const { document, text } = parseYaml(given);
  visit(document, (place, node) => {
    if (!isScalar(node) && !isCollection(node)) return undefined;
    if (isScalar(node) && place === 'key') node.value = isPlain(node) ? plainKey(String(node.value)) : node.value;
    else if (isScalar(node)) resolve(node, text.slice(node.range?.[0], node.range?.[1]));
    const name = functionOf(node.tag);
    if (!name) return undefined;
    const call = new YAMLMap();
    call.items.push(new Pair(name, node));
    call.anchor = node.anchor;
    // It is visited again inside the call, where it must stay text.
    [node.tag, node.anchor] = [`${STANDARD_TAG}str`, undefined];
    return call;
  });
  const { contents } = document;
  const sections = isMap(contents) ? contents.items.map(({ key }) => (isScalar(key) ? String(key.value) : '')) : [];
  return { content: document.toJS({ maxAliasCount: MOST_ALIASES }), sections };
}

function isPlain(node: Scalar): boolean {
  return node.type === 'PLAIN' && node.tag === undefined && typeof node.value === 'string';
}

/** A tag such as `!!binary` becomes a function that nothing can evaluate. */
function functionOf(tag?: string): string | undefined {
  const name = tag?.replace(STANDARD_TAG, '!!!').slice(1);
  if (name === undefined || ['!!str', '!!map', '!!seq'].includes(name)) return undefined;
  return name === 'Ref' || name === 'Condition' ? name : `Fn::${name}`;
}

function resolve(node: Scalar, written: string): void {
  const value = plainValue(String(node.value));
  // A standard tag that says only what the scalar would be without it.
  const isRedundant = typeof value === own(TYPES_OF_TAGS, node.tag?.replace(STANDARD_TAG, '') ?? '');
  if (OTHER_LINE_ENDS.test(written)) node.value = inDoubt(written, 'YAML');
  else if (isPlain(node) || isRedundant) [node.value, node.tag] = [value, undefined];
}
