import { Command } from 'commander';
import type { KeySpace } from '../../../history/reading/key-space';
import { isSelected, keyOf, nameOf } from '../../../model/history/selection';
import { NO_LEASE } from '../../../model/replication/migration';
import { cautionsOf, keysToCheck, whyNotNow, whyWrongMoment } from '../../../model/revert/cautions';
import { pastKeyOf, type PastKey } from '../../../model/revert/keys';
import type { Skipped, Write } from '../../../model/revert/messages';
import { createdNamespaces, planRevert, type PlannedWrite } from '../../../model/revert/plan';
import type { RevertTerms } from '../../../model/revert/terms';
import { commandLine } from '../../../model/shell';
import { findCluster } from '../../cluster/find';
import { Context } from '../../context';
import { confirm } from '../../input/confirm';
import { locationOf } from '../../input/locate';
import { momentOf } from '../../input/moment';
import { keyFields } from '../../output/values';
import { withPast } from '../past/source';
import { flagsOf, selectionOf, withRevertOptions, type RevertOptions } from './options';
import { MOST_LINES, outcomeText, planText, type RevertResult } from './text';
import { RevertWorker } from './worker';

export function revertCommand(): Command {
  return withRevertOptions(new Command('revert'))
    .summary('take some keys back to a moment, while the cluster runs')
    .description('Take some keys back to a moment, by new writes to the running cluster. It shows its plan, and asks.')
    .action(async (stack: string, options: RevertOptions, command: Command) => {
      const context = new Context(command);
      const cluster = await findCluster(context, stack);
      const worker = await RevertWorker.of(cluster);
      const selection = selectionOf(options);
      const commandFor: Revert['commandFor'] = (revision, change) =>
        commandLine([
          'cdk-etcd',
          'revert',
          stack,
          '--revision',
          String(revision),
          ...flagsOf({ ...options, ...change }),
          ...context.awsFlags,
        ]);
      await withPast(context, locationOf(cluster), options, async (past) => {
        const wanted = (key: Buffer): boolean => isSelected(selection, nameOf(key));
        const keys = await past.keysAt(momentOf(options), wanted);
        const { upTo: revision } = options;
        if (revision !== undefined && revision <= keys.revision)
          command.error(`error: --up-to must come after the moment, which is revision ${keys.revision}.`);
        const upTo =
          revision === undefined
            ? undefined
            : { revision, names: new Set((await past.keysAt({ revision }, wanted)).names) };
        await revert({ context, options, worker, keys, upTo, commandFor });
      });
    });
}

interface Revert {
  readonly context: Context;
  readonly options: RevertOptions;
  readonly worker: RevertWorker;
  /** At the moment. */
  readonly keys: KeySpace;
  readonly upTo: RevertTerms['upTo'];
  readonly commandFor: (revision: number, change?: Partial<RevertOptions>) => string;
}

async function revert(job: Revert): Promise<void> {
  const { context, options, worker, keys, commandFor } = job;
  const { terms, surveyedAt } = await termsOf(job);
  const plan = planRevert(terms);
  const planned: RevertResult = {
    revision: keys.revision,
    dryRun: options.dryRun === true,
    writes: writeRows(plan.writes),
    skipped: skippedRows(plan.skipped),
    notes: cautionsOf(terms, plan),
    undo: null,
  };
  if (options.dryRun || plan.writes.length === 0) return context.print(planned, planText);

  await confirm(planText(planned, MOST_LINES), options.yes);
  const sinceThen = commandFor(surveyedAt, { overwrite: true, upTo: undefined });
  console.error(`If this is cut short, go on with: ${commandFor(keys.revision)}`);
  console.error(`To see then what has been written, by it or by others: ${sinceThen} --dry-run`);
  const { header, lines } = await worker.write(withValues(plan.writes, keys)).catch((cause: unknown) => {
    throw new Error('It was cut short, and may have written some of the keys', { cause });
  });
  const [missed, missedNames] = [skippedRows(lines), new Set(lines.map(({ name }) => name))];
  const made = plan.writes.filter(({ name }) => !missedNames.has(name));
  const writes = writeRows(made);
  const namespaces = createdNamespaces(terms.selection, made);
  const undo = namespaces
    ? commandLine(['kubectl', 'delete', 'namespace', ...namespaces])
    : commandFor(header.before ?? surveyedAt, { overwrite: true, upTo: header.revision });
  context.print(
    { ...planned, writes, skipped: [...planned.skipped, ...missed], undo: made.length > 0 ? undo : null },
    (result) => outcomeText(result, missed),
  );
  if (missed.length > 0) process.exitCode = 1;
}

/** Throws if the keys cannot be taken back. */
async function termsOf({ options, worker, keys, upTo }: Revert): Promise<{ terms: RevertTerms; surveyedAt: number }> {
  const selection = selectionOf(options);
  const past = new Map<string, PastKey>();
  for (const kv of keys) past.set(nameOf(kv.key), pastKeyOf(selection.registry, kv));
  const known = { selection, past, upTo, overwrite: options.overwrite === true };
  const wrong = whyWrongMoment(known);
  if (wrong) throw new Error(`At revision ${keys.revision} ${wrong}.`);

  const { header, lines } = await worker.survey({
    selection: { ...selection, keys: [...selection.keys, ...keysToCheck(selection, past.values())] },
    leases: [...new Set([...past.values()].map(({ lease }) => lease))].filter((lease) => lease !== NO_LEASE),
  });
  const terms = { ...known, present: new Map(lines.map((key) => [key.name, key])), liveLeases: new Set(header.leases) };
  const obstacle = whyNotNow(terms);
  if (obstacle) throw new Error(obstacle);
  return { terms, surveyedAt: header.revision };
}

function* withValues(writes: readonly PlannedWrite[], keys: KeySpace): Generator<Write> {
  const indexes = new Map(keys.names.map((name, index) => [name, index]));
  for (const { action, ...write } of writes) {
    const kv = action === 'delete' ? undefined : keys.read(indexes.get(write.name) as number);
    yield { ...write, value: kv?.value.toString('base64'), lease: kv?.lease };
  }
}

function writeRows(writes: readonly PlannedWrite[]): RevertResult['writes'] {
  return writes.map(({ name, action }) => ({ action, ...keyFields(keyOf(name)) }));
}

function skippedRows(skipped: readonly Skipped[]): RevertResult['skipped'] {
  return skipped.map(({ name, reason }) => ({ reason, ...keyFields(keyOf(name)) }));
}
