import type { ExportsFile, RecordedExport } from './file';
import { definitionOf, isKept } from './keep';
import { stackAddress } from './names';
import { own, type DeployedStack } from './types';

export interface Recording {
  readonly file: ExportsFile;
  readonly recorded: RecordedExport[];
  /** The names that were recorded before, and that nothing imports now. */
  readonly dropped: string[];
}

/** Replaces what the file says of one stack, or of an earlier stack of that name, with what is imported now. */
export function recordImports(file: ExportsFile, stack: DeployedStack, pins: ReadonlySet<string>): Recording {
  const place = placeOf(stack.stackId);
  const earlier = file.stacks.filter(({ stackId }) => placeOf(stackId) === place);
  const entry = earlier.find(({ stackId }) => stackId === stack.stackId);
  const previous = new Map(entry?.exports.map((each) => [each.name, each]));

  const recorded = stack.imported
    .filter(({ nested }) => !nested)
    .map(({ name, value, outputKey, importedBy }): RecordedExport => {
      const before = previous.get(name);
      const output = own(stack.template.Outputs, outputKey ?? '');
      const unmoved = before?.value === value ? before : undefined;
      const pinned = pins.has(name) || unmoved?.pinned || undefined;
      // The author's definition is remembered, so that an export which returns to it is live again.
      const definition = output && (isKept(output) ? unmoved?.definition : definitionOf(output));
      return { ...before, name, value, outputKey, importedBy, definition, pinned };
    });
  const names = new Set(recorded.map(({ name }) => name));
  const dropped = earlier.flatMap(({ exports }) => exports.map(({ name }) => name)).filter((name) => !names.has(name));
  const others = file.stacks.filter((each) => !earlier.includes(each));
  const stacks = recorded.length > 0 ? [...others, { ...entry, stackId: stack.stackId, exports: recorded }] : others;
  return { file: { ...file, stacks }, recorded, dropped };
}

function placeOf(stackId: string): string {
  const { account, region, name } = stackAddress(stackId);
  return `${account}/${region}/${name}`;
}
