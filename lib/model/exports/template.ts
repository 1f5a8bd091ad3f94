import { isMap, isScalar, isSeq, parseDocument, Pair, visit, YAMLMap, type Document } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../errors';
import { conflictLine } from './file';
import { isFields, type Template } from './types';

/** CloudFormation's "1 MB", read generously. */
export const LARGEST_TEMPLATE_BYTES = 1_048_576;

const fields = z.record(z.string(), z.unknown());
/** `Outputs:` with nothing under it is null in YAML. */
const optional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);
/** An `Fn::ForEach` entry is a list, which is put under `loop` to fit among the others. */
const section = <T extends z.ZodType>(entry: T): z.ZodType<Record<string, z.output<T>> | undefined> =>
  optional(z.preprocess(withLoopsBoxed, z.record(z.string(), entry)));

const templateSchema = z.looseObject({
  Parameters: section(z.looseObject({ Type: z.string().optional() })),
  Mappings: optional(fields),
  Conditions: optional(fields),
  Resources: section(
    z.looseObject({ Type: z.string().optional(), Condition: z.string().optional(), Properties: optional(fields) }),
  ),
  Outputs: section(z.looseObject({ Condition: z.string().optional(), Export: z.looseObject({}).optional() })),
});

/** Reads JSON, or YAML with CloudFormation's short tags. `source` names it in errors. */
export function parseTemplate(text: string, source: string): Template {
  const conflict = conflictLine(text);
  if (conflict) throw new Error(`${source} has a merge conflict at line ${conflict}. Resolve it first.`);
  let content: unknown;
  try {
    content = isJson(text) ? JSON.parse(text) : withLongForms(parseYaml(text)).toJS();
    // An alias can point at its own ancestor, which no template can hold.
    JSON.stringify(content);
  } catch (error) {
    throw syntaxError(source, isJson(text) ? 'JSON' : 'YAML', error);
  }
  if (!isFields(content) || !isFields(content.Resources)) {
    throw new Error(`${source} is not a CloudFormation template: it has no Resources section.`);
  }
  const { data, error } = templateSchema.safeParse(content);
  if (data) return data;
  const [issue] = error.issues;
  throw new Error(`${source} is not a CloudFormation template: ${issue?.path.join('.')}: ${issue?.message}.`);
}

/** Also takes JSON, and knows where in the text each node is. Of a repeated key the last counts, as in CloudFormation. */
export function parseYaml(text: string): Document.Parsed {
  const document = parseDocument(text, { merge: true, uniqueKeys: false, logLevel: 'error' });
  const [error] = document.errors;
  if (error) throw error;
  return document;
}

function isJson(text: string): boolean {
  return text.trimStart().startsWith('{');
}

/** Leaves out the excerpt that a parser prints below its message. */
function syntaxError(source: string, format: string, error: unknown): Error {
  const [problem] = messageOf(error).split(/:?\r?\n/);
  return new Error(`${source} is not valid ${format}: ${problem}`);
}

/** Turns `!GetAtt A.B` into `{ 'Fn::GetAtt': 'A.B' }`, and so on. */
function withLongForms(document: Document): Document {
  visit(document, (_key, node) => {
    if (!(isScalar(node) || isSeq(node) || isMap(node)) || !node.tag?.startsWith('!')) return undefined;
    const name = node.tag.slice(1);
    const call = new YAMLMap();
    call.items.push(new Pair(name === 'Ref' || name === 'Condition' ? name : `Fn::${name}`, node));
    call.anchor = node.anchor;
    node.tag = node.anchor = undefined;
    return call;
  });
  return document;
}

function withLoopsBoxed(entries: unknown): unknown {
  if (!isFields(entries)) return entries;
  return Object.fromEntries(
    Object.entries(entries).map(([key, entry]) => [key, key.startsWith('Fn::') ? { loop: entry } : entry]),
  );
}
