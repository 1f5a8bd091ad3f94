import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { PointInTime, type Replay } from '../../../history/point-in-time';
import { messageOf } from '../../../model/errors';
import { isLatest, timeOf } from '../../../model/history/moment';
import { BeyondLogError, UnvouchedError } from '../../../model/history/replay-plan';
import { isServing, liveClusterId } from '../../../model/restore/rebuild';
import type { SnapshotIdentity } from '../../../snapshots/file-format';
import { snapshotAt, type SnapshotSource } from '../../../snapshots/source';
import { requestSnapshot } from '../../cluster/requests';
import type { Context } from '../../context';
import { locate, locationOf } from '../../input/locate';
import { momentOf, withMomentOptions, type MomentOptions } from '../../input/moment';
import { duration } from '../../output/format';
import type { Rebuild } from './rebuild';

/** For the upload of the segment that the moment is in. */
const GRACE_MS = 2_000;

export interface TargetOptions extends MomentOptions {
  readonly snapshot?: string;
  readonly restoreAccess?: boolean;
}

/** What a restore goes back to. */
export interface Target {
  readonly snapshot: SnapshotSource;
  readonly replay?: Replay;
}

export function withTargetOptions(command: Command): Command {
  return withMomentOptions(
    command.option('--snapshot <snapshot>', 'a file, an object in S3, or a location or stack for its newest'),
  )
    .option('--restore-access', "bring back the backup's users, roles and auth switch, and not keep the cluster's")
    .hook('preAction', () => {
      const options = command.opts<TargetOptions>();
      if (options.snapshot === undefined && !momentOf(options))
        command.error('error: give --snapshot, --at or --revision');
    });
}

export async function findTarget(
  context: Context,
  { cluster, view }: Rebuild,
  identities: readonly SnapshotIdentity[],
  options: TargetOptions,
): Promise<Target> {
  const moment = momentOf(options);
  const own = locationOf(cluster);
  const { place, owner } = options.snapshot === undefined ? own : await locate(context, options.snapshot.trim());
  if (!moment) return { snapshot: await snapshotAt(place, owner) };
  const isOwn =
    place.key === undefined &&
    place.bucket === own.place.bucket &&
    place.prefix === own.place.prefix &&
    (owner ?? own.owner) === own.owner;
  const whose = isOwn ? { owner: own.owner, currentClusterId: liveClusterId(view) } : { owner };
  const find = async (): Promise<Target> => {
    const point = await PointInTime.find(place, moment, whose);
    const replay = await point.replay(identities, { needsAccess: options.restoreAccess === true });
    return { snapshot: point.snapshot, replay };
  };
  const unless = (Refusal: typeof BeyondLogError) => (error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
    return undefined;
  };

  // Writes from just before the moment may still be on their way to the bucket.
  const delayMs = (cluster.spec.snapshots.changeLogSeconds ?? 0) * 1000 + GRACE_MS;
  const settledAtMs = Math.min(Date.now(), timeOf(moment) ?? Infinity) + delayMs;
  const early = !isLatest(moment) && Date.now() < settledAtMs && (await find().catch(unless(BeyondLogError)));
  if (early) return early;
  const waitMs = settledAtMs - Date.now();
  if (waitMs > 0) {
    console.error(`Waiting ${duration(waitMs / 1000)} for the last writes to reach the bucket.`);
    await sleep(waitMs);
  }
  if (!isOwn || !isServing(view)) return find();
  const settled = await find().catch(unless(UnvouchedError));
  if (settled) return settled;
  console.error('The log ends before that time. Taking a snapshot, to see whether anything was written since.');
  // Without it, the refusal stands.
  await requestSnapshot(cluster).catch((error: unknown) => console.error(`That failed: ${messageOf(error)}`));
  return find();
}
