import { isCopying } from '../../lib/model/replication/copy';
import { mayHaveSuccessor } from '../../lib/model/standby/role';
import { isRestoring } from '../../lib/model/state/record';
import { minorOf } from '../../lib/model/upgrades/version';
import { checkMoments, watchHealth } from './backup-checks';
import type { Activity } from './clock';
import { whyNotConverged } from './convergence';
import type { Template } from './handlers';
import { EMPTY_HISTORY } from './history';
import { Violation } from './invariants';
import { Operator } from './operator';
import { VERSIONS, type Operation } from './profile';
import type { Outcome } from './stack';
import type { World } from './world';

const CONVERGENCE_SECONDS = 15 * 60;
/** For the reports of members that have gone silent to count as stale. */
const SECONDS_TO_NOTICE = 120;
const MOST_REMEDIES = 10;

/** What the cluster's owner does in one run: creates it, changes it under faults, and at last expects it to be whole. */
export class Story {
  private readonly operator: Operator;
  private groups = 0;

  constructor(private readonly world: World) {
    this.operator = new Operator(world);
  }

  *run(): Activity {
    const { world } = this;
    const { profile, faults, random, clients } = world;
    if (profile.faultsDuringCreation) faults.allow();
    // A stack that fails to create is deleted.
    if ((yield* this.create()).result !== 'complete') return;
    if (profile.startsFrom === 'cluster') yield* this.migrate();

    for (const operation of profile.operations) {
      clients.isIdle = random.chance(profile.idleRate);
      if (random.chance(0.5) && !(yield* this.mend())) return;
      faults.allow();
      yield* this.perform(operation);
      yield random.pick([1, 30]) * random.next();
    }
    if (!(yield* this.mend())) return;
    if (profile.isDestroyed) yield* this.destroy();
    checkMoments(world);
  }

  *create(change: Partial<Template> = {}): Activity<Outcome> {
    const { world } = this;
    const { profile, store, random, invariants, clock, clients } = world;
    for (const activity of [world.etcd.run(), clients.run(), watchHealth(world)]) clock.spawn(activity);
    const history = world.withWrite(EMPTY_HISTORY);
    const origin = { generation: 0, clusterId: 'earlier', at: 0, version: VERSIONS[0]! };
    const { key } = store.saveSnapshot({ history, access: 0, hasAlarm: random.chance(0.2) }, origin);
    if (profile.startsFrom === 'snapshot') invariants.promise(history);
    clients.mayUseSource = profile.startsFrom === 'cluster';
    return yield* this.deploy({
      version: profile.version,
      settings: { quotaBytes: 1 },
      names: this.newGroup(profile.size),
      image: {},
      soakSeconds: random.pick([0, 60]),
      initialData: profile.startsFrom === 'snapshot' ? key : undefined,
      isCopy: clients.mayUseSource,
      clientRevision: profile.hasClients && minorOf(profile.version) >= 5 ? 1 : undefined,
      ...change,
    });
  }

  /** Cuts over under faults, perhaps goes back, and in the end requires a calm cutover to succeed. */
  private *migrate(): Activity {
    const { faults, random, store, clients } = this.world;
    faults.allow();
    if (random.chance(0.2)) yield* this.operator.revert();
    yield* this.operator.cutOver(false);
    if (!isCopying(store.record!) && random.chance(0.5)) {
      yield random.between(0, 30);
      faults.allow();
      yield* this.operator.undoCutover();
    }
    yield* this.mend();
    if (isCopying(store.record!)) yield* this.operator.cutOver(true);
    if (isCopying(store.record!)) throw new Violation('the cluster converges', 'a calm cutover fails');
    clients.mayUseSource = false;
  }

  private *destroy(): Activity {
    const { stack, store, invariants } = this.world;
    const location = yield* stack.destroy();
    const last = store.snapshots.find(({ key }) => key === location);
    if (last?.history !== invariants.promised)
      throw new Violation('no write is lost', 'the last snapshot lacks the last write');
  }

  private newGroup(size: number): string[] {
    const group = String.fromCharCode('a'.charCodeAt(0) + this.groups++);
    return Array.from({ length: size }, (_, index) => `${group}-${index}`);
  }

  *perform(operation: Operation): Activity {
    const { random, members, faults } = this.world;
    if (operation === 'restore') return yield* this.operator.restore(false);
    if (operation === 'replace') return yield* this.operator.replace(random.pick(members));
    if (operation === 'snapshot')
      return yield* random.chance(0.6) ? this.operator.saveSnapshot() : this.operator.revert();
    if (operation === 'wait') {
      for (let left = 3; left > 0; left--) {
        faults.tempt(random.pick(members), 1);
        yield random.pick([20, 20, 120]) * random.next();
      }
      // An operator may take an outage for the end of the quorum.
      if (random.chance(0.5)) yield* this.operator.recover();
      return;
    }
    faults.badRelease = undefined;
    const edited = this.edit({ ...this.current(), allowUnhealthyChanges: random.chance(0.2) }, operation);
    const another = random.chance(0.2) && random.pick(['machines', 'resize', 'version', 'settings'] as const);
    const both = another && another !== operation ? this.edit(edited, another) : edited;
    const { clientRevision } = both;
    const template = clientRevision && random.chance(0.5) ? { ...both, clientRevision: clientRevision + 1 } : both;
    yield* random.chance(0.1) ? this.deployDuringRequest(template) : this.deploy(template);
  }

  /** A command refuses to begin during a deploy, but a deploy can begin during a command. */
  private *deployDuringRequest(template: Template): Activity {
    const { clock, random, faults } = this.world;
    const request = this.perform(random.pick(['restore', 'snapshot', 'replace']));
    let isAnswered = false;
    function* asking(): Activity {
      yield* request;
      isAnswered = true;
    }
    clock.spawn(asking());
    yield random.between(0, 8);
    this.world.count('request: during a deploy');
    faults.lasting++;
    yield* this.deploy(template);
    faults.lasting--;
    yield* clock.until(() => isAnswered, Infinity);
  }

  /** The template, with the version that runs, as a user is told to set it after a drift. */
  current(): Template {
    const { stack, store } = this.world;
    return { ...stack.template!, version: store.record!.version };
  }

  private edit(template: Template, operation: Operation): Template {
    const { random, faults, members } = this.world;
    const { names, version } = template;
    switch (operation) {
      case 'machines':
        return {
          ...template,
          image: { flaw: random.chance(0.2) ? random.pick(['unbootable', 'starved']) : undefined },
        };
      case 'resize': {
        const size = random.pick([1, 3, 5].filter((each) => each !== names.length));
        return { ...template, names: [...names, ...this.newGroup(size)].slice(0, size) };
      }
      case 'rename':
        return {
          ...template,
          names: [...names.slice(random.pick([1, names.length])), ...this.newGroup(names.length)].slice(
            0,
            names.length,
          ),
        };
      case 'version': {
        const reach = random.pick([1, 1, 1, 3]);
        const target = random.pick(
          VERSIONS.filter((each) => each !== version && Math.abs(minorOf(each) - minorOf(version)) <= reach),
        );
        if (random.chance(0.2))
          faults.badRelease = { version: target, only: random.pick([undefined, random.pick(members).name]) };
        return { ...template, version: target };
      }
      default:
        return { ...template, settings: { quotaBytes: template.settings.quotaBytes + 1 } };
    }
  }

  *deploy(template: Template): Activity<Outcome> {
    const { world } = this;
    const { faults, invariants, stack } = world;
    // Until a comparison has found it, diverged data rightly fails an upgrade.
    const isDiverged = world.members.some(({ volume }) => volume.data?.isDiverged);
    const isWhole = faults.lasting === 0 && !isDiverged && (!stack.template || !whyNotConverged(world));
    invariants.calmAtFaults = isWhole ? faults.struck : undefined;
    world.note(`DEPLOY ${JSON.stringify({ ...template, badRelease: faults.badRelease })}`);
    const isCreation = !stack.template;
    const outcome = yield* stack.deploy(template);
    world.count(`${isCreation ? 'creation' : 'update'}: ${outcome.result}`);
    const wasCalm = invariants.calmAtFaults === faults.struck && !template.image.flaw && !faults.badRelease;
    if (outcome.result === 'failed' && wasCalm) throw new Violation('a calm deploy succeeds', outcome.reason);
    if (outcome.result === 'refused') world.note(`refused: ${outcome.reason}`);
    return outcome;
  }

  /** Heals the faults, and requires the cluster to become whole. False if only a new stack could bring it back. */
  *mend(): Activity<boolean> {
    const { world } = this;
    yield* world.faults.heal();
    world.note('HEALED');
    for (let remedies = 0; remedies < MOST_REMEDIES; remedies++) {
      if (world.members.every(({ volume }) => volume.isGone)) {
        world.excuse('every volume is gone');
        return false;
      }
      const seconds = this.remedy() ? SECONDS_TO_NOTICE : CONVERGENCE_SECONDS;
      if (yield* world.clock.until(() => !whyNotConverged(world), seconds)) return true;
      const remedy = this.remedy();
      if (remedy) yield* remedy;
      else if (seconds === CONVERGENCE_SECONDS) break;
    }
    const states = world.members.map((member) => `\n  ${member.name}: ${world.lastResults.get(member)?.message}`);
    throw new Violation('the cluster converges', `${whyNotConverged(world)}${states.join('')}`);
  }

  /** What the docs tell an operator to do after the loss of a disk. All else the agents must mend by themselves. */
  private remedy(): Activity<unknown> | undefined {
    const { members, faults, invariants } = this.world;
    if (faults.disksLost === 0 || mayHaveSuccessor(this.world.store.record!)) return undefined;
    const wiped = members.find(({ volume, machine }) => machine?.hasVolume && !volume.isFormatted);
    if (wiped) return this.operator.replace(wiped);
    const record = this.world.store.record!;
    const isGone = (id: string): boolean => !members.some(({ self, volume }) => self.volumeId === id && !volume.isGone);
    if (isRestoring(record) && record.members.some(({ volumeId }) => isGone(volumeId))) {
      return record.restore?.fromDisks ? this.rebuild() : this.operator.restore(true);
    }
    if (invariants.isQuorumLost()) return this.rebuild();
    return members.some(({ volume }) => volume.isGone) ? this.renameGroup() : undefined;
  }

  private *rebuild(): Activity {
    if (!(yield* this.operator.recover())) yield* this.operator.restore(true);
  }

  private *renameGroup(): Activity {
    const names = this.newGroup(this.world.members.length);
    this.world.faults.badRelease = undefined;
    const { settings } = this.world.store.record!;
    yield* this.deploy({ ...this.current(), settings, names, allowUnhealthyChanges: true });
  }
}
