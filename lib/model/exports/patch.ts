import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, stringify, type Pair, type YAMLMap } from 'yaml';
import { KEPT_DESCRIPTION, type Keeping } from './keep';
import { MOST_OUTPUTS } from './names';
import { parseYaml } from './read-yaml';
import { parseTemplate } from './template';
import { own, unquotedIn, type OutputDefinition } from './types';
import { withLinesOf } from './yaml-layout';

/** Every value is quoted and on one line, so that no reading of YAML takes it for a number or a date. */
const BLOCK_STYLE = { defaultKeyType: 'PLAIN', defaultStringType: 'QUOTE_DOUBLE', doubleQuotedAsJSON: true } as const;

/** JSON leaves these as they are, and YAML 1.1 refuses them or ends a line at them. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g;

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/**
 * Writes the kept exports into a JSON or YAML template. It splices the text, because printing a parsed template again
 * would respell scalars that CloudFormation reads its own way, such as `012345678901` and `1.10`.
 */
export function patchTemplate(original: string, keepings: readonly Keeping[], source: string): string {
  if (keepings.length === 0) return original;
  const template = parseTemplate(original, source);
  const { document, text } = parseYaml(original);
  const root = document.contents as YAMLMap;
  const section = pairOf(root, 'Outputs');
  const outputs = section?.value;
  const expected: Record<string, OutputDefinition> = { ...template.Outputs };
  const added: Record<string, OutputDefinition> = {};
  const edits: Edit[] = [];

  for (const { action, key, recorded } of keepings) {
    const { Condition, ...current } = own(template.Outputs, key) ?? {};
    const kept = { Description: KEPT_DESCRIPTION, Value: recorded.value, Export: { Name: recorded.name } };
    const output = (expected[key] = action === 'hold' ? { ...current, Value: recorded.value } : kept);
    const whole = pairOf(outputs, key);
    const value = Condition === undefined ? pairOf(whole?.value, 'Value') : undefined;
    const respelled = value ? undefined : unquotedIn(output);
    if (respelled !== undefined)
      throw new Error(`Cannot patch output ${key} of ${source} until ${respelled} is quoted.`);
    if (value) edits.push(replace(text, value, recorded.value));
    else if (whole) edits.push(replace(text, whole, output));
    else added[key] = output;
  }
  if (Object.keys(expected).length > MOST_OUTPUTS) {
    throw new Error(`With the kept exports, ${source} would have more than ${MOST_OUTPUTS} outputs. Remove some.`);
  }
  if (Object.keys(added).length > 0) {
    if (isMap(outputs) && outputs.items.length > 0) edits.push(append(text, outputs, added));
    else edits.push(section ? replace(text, section, expected) : append(text, root, { Outputs: added }));
  }

  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const spell = (added: string): string => added.replace(/\r?\n/g, newline).replace(UNSAFE_IN_YAML, escaped);
  const patched = edits
    .sort((a, b) => b.start - a.start)
    .reduce((all, edit) => all.slice(0, edit.start) + spell(edit.text) + all.slice(edit.end), text);
  if (!isDeepStrictEqual(parseTemplate(patched, `${source}, once patched,`), { ...template, Outputs: expected })) {
    throw new Error(`Cannot patch ${source} without changing more than its outputs. Write them out without anchors.`);
  }
  return withLinesOf(original, patched);
}

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function pairOf(map: unknown, key: string): Pair | undefined {
  return isMap(map) ? map.items.findLast((pair) => isScalar(pair.key) && String(pair.key.value) === key) : undefined;
}

function span(node: unknown): [start: number, end: number] {
  const [start = 0, end = 0] = (isNode(node) && node.range) || [];
  return [start, end];
}

/** Starts at the key, since a value's own range leaves out its tag. JSON on one line is valid in both formats. */
function replace(text: string, pair: Pair, value: unknown): Edit {
  const start = span(pair.key)[1];
  const end = start + text.slice(start, span(pair.value)[1]).trimEnd().length;
  return { start, end, text: `: ${JSON.stringify(value)}` };
}

/** Adds entries after a map's last, indented like its first. */
function append(text: string, map: YAMLMap, entries: object): Edit {
  const [firstKey] = span(map.items[0]?.key);
  const lead = text.slice(text.lastIndexOf('\n', firstKey) + 1, firstKey);
  const lastEnd = span(map.items.at(-1)?.value)[1];
  if (map.flow) {
    const gap = lead.trim() === '' ? `\n${lead}` : ' ';
    const lines = Object.entries(entries).map(([key, value]) => `,${gap}"${key}": ${JSON.stringify(value)}`);
    return { start: lastEnd, end: lastEnd, text: lines.join('') };
  }
  const lineEnd = text.indexOf('\n', lastEnd - 1);
  const start = lineEnd < 0 ? text.length : lineEnd + 1;
  const block = stringify(entries, BLOCK_STYLE).replace(/[^\n]+/g, (line) => ' '.repeat(lead.length) + line);
  return { start, end: start, text: lineEnd < 0 ? `\n${block}` : block };
}
