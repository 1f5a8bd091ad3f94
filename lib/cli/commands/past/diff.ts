import type { Command } from 'commander';
import type { KeyValue } from '../../../etcd/grpc/data-protocol';
import { showLease } from '../../../etcd/leases';
import type { Difference } from '../../../history/reading/key-space';
import { jsonDiff, type FieldChange } from '../../../model/history/json-diff';
import type { Moment } from '../../../model/history/moment';
import { printable, printableJson } from '../../../model/printable';
import { NO_LEASE } from '../../../model/replication/migration';
import { Context } from '../../context';
import type { IdentityOptions } from '../../input/key-options';
import { locate } from '../../input/locate';
import { timeOrRevision } from '../../input/moment';
import { addKey } from '../../input/options';
import { toned } from '../../output/colour';
import { jsonWithList, printAll } from '../../output/print';
import { keyFields, showValue, summarize, valueFields } from '../../output/values';
import { keyFilter, refuseIfStale, showRevision, sourceCommand, withPast } from './source';

interface Options extends IdentityOptions {
  readonly from: Moment;
  readonly to?: Moment;
  readonly prefix?: string[];
}

export function diffCommand(): Command {
  return sourceCommand('diff')
    .description('show how keys differ between two moments, from the backups')
    .requiredOption('--from <moment>', "a revision, a time with its zone, or such as '10m ago'", timeOrRevision)
    .option('--to <moment>', 'the same (default: the latest write)', timeOrRevision)
    .option('--prefix <prefix>', 'only the keys that start with this; repeatable', addKey)
    .action(async (source: string, options: Options, command: Command) => {
      const context = new Context(command);
      const filters = (options.prefix ?? ['']).map((prefix) => keyFilter(prefix, true));
      const wanted = (key: Buffer): boolean => filters.some((matches) => matches(key));
      const located = await locate(context, source);
      await withPast(context, located, options, async (past) => {
        const [before, after] = [await past.keysAt(options.from, wanted), await past.keysAt(options.to, wanted)];
        await refuseIfStale(located, options.to, after);
        const counts = { created: 0, changed: 0, deleted: 0 };
        function* differences(): Generator<Difference> {
          for (const difference of before.differencesTo(after)) {
            counts[kindOf(difference)]++;
            yield difference;
          }
        }
        const [from, to] = [before, after].map(({ revision, time }) => ({ revision, time }));
        if (context.json)
          return printAll(jsonWithList('differences', differences(), rowOf, () => ({ from, to, ...counts })));
        await printAll(asText(differences()));
        const { created, changed, deleted } = counts;
        console.error(
          `From ${showRevision(before)} to ${showRevision(after)}: ${created} created, ${changed} changed, ${deleted} deleted.`,
        );
      });
    });
}

function kindOf({ before, after }: Difference): 'created' | 'changed' | 'deleted' {
  return before && after ? 'changed' : after ? 'created' : 'deleted';
}

function rowOf(difference: Difference): object {
  const { key, before, after } = difference;
  const fields = before && after && jsonDiff(before.value, after.value);
  return {
    type: kindOf(difference),
    ...keyFields(key),
    before: before && valueFields(before),
    after: after && valueFields(after),
    fields: fields?.map((field) => ({ type: fieldKindOf(field), ...field })),
  };
}

/** Since null is a value too. */
function fieldKindOf({ before, after }: FieldChange): string {
  return before === undefined ? 'created' : after === undefined ? 'deleted' : 'changed';
}

function* asText(differences: Iterable<Difference>): Generator<string> {
  for (const { key, before, after } of differences) {
    const name = printable(key);
    if (before && after) yield [toned('doubtful', `~ ${name}`), ...changeLines(before, after)].join('\n    ');
    else if (after) yield `${toned('good', `+ ${name}`)}  ${summarize(after.value)}`;
    else if (before) yield `${toned('bad', `- ${name}`)}  ${summarize(before.value)}`;
    yield '\n';
  }
}

function changeLines(before: KeyValue, after: KeyValue): string[] {
  const leaseOf = ({ lease }: KeyValue): string => (lease === NO_LEASE ? 'none' : showLease(lease));
  const ofLease = before.lease === after.lease ? [] : [`lease: ${leaseOf(before)} -> ${leaseOf(after)}`];
  if (before.value.equals(after.value)) return ofLease;
  const show = (value: unknown): string => (value === undefined ? '(none)' : JSON.stringify(value));
  const marked = (mark: string, { value }: KeyValue): string[] =>
    showValue(value)
      .split('\n')
      .map((line) => `${mark} ${line}`);
  const fields = jsonDiff(before.value, after.value)?.map((field) =>
    printableJson(`${field.path}: ${show(field.before)} -> ${show(field.after)}`),
  );
  return [...(fields ?? [...marked('-', before), ...marked('+', after)]), ...ofLease];
}
