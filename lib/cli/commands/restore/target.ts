import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { messageOf } from '../../../model/errors';
import { LATEST, parseTime, type Moment } from '../../../model/history/moment';
import { BeyondLogError } from '../../../model/history/windows';
import { PointInTime } from '../../../history/log-reader';
import { placeAt } from '../../../snapshots/location';
import { findSnapshot, type SnapshotSource } from '../../../snapshots/source';
import type { FoundCluster } from '../../cluster/find';
import type { Context } from '../../context';
import { locationOf } from '../../input/locate';
import { duration } from '../../output/format';

/** For the upload of the segment that the moment is in. */
const GRACE_MS = 2_000;

export interface TargetOptions {
  readonly snapshot?: string;
  readonly at?: string;
  readonly revision?: number;
}

/** What a restore goes back to. */
export interface Target {
  readonly snapshot: SnapshotSource;
  readonly point?: PointInTime;
}

function time(text: string): string {
  try {
    return parseTime(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function revision(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a revision, such as 48213.');
}

export function withTargetOptions(command: Command): Command {
  const at = new Option('--at <time>', `replay the change log up to this time, with its zone, or to '${LATEST}'`);
  return command
    .option('--snapshot <snapshot>', 'a file, an object in S3, or a location for its newest')
    .addOption(at.argParser(time).conflicts('revision'))
    .option('--revision <number>', 'replay the change log up to this revision', revision)
    .hook('preAction', () => {
      const options = command.opts<TargetOptions>();
      if (options.snapshot === undefined && !momentOf(options))
        command.error('error: give --snapshot, --at or --revision');
    });
}

function momentOf({ at, revision }: TargetOptions): Moment | undefined {
  if (revision !== undefined) return { revision };
  return at === undefined ? undefined : { at };
}

export async function findTarget(context: Context, cluster: FoundCluster, options: TargetOptions): Promise<Target> {
  const moment = momentOf(options);
  if (!moment) return { snapshot: await findSnapshot(options.snapshot ?? '', context.bucket) };
  const { place, owner } =
    options.snapshot === undefined
      ? locationOf(cluster)
      : { place: await placeAt(options.snapshot, context.bucket), owner: undefined };

  // Writes from just before the moment may still be on their way to the bucket.
  const delayMs = (cluster.spec.snapshots.changeLogSeconds ?? 0) * 1000 + GRACE_MS;
  const settledAtMs = Math.min(Date.now(), ('at' in moment && Date.parse(moment.at)) || Infinity) + delayMs;
  const find = (): Promise<PointInTime> => PointInTime.find(place, moment, owner);
  const early =
    Date.now() < settledAtMs &&
    (await find().catch((error: unknown) => {
      if (!(error instanceof BeyondLogError)) throw error;
    }));
  if (early && !early.plan.logEnd) return { snapshot: early.snapshot, point: early };
  const waitMs = settledAtMs - Date.now();
  if (waitMs > 0) {
    console.error(`Waiting ${duration(waitMs / 1000)} for the last writes to reach the bucket.`);
    await sleep(waitMs);
  }
  const point = await find();
  return { snapshot: point.snapshot, point };
}
