import { resolve } from 'node:path';
import { Command } from 'commander';
import { saveSnapshotFile, snapshotAt, type SnapshotSource } from '../../../snapshots/source';
import { untilAborted } from '../../../snapshots/until-aborted';
import { Context } from '../../context';
import { interruptible } from '../../input/interrupt';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { checkAddressOrStack, locate } from '../../input/locate';
import { size } from '../../output/format';
import { withProgressBar } from '../../output/progress-bar';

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
  return withIdentityOptions(snapshotArgument('fetch'))
    .description('download, decrypt and check a snapshot, giving a file that etcdutl restores')
    .requiredOption('--out <file>', 'where to write the plain snapshot')
    .action(async (text: string, options: IdentityOptions & { out: string }, command: Command) => {
      if (['', '-'].includes(options.out))
        command.error('error: --out must name a file. It is checked before it appears.');
      const context = new Context(command);
      const identities = await readIdentities(context, options);
      const source = await resolveSnapshot(context, text);
      if (resolve(options.out) === source.location) command.error('error: --out would replace the snapshot itself.');
      const checked = await interruptible((signal) =>
        saveSnapshotFile(source, identities, options.out, watched(source, signal)),
      );
      context.print(
        { ...sourceFields(source), ...checked, file: options.out },
        () => `Wrote ${options.out} (${size(checked.bytes)}) from ${source.location}`,
      );
    });
}
