import { chooseWorker } from '../../lib/model/restore/rebuild';
import { followerIn } from '../../lib/model/standby/follower';
import { isStandby, mayHaveSuccessor, nextTenure } from '../../lib/model/standby/role';
import { whyNoSwitchover, type Side } from '../../lib/model/standby/switchover';
import { hasVoterOn } from '../../lib/model/state/record';
import { freshStatus } from '../../lib/model/state/status';
import { minorOf } from '../../lib/model/upgrades/version';
import type { Activity } from './clock';
import { includes } from './history';
import { Violation } from './invariants';
import { mostAdvanced, Operator } from './operator';
import { Story } from './story';
import type { World } from './world';

const PATIENCE_SECONDS = 5 * 60;
const MOST_TRIES = 6;
const SECONDS_BETWEEN_TRIES = 120;
const EVENTS = [
  'switchover',
  'switchover',
  'disaster',
  'disaster in a switchover',
  'primary',
  'standby',
  'upgrade',
] as const;

class Party {
  readonly story: Story;
  readonly operator: Operator;

  constructor(readonly world: World) {
    [this.story, this.operator] = [new Story(world), new Operator(world)];
  }

  get record() {
    return this.world.store.record!;
  }

  get side(): Side {
    const { name, store } = this.world;
    return { ...this.operator.view(), name, owner: name, spec: store.spec! };
  }

  statusOf(member: string) {
    return this.world.store.readReports().get(member)?.status;
  }

  hasRefused(member: string, id: string): boolean {
    return [this.statusOf(member)?.answer?.id, this.record.abandoned?.id].includes(id);
  }
}

/** A primary and a standby in two Regions: they change places under faults, and in the end must do so calmly. */
export class PairStory {
  private readonly parties: readonly [Party, Party];
  private isBeyondHelp = false;

  constructor(private readonly world: World) {
    const west = world.addOther({ size: world.random.pick([1, 3, 3]) });
    this.parties = [new Party(world), new Party(west)];
  }

  /** The primary first. */
  private get roles(): [Party, Party] {
    const [east, west] = this.parties;
    return mayHaveSuccessor(east.record) ? [west, east] : [east, west];
  }

  *run(): Activity {
    const { random, clock, store, profile } = this.world;
    const [east, west] = this.parties;
    const standbyDelay = random.pick([0, 0, 100]);
    yield* east.story.create();
    yield* clock.until(() => store.snapshots[0]!.manifest.generation > 0, PATIENCE_SECONDS);
    yield* west.story.create({ standbyDelay });
    yield* east.story.deploy({ ...east.story.current(), standbyDelay });

    for (let left = random.pick([1, 2, 3]); left > 0; left--) {
      for (const { world } of this.parties) {
        world.faults.allow();
        world.clients.isIdle = random.chance(profile.idleRate);
      }
      yield random.between(0, 30);
      yield* this.play(random.pick(EVENTS));
      if (this.isBeyondHelp) return this.world.excuse('one Region is lost, and all the data of the other');
      yield* this.mend();
    }
    const [, standby] = this.roles;
    yield* this.switchOver(true);
    yield* this.mend();
    if (this.roles[0] !== standby) throw new Violation('the cluster converges', 'a calm switchover fails');
  }

  private *play(event: (typeof EVENTS)[number]): Activity {
    const { random, clock } = this.world;
    const [primary, standby] = this.roles;
    this.world.note(`EVENT ${event}`);
    switch (event) {
      case 'switchover':
        return yield* this.switchOver(random.chance(0.5));
      case 'disaster':
        return yield* this.lose(primary, standby);
      case 'disaster in a switchover': {
        let isOver = false;
        const switching = this.switchOver(true);
        clock.spawn(
          (function* () {
            yield* switching;
            isOver = true;
          })(),
        );
        yield* clock.until(() => isOver || primary.record.fence !== undefined, PATIENCE_SECONDS);
        yield random.between(0, 4);
        yield* random.chance(0.5)
          ? this.lose(primary, standby, () => isOver)
          : this.lose(standby, primary, () => isOver);
        return;
      }
      case 'primary':
        return yield* primary.story.perform(random.pick(['restore', 'restore', 'machines', 'wait']));
      case 'standby':
        return yield* standby.story.perform(
          random.pick(['machines', 'rename', 'resize', 'settings', 'replace', 'restore', 'wait']),
        );
      case 'upgrade':
        for (const { story } of [standby, primary]) yield* story.deploy({ ...story.current(), version: '3.6.14' });
    }
  }

  /** Heals the faults, and requires one whole primary and one whole standby that has its writes. */
  private *mend(): Activity {
    const { clock } = this.world;
    for (const { world } of this.parties) yield* world.faults.heal();
    const isDecided = () =>
      this.parties.filter(({ record }) => mayHaveSuccessor(record)).length === 1 &&
      this.parties.every(({ record }) => !record.promotion);
    if (!(yield* clock.until(isDecided, PATIENCE_SECONDS)))
      throw new Violation('one side is writable', 'neither is the primary, or both are');
    const [primary, standby] = this.roles;
    yield* primary.story.mend();
    yield* this.upgradeIfOlder(standby, primary);
    yield* standby.story.mend();
    const { promised } = primary.world.invariants;
    const isLevel = () =>
      isStandby(standby.record) &&
      !whyNoSwitchover(standby.side, primary.side) &&
      standby.world.members.every(({ server }) => server?.data && includes(server.data.log.history, promised));
    if (!(yield* clock.until(isLevel, 4 * PATIENCE_SECONDS)))
      throw new Violation(
        'the cluster converges',
        `the standby is not level: ${whyNoSwitchover(standby.side, primary.side)}`,
      );
    yield* standby.story.mend();
  }

  /** As its status advises, since it could not start again from the other's snapshots. */
  private *upgradeIfOlder(standby: Party, primary: Party): Activity {
    const { version } = primary.record;
    for (let tries = 0; tries < MOST_TRIES && minorOf(standby.record.version) < minorOf(version); tries++) {
      // A failed upgrade names it. Nothing compares the members of a cluster that has stepped down.
      const diverged = standby.world.members.find(({ volume }) => volume.data?.isDiverged);
      if (tries > 0 && diverged && standby.record.steppedDown) yield* standby.operator.replace(diverged);
      if (tries > 0) yield SECONDS_BETWEEN_TRIES;
      yield* standby.story.deploy({ ...standby.story.current(), version });
    }
  }

  /** As `promote --from`. One who is not `determined` kills the command at some point, and its two requests lapse apart. */
  private *switchOver(determined: boolean): Activity {
    const { clock, random } = this.world;
    const [primary, standby] = this.roles;
    const [theirs, ours] = [primary.side, standby.side];
    if (whyNoSwitchover(ours, theirs)) return;
    const giver = chooseWorker(theirs, ({ phase }) => phase === 'serving')!.member;
    const taker = followerIn(ours)!.member;
    const successor = nextTenure(ours.owner, ours.record);
    const envelope = primary.operator.envelope(theirs);
    const giving = {
      ...envelope,
      kind: 'handOver',
      volumeId: giver.volumeId,
      place: ours.spec.standby!,
      successor,
      confirmed: false,
    } as const;
    const { id } = giving;
    const hasFailed = () =>
      primary.hasRefused(giver.name, id) ||
      standby.hasRefused(taker.name, id) ||
      this.parties.some(({ world }) => world.region.isAway);
    const reaches = function* (holds: () => unknown): Activity<boolean> {
      return (yield* clock.until(() => hasFailed() || Boolean(holds()), PATIENCE_SECONDS)) && !hasFailed();
    };
    const surveyed = () => [primary.statusOf(giver.name)?.handOver].find((proof) => proof?.id === id)?.survey;

    primary.operator.place(giving);
    if (yield* reaches(surveyed)) {
      standby.operator.place({
        ...standby.operator.envelope(ours),
        id,
        kind: 'takeOver',
        volumeId: taker.volumeId,
        survey: surveyed()!,
      });
      if (yield* reaches(() => standby.record.promotion?.id === id)) {
        primary.operator.place({ ...giving, confirmed: true });
        if (determined) yield* reaches(() => !isStandby(standby.record));
      }
    }
    for (const { world } of random.chance(0.5) ? [primary, standby] : [standby, primary]) {
      if (!determined) yield random.between(0, 4);
      world.store.placeRequest(undefined);
    }
    this.world.count(`switchover: ${isStandby(standby.record) ? 'cut short' : 'done'}`);
  }

  /** One Region goes, the other is made the primary unless it is that, and the first comes back: perhaps in the midst of it. */
  private *lose(lost: Party, survivor: Party, isFree = () => true): Activity {
    const { clock, random } = this.world;
    const losesPower = random.chance(0.6);
    if (losesPower) yield* lost.world.faults.heal();
    const bringBack = lost.world.region.takeAway(losesPower);
    yield* clock.until(isFree, Infinity);
    yield random.between(0, 60);

    let isBack = false;
    const comeBack = function* (): Activity {
      yield 0;
      bringBack();
      isBack = true;
    };
    const comesBackEarly = random.chance(0.4);
    if (comesBackEarly) clock.spawn(comeBack(), random.between(0, 40));
    for (let tries = 0; mayHaveSuccessor(survivor.record); tries++) {
      if (tries === MOST_TRIES) {
        this.isBeyondHelp = survivor.world.members.every(({ volume: { data } }) => !data || data.isDamaged);
        if (this.isBeyondHelp) return;
        throw new Violation('the cluster converges', 'a promotion fails');
      }
      if (tries > 0) yield* survivor.world.faults.heal();
      if (tries > 0) yield SECONDS_BETWEEN_TRIES;
      lost.world.region.isVouchedGone = true;
      yield* this.promoteAlone(survivor);
    }
    yield random.between(0, 60);
    if (!comesBackEarly) yield* comeBack();
    yield* clock.until(() => isBack, Infinity);
  }

  /** As `promote --primary-is-gone`. */
  private *promoteAlone(party: Party): Activity {
    const { world, operator } = party;
    const { clock, store, invariants } = world;
    const worker = followerIn(operator.view())?.member;
    if (worker) {
      const request = { ...operator.envelope(operator.view()), kind: 'catchUp', volumeId: worker.volumeId } as const;
      operator.place(request);
      const report = () => party.statusOf(worker.name)?.standby;
      yield* clock.until(() => report()?.caughtUpFor === request.id || report()?.trouble !== undefined, 60);
    }
    const view = operator.view();
    const holders = world.members.filter(
      ({ name, self, volume }) =>
        hasVoterOn(view.record, self.volumeId) && freshStatus(view.reports, name)?.hasData && !volume.data?.isDamaged,
    );
    const terms = operator.terms(view);
    if (terms && holders.length > 0) {
      const request = {
        ...terms,
        kind: 'recover',
        promotes: true,
        disks: holders.map(({ self }) => self.volumeId),
      } as const;
      invariants.accessRestorers.add(terms.id);
      invariants.agreedLosses.set(terms.id, () => mostAdvanced(holders));
      world.count('request: promote');
      operator.place(request);
      yield* operator.follow(request, PATIENCE_SECONDS);
    }
    store.placeRequest(undefined);
  }
}
