import { InvalidArgumentError, type Command } from 'commander';
import type { Past } from '../../../history/reading/past';
import { usageOf } from '../../../history/reading/usage';
import { timeOf } from '../../../model/history/moment';
import { keyOf } from '../../../model/history/selection';
import { forecast, type SizeAt } from '../../../model/history/usage';
import { ifItAnswers } from '../../../model/known';
import type { ClusterView } from '../../../model/restore/rebuild';
import type { Snapshot } from '../../../model/snapshots/manifest';
import { freshStatus } from '../../../model/state/status';
import { ChangeLog } from '../../../snapshots/change-log';
import { viewOf } from '../../cluster/requests';
import { Context } from '../../context';
import type { IdentityOptions } from '../../input/key-options';
import { locate } from '../../input/locate';
import { time } from '../../input/moment';
import { keyFields } from '../../output/values';
import { lagOf, sourceCommand, withPast } from './source';
import { usageText, type UsageReport } from './usage-text';

const PERIOD_MS = 3_600_000;
const LAST_DATE_MS = Date.UTC(9999, 0);
const UNITS: Record<string, number> = { mib: 2 ** 20, gib: 2 ** 30, mb: 1e6, gb: 1e9 };

interface Options extends IdentityOptions {
  readonly depth: number;
  readonly since?: string;
  readonly quota?: number;
}

function depth(text: string): number {
  if (/^[1-9]\d?$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 99.');
}

function bytes(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const count = Object.hasOwn(UNITS, unit) ? Math.round(Number(amount) * Number(UNITS[unit])) : 0;
  if (count > 0) return count;
  throw new InvalidArgumentError('Give a size in MiB, GiB, MB or GB, such as 8GiB.');
}

export function usageCommand(): Command {
  return sourceCommand('usage')
    .description('show what fills the database and what is written most, from the backups')
    .option(
      '--depth <parts>',
      "how many of a key's parts make a prefix. For Kubernetes, 2 is a resource and 3 a namespace",
      depth,
      2,
    )
    .option(
      '--since <time>',
      "count writes and growth from this time, or such as '10m ago' (default: the last hour)",
      time,
    )
    .option('--quota <size>', "such as 8GiB (default: the stack's)", bytes)
    .action(async (source: string, options: Options, command: Command) => {
      const sinceMs = options.since === undefined ? undefined : (timeOf({ at: options.since }) ?? Infinity);
      if ((sinceMs ?? 0) >= Date.now()) command.error('error: --since must be a time before now.');
      const context = new Context(command);
      const located = await locate(context, source);
      const view = located.cluster && (await ifItAnswers(viewOf(located.cluster)));
      const quotaBytes = options.quota ?? view?.record.settings.quotaBytes;
      const report = await withPast(context, located, options, (past) =>
        measure(past, { ...options, sinceMs, quotaBytes, view }),
      );
      const lag = await lagOf(located);
      const notes = [...report.notes, ...(lag ? [`The latest writes are not counted: ${lag}.`] : [])];
      context.print({ ...report, notes }, usageText);
    });
}

interface Terms {
  readonly depth: number;
  readonly sinceMs?: number;
  readonly quotaBytes?: number;
  readonly view?: ClusterView;
}

async function measure(past: Past, { depth, sinceMs, quotaBytes, view }: Terms): Promise<UsageReport> {
  const all = await past.snapshots();
  const snapshots = all.filter(({ series }) => series === all[0]?.series);
  const sizes = [
    ...sizeNow(view),
    ...snapshots.map(({ manifest }) => ({ bytes: manifest.bytes, atMs: Date.parse(manifest.createdAt) })),
  ];
  const endMs = sizeNow(view)[0]?.atMs ?? (await endOfBackups(past, snapshots[0]));
  const fromMs = endMs && Math.max(sinceMs ?? endMs - PERIOD_MS, Math.min(...sizes.map(({ atMs }) => atMs)));
  const { tally, snapshot, revision, shortfall, missing } = await usageOf(past, depth, fromMs ?? sinceMs);
  const seconds = endMs && fromMs && endMs > fromMs ? (endMs - fromMs) / 1000 : undefined;
  const growth = fromMs === undefined ? undefined : forecast(sizes, fromMs, quotaBytes);
  const iso = (ms?: number): string | undefined =>
    ms === undefined ? undefined : new Date(Math.min(ms, LAST_DATE_MS)).toISOString();
  return {
    snapshot: {
      location: snapshot.source.location,
      revision: snapshot.revision,
      createdAt: snapshot.source.manifest?.createdAt,
    },
    revision,
    databaseBytes: sizes[0]?.bytes ?? snapshot.bytes,
    quotaBytes,
    growthBytesPerSecond: growth?.bytesPerSecond,
    quotaReachedAt: iso(growth?.fullAtMs),
    since: seconds ? iso(fromMs) : undefined,
    prefixes: tally.byPrefix().map(({ prefix, keys, liveBytes, oldBytes, writes, writtenBytes }) => ({
      ...keyFields(keyOf(prefix)),
      ...{ keys, liveBytes, oldBytes },
      writesPerSecond: seconds && writes / seconds,
      writtenBytesPerSecond: seconds && writtenBytes / seconds,
    })),
    largestKeys: tally.largestKeys().map(({ key, bytes }) => ({ ...keyFields(keyOf(key)), bytes })),
    notes: [
      ...(shortfall ? [`Keys are counted as the snapshot has them. ${shortfall}`] : []),
      ...missing.map(
        ({ first, last }) => `Revisions ${first} to ${last} are not in the change log, so the rates are too low.`,
      ),
    ],
  };
}

/** The quota stops all once the largest file has reached it. */
function sizeNow(view?: ClusterView): SizeAt[] {
  const files = view?.members.flatMap(({ name }) => freshStatus(view.reports, name)?.etcd?.databaseBytes ?? []) ?? [];
  return files.length > 0 ? [{ bytes: Math.max(...files), atMs: Date.now() }] : [];
}

/** For a cluster that may be long gone. */
async function endOfBackups({ place: { store, prefix } }: Past, newest?: Snapshot): Promise<number | undefined> {
  if (!newest) return undefined;
  const { clusterId, revision, createdAt } = newest.manifest;
  const last = (await new ChangeLog(store, prefix).from(clusterId, revision)).at(-1);
  return Math.max(Date.parse(createdAt), last?.lastAtMs ?? 0);
}
