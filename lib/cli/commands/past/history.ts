import type { Command } from 'commander';
import type { WatchEvent } from '../../../etcd/grpc/data-protocol';
import { timelineOf, type Happening } from '../../../history/reading/timeline';
import { timeOf } from '../../../model/history/moment';
import type { Hole } from '../../../model/history/segments';
import { printable } from '../../../model/printable';
import { Context } from '../../context';
import type { IdentityOptions } from '../../input/key-options';
import { locate } from '../../input/locate';
import { time } from '../../input/moment';
import { jsonWithList, printAll } from '../../output/print';
import { keyFields, summarize, valueFields } from '../../output/values';
import { keyCommand, keyFilter, lagOf, withPast } from './source';

interface Options extends IdentityOptions {
  readonly prefix?: boolean;
  readonly since?: string;
  readonly until?: string;
}

const RESTORED =
  'The cluster was restored or was a standby here. That may have undone writes above, and what another primary wrote meanwhile is in its own backups.';

type Event = Omit<Happening, 'changes'> & WatchEvent;

export function historyCommand(): Command {
  return keyCommand('history')
    .description('list each put and delete of a key, with its time and revision, from the backups')
    .option(
      '--since <time>',
      "from this time, with its zone, or such as '1h ago' (default: as far back as the log goes)",
      time,
    )
    .option('--until <time>', 'up to this time', time)
    .action(async (source: string, key: string, options: Options, command: Command) => {
      const [sinceMs, untilMs] = [options.since, options.until].map((at) => (at ? timeOf({ at }) : undefined));
      if (options.since && (sinceMs ?? Infinity) > Math.min(untilMs ?? Infinity, Date.now()))
        command.error('error: --since must be a time before --until, and before now.');
      const context = new Context(command);
      const located = await locate(context, source);
      await withPast(context, located, options, async (past) => {
        const { batches, missing } = await timelineOf(past, { sinceMs, untilMs }, keyFilter(key, options.prefix));
        const searched: { from?: Happening; to?: Happening } = {};
        async function* events(): AsyncGenerator<Event | typeof RESTORED> {
          for await (const batch of batches) {
            if (batch[0] && searched.to && batch[0].clusterId !== searched.to.clusterId) yield RESTORED;
            [searched.from, searched.to] = [searched.from ?? batch[0], batch.at(-1) ?? searched.to];
            for (const each of batch) for (const change of each.changes) yield { ...each, ...change };
          }
        }
        const lag = await lagOf(located, untilMs);
        const summary = (): object => ({ from: pointOf(searched.from), to: pointOf(searched.to), missing, lag });
        await printAll(context.json ? jsonWithList('events', writesAmong(events()), rowOf, summary) : asText(events()));
        if (!context.json) console.error(searchedText(searched.from, searched.to, missing));
        if (lag) console.error(`Later writes are not in the backups: ${lag}.`);
        if (lag ?? missing.length > 0) process.exitCode = 1;
      });
    });
}

async function* writesAmong(events: AsyncIterable<Event | typeof RESTORED>): AsyncGenerator<Event> {
  for await (const event of events) if (event !== RESTORED) yield event;
}

function pointOf(happening?: Omit<Happening, 'changes'>): { revision: number; time?: string } | undefined {
  const { revision, atMs } = happening ?? {};
  return revision === undefined
    ? undefined
    : { revision, time: atMs === undefined ? undefined : new Date(atMs).toISOString() };
}

function rowOf(event: Event): object {
  const { clusterId, isDelete, kv, wasSeenLate = false } = event;
  const type = isDelete ? 'DELETE' : 'PUT';
  return {
    clusterId,
    ...pointOf(event),
    wasSeenLate,
    type,
    ...keyFields(kv.key),
    ...valueFields(isDelete ? undefined : kv),
  };
}

async function* asText(events: AsyncIterable<Event | typeof RESTORED>): AsyncGenerator<string> {
  for await (const event of events) yield `${event === RESTORED ? event : lineOf(event)}\n`;
}

function lineOf(event: Event): string {
  const { revision, wasSeenLate, isDelete, kv } = event;
  const when = (wasSeenLate ? 'by ' : '') + (pointOf(event)?.time ?? '-');
  const what = isDelete ? `DELETE  ${printable(kv.key)}` : `PUT     ${printable(kv.key)}  ${summarize(kv.value)}`;
  return `${when}  ${revision}  ${what}`;
}

function searchedText(from: Happening | undefined, to: Happening | undefined, missing: readonly Hole[]): string {
  const show = (happening: Happening): string => {
    const when = pointOf(happening)?.time;
    return `${happening.revision}${when ? ` (${when})` : ''}`;
  };
  return [
    from && to ? `Searched revisions ${show(from)} to ${show(to)}.` : 'The backups have no write from then.',
    ...missing.map(
      ({ first, last }) => `Revisions ${first} to ${last} are not in the change log, and were not searched.`,
    ),
  ].join('\n');
}
