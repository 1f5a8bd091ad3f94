// Synthesis reads this format too, so it is checked here without a schema library.
import { messageOf } from '../errors';
import { byText, EXPORT_NAME, isStackId, OUTPUT_KEY } from './names';
import { isFields, type Fields } from './types';

export const DEFAULT_EXPORTS_FILE = 'cdk.exports.json';
const FORMAT = 1;

/** An export that other stacks imported when `exports sync` last ran. */
export interface RecordedExport {
  readonly name: string;
  readonly value: string;
  readonly outputKey?: string;
  readonly importedBy: readonly string[];
  /** How the deployed template defined it. An output that is still defined so is left alone. */
  readonly definition?: Fields;
  /** Held at `value`, however it is defined. */
  readonly pinned?: boolean;
}

export interface RecordedStack {
  readonly stackId: string;
  readonly exports: readonly RecordedExport[];
}

/** Fields that a later release adds stay on these objects, and are written back. */
export interface ExportsFile {
  readonly format: number;
  readonly stacks: readonly RecordedStack[];
}

export const NO_EXPORTS: ExportsFile = { format: FORMAT, stacks: [] };

type Rules = Record<string, [wanted: string, holds: (value: unknown) => boolean]>;

const isText = (value: unknown): value is string => typeof value === 'string';

const STACK_RULES: Rules = {
  stackId: ["a stack's ARN", isStackId],
  exports: ['a list', Array.isArray],
};

const EXPORT_RULES: Rules = {
  name: ["an export's name", (value) => isText(value) && EXPORT_NAME.test(value)],
  value: ['text', (value) => isText(value) && value !== ''],
  outputKey: ['letters and digits', (value) => value === undefined || (isText(value) && OUTPUT_KEY.test(value))],
  importedBy: ['a list of stack names', (value) => Array.isArray(value) && value.every(isText)],
  definition: ['an object', (value) => value === undefined || isFields(value)],
  pinned: ['true or false', (value) => value === undefined || typeof value === 'boolean'],
};

export function parseExportsFile(bytes: Uint8Array, path: string): ExportsFile {
  const refuse = (problem: string): never => {
    throw new Error(
      `${path} ${problem}. Restore it from version control, or delete it and run \`cdk-etcd exports sync\` for each stack.`,
    );
  };
  const checkList = (list: readonly unknown[], where: string, rules: Rules, unique: string): void => {
    const seen = new Set<unknown>();
    list.forEach((item, index) => {
      const fields = isFields(item) ? item : {};
      for (const [field, [wanted, holds]] of Object.entries(rules)) {
        if (holds(fields[field])) continue;
        const found = JSON.stringify(fields[field])?.slice(0, 100) ?? 'nothing';
        refuse(`has ${found} at ${where}[${index}].${field}, which must be ${wanted}`);
      }
      if (seen.has(fields[unique])) refuse(`lists ${String(fields[unique])} twice in ${where}`);
      seen.add(fields[unique]);
    });
  };

  const text = new TextDecoder().decode(bytes);
  if (text.trim() === '') refuse('is empty');
  const conflict = conflictLine(text);
  if (conflict) refuse(`has a merge conflict at line ${conflict}`);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    refuse(`is not JSON in UTF-8 (${messageOf(error).replace(/[\s\0]+/g, ' ')})`);
  }
  const { format, stacks }: Fields = isFields(json) ? json : {};
  if (typeof format === 'number' && format > FORMAT) {
    throw new Error(`${path} has format ${format}, and this release reads up to ${FORMAT}. Upgrade cdk-etcd.`);
  }
  if (format !== FORMAT || !Array.isArray(stacks)) refuse('is not an exports file: it needs "format" and "stacks"');
  const file = json as ExportsFile;
  checkList(file.stacks, 'stacks', STACK_RULES, 'stackId');
  file.stacks.forEach((stack, index) => checkList(stack.exports, `stacks[${index}].exports`, EXPORT_RULES, 'name'));
  return file;
}

/** The same content always gives the same bytes, so that a diff shows only real changes. */
export function formatExportsFile(file: ExportsFile): string {
  const stacks = [...file.stacks].sort(byText((stack) => stack.stackId));
  const sorted = stacks.map((stack) => ({
    ...stack,
    exports: [...stack.exports]
      .sort(byText((each) => each.name))
      .map((each) => ({ ...each, importedBy: [...each.importedBy].sort() })),
  }));
  return `${JSON.stringify({ ...file, stacks: sorted }, inFixedOrder, 2)}\n`;
}

const LEADING_KEYS = ['format', 'stackId', 'name', 'value', 'outputKey', 'importedBy'];

function inFixedOrder(_key: string, value: unknown): unknown {
  if (!isFields(value)) return value;
  const keys = new Set([...LEADING_KEYS.filter((key) => key in value), ...Object.keys(value).sort()]);
  return Object.fromEntries([...keys].map((key) => [key, value[key]]));
}

/** The line of the first marker that a merge left behind, counted from 1. */
export function conflictLine(text: string): number | undefined {
  return text.split('\n').findIndex((line) => /^(<{7}|>{7})(\s|$)/.test(line)) + 1 || undefined;
}
