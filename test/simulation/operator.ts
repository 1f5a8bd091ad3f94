import { isCopying } from '../../lib/model/replication/copy';
import { foundersFor, stagingWaitsFor } from '../../lib/model/restore/founders';
import {
  chooseWorker,
  disksToRecoverFrom,
  hasLatestDisk,
  restoreWaitsFor,
  vouchedVolumes,
  type ClusterView,
} from '../../lib/model/restore/rebuild';
import { REQUEST_FORMAT, type OperatorRequest } from '../../lib/model/state/operator-request';
import { seedAmong } from '../../lib/model/state/record';
import { freshStatus } from '../../lib/model/state/status';
import { minorOf } from '../../lib/model/upgrades/version';
import type { Activity } from './clock';
import { EMPTY_HISTORY, type History } from './history';
import type { Member } from './member';
import type { World } from './world';

const PATIENCE_SECONDS = 10 * 60;
const FENCE_PATIENCE_SECONDS = 60;

/** The commands that place requests, with the checks that they make before they ask. */
export class Operator {
  constructor(private readonly world: World) {}

  /** One who is not `determined` may decline when asked, or lose the terminal after confirming. */
  *restore(determined: boolean): Activity {
    const { world } = this;
    const { store, random, clock } = world;
    const view = this.view();
    const terms = this.terms(view);
    const worker = chooseWorker(view, ({ volume }) => volume === 'mounted')?.member;
    const atHand = store.spec!.releases.map(({ version }) => version);
    const snapshot = random.pick(
      store.snapshots.filter(({ manifest }) => minorOf(manifest.etcdVersion) <= minorOf(view.record.version)),
    );
    if (!terms || !worker) return;
    const {
      key: location,
      manifest: { etcdVersion },
    } = snapshot;
    const version = atHand.includes(etcdVersion) && random.chance(0.3) ? etcdVersion : view.record.version;
    const restoresAccess = world.faults.disksLost > 0 || !hasLatestDisk(view) || random.chance(0.2);
    if (restoresAccess) world.invariants.accessRestorers.add(terms.id);
    // Nobody would restore onto a release that has just been seen to crash.
    if (version === world.faults.badRelease?.version) world.faults.badRelease = undefined;
    const founders = foundersFor(view);
    if (founders) world.count('request: restore on every member');
    const request = {
      ...terms,
      kind: 'restore',
      volumeId: worker.volumeId,
      founders: founders?.map(({ volumeId }) => volumeId),
      location,
      version,
      restoresAccess,
      confirmed: false,
    } as const;
    this.place(request);
    const staging = () => {
      try {
        return stagingWaitsFor(this.view(), request.id, worker.name, founders) ? 'under way' : 'done';
      } catch {
        return 'failed';
      }
    };
    yield* clock.until(() => staging() !== 'under way', PATIENCE_SECONDS);
    if (staging() === 'done' && (determined || random.chance(0.9))) {
      // Clients go on while the question is read.
      yield random.between(0, 20);
      world.invariants.agreedLosses.set(request.id, () => snapshot.history);
      this.place({ ...request, confirmed: true });
      yield* this.follow(request, determined || random.chance(0.8) ? PATIENCE_SECONDS : 1);
    }
    store.placeRequest(undefined);
  }

  /** False if there is no disk to recover from. */
  *recover(): Activity<boolean> {
    const { world } = this;
    const view = this.view();
    const terms = this.terms(view);
    const isReadable = ({ name, volume }: Member) =>
      freshStatus(view.reports, name)?.hasData && !volume.data?.isDamaged;
    const without = view.record.members.filter(
      ({ name }) => !world.members.some((each) => each.name === name && isReadable(each)),
    );
    let survivors: Member[];
    try {
      survivors = disksToRecoverFrom(
        view,
        without.map(({ name }) => name),
      ).map(({ name }) => world.memberNamed(name)!);
    } catch (error) {
      return !/No member that reports has data/.test(String(error));
    }
    if (!terms) return true;
    world.invariants.accessRestorers.add(terms.id);
    const request = { ...terms, kind: 'recover', disks: survivors.map(({ self }) => self.volumeId) } as const;
    world.invariants.agreedLosses.set(request.id, () => mostAdvanced(survivors));
    this.place(request);
    yield* this.follow(request, PATIENCE_SECONDS);
    world.store.placeRequest(undefined);
    return true;
  }

  *replace({ name, self }: Member): Activity {
    const view = this.view();
    if (!['mounted', 'blank'].includes(freshStatus(view.reports, name)?.volume ?? '')) return;
    yield* this.ask({ ...this.envelope(view), kind: 'replace', volumeId: self.volumeId }, name);
  }

  *saveSnapshot(): Activity {
    const view = this.view();
    const worker = chooseWorker(view, ({ phase }) => phase === 'serving')?.member;
    if (worker)
      yield* this.ask(
        { ...this.envelope(view), kind: 'snapshot', volumeId: worker.volumeId, extraKeys: [] },
        worker.name,
      );
  }

  *revert(): Activity {
    const view = this.view();
    const worker = chooseWorker(view, ({ phase }) => phase === 'serving')?.member;
    const body = { kind: 'revert', part: 'write', upload: 'writes', replyTo: '' } as const;
    if (worker) yield* this.ask({ ...this.envelope(view), ...body, volumeId: worker.volumeId }, worker.name);
  }

  /** One who is not `determined` may kill the command at any point. */
  *cutOver(determined: boolean): Activity {
    const { store, clock, random } = this.world;
    const view = this.view();
    const follower = seedAmong(view.members, view.record)!.name;
    const request = { ...this.envelope(view), kind: 'cutover', timeoutSeconds: 600, confirmed: false } as const;
    const status = () => store.readReports().get(follower)?.status;
    const isOver = () =>
      !isCopying(store.record!) ||
      store.record!.generation!.number !== request.generation ||
      [status()?.answer?.id, store.record!.abandoned?.id].includes(request.id);
    this.place(request);
    yield* clock.until(
      () => isOver() || (status()?.copy?.cutover?.id === request.id && status()!.copy!.cutover!.wantsFence === true),
      PATIENCE_SECONDS,
    );
    this.place({ ...request, confirmed: true });
    if (determined || random.chance(0.7)) yield* clock.until(isOver, FENCE_PATIENCE_SECONDS);
    else yield random.between(0, 5);
    store.placeRequest(undefined);
    // The last fault may have cut the copy off, and then it is rightly refused until it has tried again.
    const { id, failure = '' } = status()?.answer ?? {};
    if (!determined || id !== request.id || !/not following\. .*(was lost|timed out)/.test(failure)) return;
    yield* clock.until(() => !status()?.copy?.trouble, PATIENCE_SECONDS);
    yield* this.cutOver(true);
  }

  *undoCutover(): Activity {
    const view = this.view();
    const worker = chooseWorker(view, ({ phase }) => phase === 'serving')?.member;
    if (worker)
      yield* this.ask({ ...this.envelope(view), kind: 'undoCutover', volumeId: worker.volumeId }, worker.name);
  }

  /** Until the member answers, or the generation ends. */
  private *ask(request: OperatorRequest, member: string): Activity {
    const { store, clock } = this.world;
    this.place(request);
    const isOver = () =>
      store.readReports().get(member)?.status.answer?.id === request.id ||
      store.record!.generation!.number !== request.generation;
    yield* clock.until(isOver, PATIENCE_SECONDS);
    store.placeRequest(undefined);
  }

  view(): ClusterView {
    const { store } = this.world;
    return { members: store.spec!.members, record: store.record!, reports: store.readReports() };
  }

  envelope({ record }: ClusterView) {
    const id = this.world.freshId('request');
    return { format: REQUEST_FORMAT, id, generation: record.generation!.number, lifeSeconds: 120 };
  }

  /** Vouches only for members that will never run again. Undefined if the command refuses. */
  terms(view: ClusterView) {
    const isDown = (name: string): boolean => this.world.memberNamed(name)?.volume.isGone ?? true;
    const down = view.record.members.map(({ name }) => name).filter(isDown);
    try {
      return {
        ...this.envelope(view),
        attempt: this.world.store.spec!.attempt,
        revisionFloor: 0,
        assumedDown: vouchedVolumes(view, down),
      };
    } catch {
      return undefined;
    }
  }

  place(request: OperatorRequest): void {
    const what = request.kind === 'restore' && !request.confirmed ? 'stage a restore' : request.kind;
    this.world.note(`OPERATOR asks to ${what}`);
    this.world.count(`request: ${what}`);
    this.world.store.placeRequest(request);
  }

  *follow({ id, generation }: OperatorRequest, seconds: number): Activity {
    yield* this.world.clock.until(() => {
      const view = this.view();
      try {
        return !restoreWaitsFor(view, id, view.record.generation?.number ?? generation);
      } catch {
        // It has come to nothing, and the command says why.
        return true;
      }
    }, seconds);
  }
}

export function mostAdvanced(members: readonly Member[]): History {
  const histories = members.map(({ volume: { data } }) => (data && !data.isDamaged ? data.log.history : EMPTY_HISTORY));
  return histories.reduce((best, each) => (each.revision > best.revision ? each : best));
}
