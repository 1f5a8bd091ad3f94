import { Option, type Command } from 'commander';
import type { KeySpace } from '../../../history/reading/key-space';
import { keyOf } from '../../../model/history/selection';
import { printable } from '../../../model/printable';
import { Context } from '../../context';
import type { IdentityOptions } from '../../input/key-options';
import { locate } from '../../input/locate';
import { momentOf, withMomentOptions, type MomentOptions } from '../../input/moment';
import { jsonWithList, printAll } from '../../output/print';
import { keyFields, showValue, valueFields } from '../../output/values';
import { keyCommand, keyFilter, refuseIfStale, showRevision, withPast } from './source';

interface Options extends IdentityOptions, MomentOptions {
  readonly prefix?: boolean;
  readonly keysOnly?: boolean;
  readonly printValueOnly?: boolean;
}

export function getCommand(): Command {
  return withMomentOptions(keyCommand('get'))
    .description('read keys as they were at a moment, from the backups')
    .option('--keys-only', 'leave the values out')
    .addOption(
      new Option('--print-value-only', 'leave the keys out. A pipe or a file gets the very bytes').conflicts(
        'keysOnly',
      ),
    )
    .action(async (source: string, key: string, options: Options, command: Command) => {
      const context = new Context(command);
      const located = await locate(context, source);
      await withPast(context, located, options, async (past) => {
        const keys = await past.keysAt(momentOf(options), keyFilter(key, options.prefix));
        await refuseIfStale(located, momentOf(options), keys);
        const { revision, time, names } = keys;
        if (!context.json) {
          await printAll(asText(keys, options));
          return console.error(`${names.length === 1 ? '1 key' : `${names.length} keys`} at ${showRevision(keys)}.`);
        }
        const rows = jsonWithList(
          'kvs',
          keys,
          (kv) => ({ ...keyFields(kv.key), ...valueFields(kv), ...(options.keysOnly && { value: null }) }),
          () => ({ count: names.length, revision, time }),
        );
        await printAll(rows);
      });
    });
}

function* asText(keys: KeySpace, { prefix, keysOnly, printValueOnly }: Options): Generator<string | Buffer> {
  for (const [index, name] of keys.names.entries()) {
    if (!printValueOnly) yield `${printable(keyOf(name))}\n`;
    if (keysOnly) continue;
    const { value } = keys.read(index);
    if (!printValueOnly || process.stdout.isTTY) yield `${showValue(value)}\n`;
    else yield prefix ? Buffer.concat([value, Buffer.from('\n')]) : value;
  }
}
