// What the commands that read backups share.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { KeyFilter } from '../../../history/log-file';
import type { KeySpace } from '../../../history/reading/key-space';
import { Past, type PastOptions } from '../../../history/reading/past';
import { idleUntil, REPORT_LAG_MS } from '../../../model/history/idle';
import { isLatest, timeOf, type Moment } from '../../../model/history/moment';
import { BeyondLogError } from '../../../model/history/replay-plan';
import { showPoint } from '../../../model/history/windows';
import { ifItAnswers } from '../../../model/known';
import { hasPrefix } from '../../../model/replication/key-range';
import { isServing, liveClusterId } from '../../../model/restore/rebuild';
import { isLogBehind } from '../../../model/state/health';
import { freshStatus, STATUS_INTERVAL_MS } from '../../../model/state/status';
import { untilAborted } from '../../../snapshots/until-aborted';
import type { FoundCluster } from '../../cluster/find';
import { viewOf } from '../../cluster/requests';
import type { Context } from '../../context';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { checkAddressOrStack, type Located } from '../../input/locate';
import { duration } from '../../output/format';
import { withProgressBar } from '../../output/progress-bar';

const POLL_MS = 2_000;
/** For a segment's upload, or a member's next round. */
const GRACE_MS = 10_000;

export function sourceCommand(name: string): Command {
  const description = 'a stack, s3://bucket/prefix, a directory, or one snapshot';
  return withIdentityOptions(new Command(name).argument('<source>', description, checkAddressOrStack));
}

/** With etcdctl's KEY and `--prefix`. */
export function keyCommand(name: string): Command {
  return sourceCommand(name)
    .argument('<key>', 'a key, exactly as etcd has it')
    .option('--prefix', 'every key that starts with <key>')
    .hook('preAction', (command) => {
      if (command.args[1] === '' && !command.opts().prefix)
        command.error("error: a key cannot be empty. For all keys, give '' --prefix");
    });
}

export function keyFilter(text: string, isPrefix = false): KeyFilter {
  const wanted = Buffer.from(text);
  return isPrefix ? (key) => hasPrefix(key, wanted) : (key) => key.equals(wanted);
}

export async function withPast<T>(
  context: Context,
  { place, owner, cluster }: Located,
  options: IdentityOptions & { readonly signal?: AbortSignal },
  work: (past: Past) => Promise<T>,
): Promise<T> {
  const { signal = new AbortController().signal } = options;
  const past = new Past(place, {
    owner,
    identities: await readIdentities(context, options),
    watch:
      ({ manifest }) =>
      (chunks) =>
        withProgressBar(untilAborted(chunks, signal), 'Reading', manifest?.bytes),
    patiently: cluster && patienceWith(cluster, signal),
  });
  try {
    return await work(past);
  } finally {
    past.close();
  }
}

/** For a stack whose members say that writes from before this time are overdue in the log: by how much. */
export async function lagOf({ cluster }: Located, untilMs = Infinity): Promise<string | undefined> {
  const reports = cluster && (await ifItAnswers(cluster.state.readReports(cluster.spec.members)));
  if (!cluster || !reports) return undefined;
  const late = [...reports.keys()]
    .flatMap((name) => freshStatus(reports, name) ?? [])
    .filter((each) => isLogBehind(each, cluster.spec));
  const seconds = Math.max(...late.map(({ unshippedSeconds = 0 }) => unshippedSeconds));
  return Date.now() - 1000 * seconds < untilMs
    ? `the change log is ${duration(seconds)} behind. See cdk-etcd status`
    : undefined;
}

/** The end of a log that has stalled must not pass for the present. */
export async function refuseIfStale(
  located: Located,
  moment: Moment | undefined,
  { revision }: KeySpace,
): Promise<void> {
  const lag = !moment || isLatest(moment) ? await lagOf(located) : undefined;
  if (lag) throw new Error(`Cannot read the latest write: ${lag}. For the end of the log, give revision ${revision}.`);
}

export function showRevision({ revision, time }: KeySpace): string {
  return time ? showPoint({ revision, time }) : `revision ${revision}`;
}

/** A recent moment is known only once the next write has been shipped, or the members have reported that there was none. */
function patienceWith(cluster: FoundCluster, signal: AbortSignal): PastOptions['patiently'] {
  const shippedAfterMs = (cluster.spec.snapshots.changeLogSeconds ?? 0) * 1000 + GRACE_MS;
  return async (moment, attempt) => {
    const timeMs = timeOf(moment);
    const giveUpAtMs =
      timeMs === undefined ? Date.now() + shippedAfterMs : timeMs + STATUS_INTERVAL_MS + REPORT_LAG_MS + shippedAfterMs;
    for (let isFirst = true; ; isFirst = false) {
      const [askedAtMs, view] = [Date.now(), await ifItAnswers(viewOf(cluster))];
      try {
        return await attempt(view ? { currentClusterId: liveClusterId(view), idle: idleUntil(view, askedAtMs) } : {});
      } catch (error) {
        const mayCome = error instanceof BeyondLogError && !isLatest(moment) && view && isServing(view);
        if (!mayCome || askedAtMs > giveUpAtMs) throw error;
      }
      if (isFirst) console.error('Waiting for the backups to reach that moment.');
      await sleep(POLL_MS, undefined, { signal });
    }
  };
}
