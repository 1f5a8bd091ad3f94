import { z } from 'zod';
import { messageOf } from '../errors';
import { conflictLine } from './file';
import { readJson } from './read-json';
import { readYaml } from './read-yaml';
import { isFields, type Template } from './types';
import { withPlainLines } from './yaml-layout';

/** CloudFormation's "1 MB", read generously. */
export const LARGEST_TEMPLATE_BYTES = 1_048_576;
/** AWS says that a template with two of a section may deploy, and that what it then does is undefined. */
const SECTIONS = ['Transform', 'Parameters', 'Mappings', 'Conditions', 'Resources', 'Outputs'];

const fields = z.record(z.string(), z.unknown());
/** `Outputs:` with nothing under it is null in YAML. */
const optional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);
/** A name such as `No` is not read as text, and then names no condition. */
const condition = z
  .preprocess((name) => (typeof name === 'string' ? name : JSON.stringify(name)), z.string().optional())
  .optional();
/** An `Fn::ForEach` entry is a list, which is put under `loop` to fit among the others. */
const section = <T extends z.ZodType>(entry: T): z.ZodType<Record<string, z.output<T>> | undefined> =>
  optional(z.preprocess(withLoopsBoxed, z.record(z.string(), entry)));

const templateSchema = z.looseObject({
  Parameters: section(z.looseObject({ Type: z.string().optional() })),
  Mappings: optional(fields),
  Conditions: optional(fields),
  Resources: section(
    z.looseObject({ Type: z.string().optional(), Condition: condition, Properties: optional(fields) }),
  ),
  Outputs: section(z.looseObject({ Condition: condition, Export: z.looseObject({}).optional() })),
});

/** Reads JSON, or YAML with CloudFormation's short tags. `source` names it in errors. */
export function parseTemplate(given: string, source: string): Template {
  const text = withPlainLines(given);
  const conflict = conflictLine(text);
  if (conflict) throw new Error(`${source} has a merge conflict at line ${conflict}. Resolve it first.`);
  let content: unknown;
  let sections: string[];
  try {
    ({ content, sections } = isJson(text) ? readJson(text) : readYaml(text));
    // An alias can point at its own ancestor, which no template can hold.
    JSON.stringify(content);
  } catch (error) {
    throw syntaxError(source, isJson(text) ? 'JSON' : 'YAML', error);
  }
  if (!isFields(content) || !isFields(content.Resources)) {
    throw new Error(`${source} is not a CloudFormation template: it has no Resources section.`);
  }
  const repeated = SECTIONS.find((name) => sections.indexOf(name) !== sections.lastIndexOf(name));
  if (repeated) {
    throw new Error(`${source} has ${repeated} twice, and what CloudFormation does then is undefined. Merge the two.`);
  }
  const { data, error } = templateSchema.safeParse(content);
  if (data) return data;
  const [issue] = error.issues;
  throw new Error(`${source} is not a CloudFormation template: ${issue?.path.join('.')}: ${issue?.message}.`);
}

function isJson(text: string): boolean {
  return text.trimStart().startsWith('{');
}

/** Leaves out the excerpt that a parser prints below its message. */
function syntaxError(source: string, format: string, error: unknown): Error {
  const [problem] = messageOf(error).split(/:?\r?\n/);
  return new Error(`${source} is not valid ${format}: ${problem}`);
}

function withLoopsBoxed(entries: unknown): unknown {
  if (!isFields(entries)) return entries;
  return Object.fromEntries(
    Object.entries(entries).map(([key, entry]) => [key, key.startsWith('Fn::') ? { loop: entry } : entry]),
  );
}
