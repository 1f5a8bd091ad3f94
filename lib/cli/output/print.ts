import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { messageOf } from '../../model/errors';
import { printableJson } from '../../model/printable';
import type { GlobalOptions } from '../input/options';

let hasResult = false;

/** A field that has no value is null, so that a shape does not vary. */
export function toJson(value: unknown, indent?: number): string {
  return printableJson(JSON.stringify(value, (_key, each: unknown) => each ?? null, indent));
}

/** Prints a command's result: with `--json` as JSON, and otherwise as text for people. */
export function print<T>(command: Command, result: T, asText: (result: T) => string): void {
  hasResult = true;
  console.log(command.optsWithGlobals<GlobalOptions>().json ? toJson(result, 2) : asText(result));
}

/** With `--json`, stdout has one value whatever happens: this, unless the command has given its own. */
export function printError(program: Command, error: string): void {
  if (program.opts<GlobalOptions>().json && !hasResult) console.log(toJson({ error }));
}

/** For output of any length. It keeps pace with the reader, and ends if that leaves. */
export async function printAll(pieces: AsyncIterable<string | Buffer> | Iterable<string | Buffer>): Promise<void> {
  async function* noted(): AsyncGenerator<string | Buffer> {
    for await (const piece of pieces) {
      hasResult = true;
      yield piece;
    }
  }
  await pipeline(noted, process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

/** One JSON object, whose list is never held whole. `rest` gives its other fields, once the list has ended, or else `error` does. */
export async function* jsonWithList<T>(
  field: string,
  items: AsyncIterable<T> | Iterable<T>,
  rowOf: (item: T) => object,
  rest: () => object,
): AsyncGenerator<string> {
  let isFirst = true;
  const opening = `{\n  "${field}": [`;
  try {
    for await (const item of items) {
      yield `${isFirst ? opening : ','}\n    ${toJson(rowOf(item))}`;
      isFirst = false;
    }
  } catch (error) {
    if (!isFirst) yield `\n  ],${toJson({ error: messageOf(error) }, 2).slice(1)}\n`;
    throw error;
  }
  yield `${isFirst ? opening : '\n  '}],${toJson(rest(), 2).slice(1)}\n`;
}
