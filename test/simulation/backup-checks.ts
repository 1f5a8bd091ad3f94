// What the backups and `status` say, held against what clients were told.
import { PermanentError } from '../../lib/model/errors';
import { PRECISION_MS } from '../../lib/model/history/moment';
import { ReplayPlan } from '../../lib/model/history/replay-plan';
import { chainOf } from '../../lib/model/history/windows';
import { healthOf } from '../../lib/model/state/health';
import { servesClients } from './clients';
import { wallMsAt, type Activity } from './clock';
import { asOf, type History, type StoredSegment, type StoredSnapshot } from './history';
import { Violation } from './invariants';
import type { World } from './world';

const MOMENTS = 8;
/** A report counts for 90 seconds, and here an agent may nap for 30 more before it makes one. */
const STATUS_LAGS_SECONDS = 125;
/** From then on `status` must say that the log is behind. */
const LOG_BEHIND_SECONDS = 110;

/** Plans restores to times of the run, which must each be refused or give what clients had then. */
export function checkMoments(world: World): void {
  const { random, clock, invariants } = world;
  const { promises } = invariants;
  for (let left = MOMENTS; left > 0; left--) {
    const atMs = wallMsAt(Math.min(clock.now, random.pick(promises).at + random.pick([1, 5, 30]) * random.next()));
    const restored = restoreTo(world, atMs);
    world.count(`moment: ${restored ? 'restored' : 'refused'}`);
    const oldest = promises.findLastIndex(({ at }) => wallMsAt(at) < atMs - PRECISION_MS);
    const fitting = promises.slice(Math.max(0, oldest)).filter(({ at }) => wallMsAt(at) <= atMs);
    if (restored && !fitting.some(({ history }) => history === restored)) {
      const detail = `${(atMs - wallMsAt(0)) / 1000} s gives revision ${restored.revision}, not ${fitting.at(-1)?.history.revision}`;
      throw new Violation('a moment is exact or refused', detail);
    }
  }
}

function restoreTo({ store, clock }: World, atMs: number): History | undefined {
  const snapshots = store.snapshots.filter(({ manifest }) => manifest.generation > 0);
  try {
    const plan = new ReplayPlan(
      { snapshots, log: store.log },
      { at: new Date(atMs).toISOString() },
      wallMsAt(clock.now),
    );
    const revision = plan.place((plan.segmentsToPlaceBy() as StoredSegment[]).flatMap(({ stamps }) => stamps));
    const last = (plan.segmentsUpTo(revision).at(-1) ?? plan.snapshot) as StoredSegment | StoredSnapshot;
    return asOf(last.history!, revision);
  } catch (error) {
    if (error instanceof PermanentError) return undefined;
    throw error;
  }
}

export function* watchHealth(world: World): Activity {
  const { store, clock } = world;
  // A closer watch while `status` is wrong, or two outages with a few good seconds between them would pass for one.
  for (let trueAt = 0; ; yield trueAt === clock.now ? 10 : 0.5) {
    const fault = store.spec && whyNotWell(world);
    const isMisreported =
      fault && healthOf({ spec: store.spec!, record: store.record, reports: store.readReports() }) === 'healthy';
    if (!isMisreported) trueAt = clock.now;
    else if (clock.now - trueAt > STATUS_LAGS_SECONDS) throw new Violation('healthy is true', fault);
  }
}

function whyNotWell({ etcd, store, clock, invariants }: World): string | undefined {
  const log = etcd.servers.find(servesClients)?.data.log;
  if (!log || log.alarms.length > 0) return 'no client can write';
  const snapshot = store.snapshots[0]!;
  const saved =
    snapshot.manifest.clusterId === log.clusterId
      ? (chainOf(snapshot, store.log).at(-1)?.last ?? snapshot.manifest.revision)
      : 0;
  const unsaved = log.history.revision > saved ? asOf(log.history, saved + 1) : undefined;
  const since = invariants.promises.findLast(({ history }) => history === unsaved)?.at ?? clock.now;
  return clock.now - since > LOG_BEHIND_SECONDS ? `revision ${unsaved!.revision} is in no backup` : undefined;
}
