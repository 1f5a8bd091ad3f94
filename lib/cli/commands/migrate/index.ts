import { Command, Option } from 'commander';
import { ClusterConnection } from '../../../etcd/grpc/cluster-connection';
import type { Target } from '../../../etcd/grpc/connection';
import { parseEndpoints } from '../../../model/endpoints';
import { messageOf } from '../../../model/errors';
import { prefixRange } from '../../../model/replication/key-range';
import type { CopyPolicy } from '../../../model/replication/migration';
import { openSides } from '../../../replication/migrate/comparison';
import { withRemedy } from '../../../replication/migrate/errors';
import { migrate, type MigrationResult } from '../../../replication/migrate/migration';
import { v2Path, v2Source, v3Source, type Source } from '../../../replication/migrate/source';
import { readTargets, withEtcdOptions } from '../../input/etcd-options';
import { addName } from '../../input/options';
import { duration, size } from '../../output/format';
import { print } from '../../output/print';
import { dryRun } from './dry-run';
import { MigrateProgress } from './progress';

interface Options {
  readonly from: string;
  readonly to: string;
  readonly prefix?: string;
  readonly follow?: boolean;
  readonly overwrite?: boolean;
  readonly delete?: boolean;
  readonly dryRun?: boolean;
  readonly v2?: boolean;
  readonly v2Hidden?: string[];
  readonly statePrefix: string;
}

export function migrateCommand(): Command {
  const command = new Command('migrate')
    .summary('copy keys from one etcd into another')
    .description(
      'Copy keys and their leases, as they are at one revision, into a running cluster, and verify them. ' +
        'It only reads the source. After an interruption, run it again to resume.',
    )
    .requiredOption('--from <urls>', "the source's client URLs, with commas between")
    .requiredOption('--to <urls>', "the target's client URLs")
    .option('--prefix <prefix>', 'copy only the keys that start with this; with --v2, a directory')
    .addOption(new Option('--follow', 'go on copying changes; Ctrl-C catches up, verifies and ends').conflicts('v2'))
    .option('--overwrite', 'replace keys that the target has with another value')
    .addOption(new Option('--delete', 'also delete the keys that only the target has').conflicts('v2'))
    .addOption(new Option('--dry-run', 'list what it would do, and write nothing').conflicts('follow'))
    .option('--v2', "read the source's v2 keys")
    .option('--v2-hidden <path>', 'also copy this v2 path, whose name starts with _; can be repeated', addName)
    .option('--state-prefix <prefix>', 'where on the target to note what has been copied, until the end', '/');
  return withEtcdOptions(withEtcdOptions(command, 'from'), 'to').action(run);
}

async function run(options: Options, command: Command): Promise<void> {
  // An unset shell variable must not widen a deletion to every key.
  if (options.delete && options.prefix === '') {
    command.error(
      'error: --prefix is empty, so --delete would apply to every key. If you mean that, leave --prefix out.',
    );
  }
  const prefix = options.v2 ? v2Path(options.prefix ?? '') : (options.prefix ?? '');
  const hidden = checkHidden(command, options, prefix);
  const range = prefixRange(Buffer.from(prefix));
  const [fromTargets, toTargets] = [await targets(command, options, 'from'), await targets(command, options, 'to')];
  const from = new ClusterConnection(fromTargets, { name: 'the source', readableKey: range.key });
  const to = new ClusterConnection(toTargets, { name: 'the target', readableKey: range.key });
  const source = options.v2 ? v2Source(from, prefix, hidden) : v3Source(from, range);
  const policy = { overwrite: options.overwrite ?? false, deleteOthers: options.delete ?? false };
  try {
    if (!options.dryRun) await copy(command, source, to, options, policy);
    else await dryRun(command, await openSides(source, to, options.statePrefix), { ...policy, adopt: false });
  } catch (error) {
    throw withRemedy(error, to, options.statePrefix);
  } finally {
    from.close();
    to.close();
  }
}

async function copy(
  command: Command,
  source: Source,
  target: ClusterConnection,
  options: Options,
  policy: Omit<CopyPolicy, 'adopt'>,
): Promise<void> {
  const finish = new AbortController();
  // Only once, so that a second Ctrl-C stops it at once. SIGTERM, as in a reboot, always does.
  if (options.follow) process.once('SIGINT', () => finish.abort());
  const progress = new MigrateProgress();
  const startedMs = performance.now();
  const result = await migrate(source, target, {
    ...policy,
    statePrefix: options.statePrefix,
    followUntil: options.follow ? finish.signal : undefined,
    onProgress: (each) => progress.update(each),
  }).finally(() => progress.end());
  const seconds = Math.round(performance.now() - startedMs) / 1000;
  print(command, { ...result, seconds }, () => asText(result, seconds, options));
}

async function targets(command: Command, options: Options, side: 'from' | 'to'): Promise<Target[]> {
  try {
    parseEndpoints(options[side], false);
  } catch (error) {
    command.error(`error: --${side}: ${messageOf(error)}`);
  }
  return readTargets(command, options[side], side);
}

function checkHidden(command: Command, { v2, v2Hidden = [] }: Options, root: string): string[] {
  if (v2Hidden.length > 0 && !v2) command.error('error: --v2-hidden needs --v2.');
  const paths = v2Hidden.map(v2Path);
  const below = root === '/' ? root : `${root}/`;
  const wrong = paths.find((path) => !path.startsWith(below) || !/\/_[^/]*$/.test(path));
  if (wrong) command.error(`error: --v2-hidden: ${wrong} must be under ${below}, and its last name must start with _.`);
  return paths;
}

function asText(result: MigrationResult, seconds: number, { v2 }: Options): string {
  const { revision, keys, expired, others, written, deleted, bytes, leases, resumed, notes } = result;
  const count = (number: number, noun = 'key'): string => `${number} ${noun}${number === 1 ? '' : 's'}`;
  const lines = [
    `${resumed ? 'Resumed, and wrote' : 'Wrote'} ${count(written)} (${size(bytes)}) and ${count(leases, 'lease')} in ${duration(seconds)}.`,
    deleted > 0 && `Deleted ${count(deleted)} that the source lacks.`,
    `Verified ${count(keys)} against the source at ${v2 ? 'index' : 'revision'} ${revision}.`,
    expired > 0 && `${count(expired)} expired meanwhile.`,
    others > 0 && `Left alone ${count(others)} that only the target has.`,
    keys + expired === 0 && !v2 && 'The source has no such keys. Check --prefix, or give --v2 if they are v2 keys.',
    ...notes,
  ];
  return lines.filter(Boolean).join('\n');
}
