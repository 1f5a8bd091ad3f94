import { Command, InvalidArgumentError, Option } from 'commander';
import { parseMilliseconds } from '../../heartbeat/arguments';
import { endpointOf } from '../../model/layout';
import type { ClusterView } from '../../model/restore/rebuild';
import { findCluster, requireIdle, type FoundCluster } from '../cluster/find';
import { checkCutover, checkUndo, cutOver, undoCutover } from '../cluster/handover';
import { viewOf } from '../cluster/requests';
import { Context } from '../context';
import { confirm } from '../input/confirm';
import { onCluster, yesOption } from '../input/options';

interface Options {
  readonly yes?: boolean;
  readonly quietFor?: number;
  readonly timeout: number;
  readonly writersAreStopped?: boolean;
  readonly clientsAreTrusted?: boolean;
  readonly sourceIsGone?: boolean;
  readonly undo?: boolean;
}

const LONGEST_MINUTES = 25;

function seconds(text: string): number {
  const ms = parseMilliseconds(text);
  if (ms > LONGEST_MINUTES * 60_000) throw new InvalidArgumentError(`Give at most ${LONGEST_MINUTES}m.`);
  return ms / 1000;
}

export function cutoverCommand(): Command {
  const terms = ['quietFor', 'writersAreStopped', 'clientsAreTrusted'];
  return onCluster(new Command('cutover'))
    .summary('open a copy of another cluster to clients')
    .description('Compare a copy with its source, fence the source against writes, and open the copy to clients.')
    .option('--quiet-for <time>', 'first wait until the source has had no write for this long', seconds)
    .addOption(
      new Option('--timeout <time>', 'how long to wait for that silence').argParser(seconds).default(120, '2m'),
    )
    .option('--writers-are-stopped', 'do not fence the source: you vouch that nothing will write to it')
    .addOption(
      new Option(
        '--clients-are-trusted',
        'fence the source even if that lets its clients change users and roles',
      ).conflicts('writersAreStopped'),
    )
    .addOption(
      new Option('--source-is-gone', 'open the copy as it is, because the source is lost for good').conflicts(terms),
    )
    .addOption(
      new Option('--undo', 'go back to the source, if the new cluster has had no write').conflicts([
        ...terms,
        'timeout',
        'sourceIsGone',
      ]),
    )
    .addOption(yesOption())
    .action(async (stack: string, options: Options, command: Command) => {
      const context = new Context(command);
      const cluster = await findCluster(context, stack);
      await (options.undo ? goBack : goAhead)(context, cluster, options);
    });
}

async function goAhead(context: Context, cluster: FoundCluster, options: Options): Promise<void> {
  const before = await viewOf(cluster);
  if (!before.record.generation?.cutover) {
    const {
      quietFor: quietSeconds,
      timeout: timeoutSeconds,
      sourceIsGone,
      writersAreStopped,
      clientsAreTrusted,
    } = options;
    const terms = { quietSeconds, timeoutSeconds, sourceIsGone, writersAreStopped, clientsAreTrusted };
    requireIdle(cluster);
    checkCutover(before, terms);
    await confirm(warning(sourceOf(before), options), options.yes);
    await cutOver(cluster, before, terms);
  }
  const { cutover, origin } = (await viewOf(cluster)).record.generation ?? {};
  const fenced = cutover?.isFenced ?? false;
  const result = { revision: cutover?.revision, source: origin?.source, endpoint: endpointOf(cluster.spec), fenced };
  const ending = fenced ? ' The source refuses writes: point its clients here.' : '';
  context.print(
    result,
    () => `${result.endpoint} has taken over from ${result.source}, at revision ${result.revision}.${ending}`,
  );
}

async function goBack(context: Context, cluster: FoundCluster, { yes }: Options): Promise<void> {
  const before = await viewOf(cluster);
  const source = sourceOf(before);
  requireIdle(cluster);
  checkUndo(cluster, before);
  await confirm(
    `${source} will take writes again. ${endpointOf(cluster.spec)} will close to clients, and copy it anew.`,
    yes,
  );
  await undoCutover(cluster, before);
  context.print({ source }, () => `${source} takes writes again, and is being copied anew.`);
}

function sourceOf({ record }: ClusterView): string {
  return record.generation?.origin?.source ?? 'the source';
}

function warning(source: string, { sourceIsGone, writersAreStopped }: Options): string {
  if (sourceIsGone)
    return `Nothing will be compared. Whatever ${source} took after the copy last heard from it will be lost.`;
  return writersAreStopped
    ? `Once ${source} has gone quiet, the copy stops following it for good. Nothing stops a later write there, and it is not copied.`
    : `${source} will refuse every write from then on. Its clients cannot write until you point them at the new cluster.`;
}
