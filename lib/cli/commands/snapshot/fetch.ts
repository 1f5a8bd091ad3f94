import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { saveMomentFile } from '../../../history/reading/moment-file';
import type { Moment } from '../../../model/history/moment';
import { saveSnapshotFile, snapshotAt, type SnapshotSource } from '../../../snapshots/source';
import { untilAborted } from '../../../snapshots/until-aborted';
import { Context } from '../../context';
import { interruptible } from '../../input/interrupt';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { checkAddressOrStack, locate, type Located } from '../../input/locate';
import { momentOf, withMomentOptions, type MomentOptions } from '../../input/moment';
import { size } from '../../output/format';
import { withProgressBar } from '../../output/progress-bar';
import { withPast } from '../past/source';

interface FetchOptions extends IdentityOptions, MomentOptions {
  readonly out: string;
}

/** A command that takes SNAPSHOT. */
export function snapshotArgument(name: string): Command {
  const description = 'one object or file, or for its newest a stack, s3://bucket/prefix or a directory';
  return new Command(name).argument('<snapshot>', description, checkAddressOrStack);
}

export async function resolveSnapshot(context: Context, text: string): Promise<SnapshotSource> {
  const { place, owner } = await locate(context, text);
  return snapshotAt(place, owner);
}

/** For `saveSnapshotFile`: shows progress, and stops at Ctrl-C. */
export function watched(
  { manifest }: SnapshotSource,
  signal: AbortSignal,
): (chunks: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array> {
  return (chunks) => withProgressBar(untilAborted(chunks, signal), 'Reading', manifest?.bytes);
}

/** What `--json` says of any snapshot. Another tool's has no manifest. */
export function sourceFields({ location, manifest }: SnapshotSource): { location: string; revision: number | null } {
  const { revision = null, createdAt, etcdVersion, encryptedTo } = manifest ?? {};
  return { location, revision, ...{ createdAt, etcdVersion, encryptedTo } };
}

export function fetchCommand(): Command {
  return withMomentOptions(withIdentityOptions(snapshotArgument('fetch')))
    .description('download, decrypt and check a snapshot, or make one of a moment, giving a file that etcdutl restores')
    .requiredOption('--out <file>', 'where to write the plain snapshot')
    .action(async (text: string, options: FetchOptions, command: Command) => {
      if (['', '-'].includes(options.out))
        command.error('error: --out must name a file. It is checked before it appears.');
      const context = new Context(command);
      const moment = momentOf(options);
      if (moment) return fetchMoment(context, await locate(context, text), moment, options);
      const identities = await readIdentities(context, options);
      const source = await resolveSnapshot(context, text);
      refuseToReplace(source, options);
      const checked = await interruptible((signal) =>
        saveSnapshotFile(source, identities, options.out, watched(source, signal)),
      );
      context.print(
        { ...sourceFields(source), ...checked, file: options.out },
        () => `Wrote ${options.out} (${size(checked.bytes)}) from ${source.location}`,
      );
    });
}

function refuseToReplace({ location }: SnapshotSource, { out }: FetchOptions): void {
  if (resolve(out) === location) throw new InvalidArgumentError('--out would replace the snapshot itself.');
}

async function fetchMoment(context: Context, located: Located, moment: Moment, options: FetchOptions): Promise<void> {
  const { source, notes, ...made } = await interruptible((signal) =>
    withPast(context, located, { ...options, signal }, async (past) => {
      const route = await past.routeTo(moment);
      refuseToReplace(route.source, options);
      return saveMomentFile(past, route, options.out, signal);
    }),
  );
  const wrote = `Wrote ${options.out} (${size(made.bytes)}) at revision ${made.revision}, from ${source.location}`;
  context.print({ ...sourceFields(source), ...made, notes, file: options.out }, () => [wrote, ...notes].join('\n'));
}
