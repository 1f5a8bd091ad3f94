import type { WaitName } from '../../lib/model/agent/deploy-watch';
import type { Progress, Verdict, WaitState } from '../../lib/model/heartbeat/formats';
import type { Activity } from './clock';
import {
  awaitUndoing,
  checkChange,
  closeCluster,
  deleteMembership,
  SPEC_ID,
  writeSpec,
  type Template,
} from './handlers';
import type { Launch, Member } from './member';
import type { World } from './world';

const STALL_SECONDS = 10 * 60;
const SIGNAL_SECONDS = 15 * 60;
const CLEANUP_TRIES = 3;

/** A heartbeat wait, with its watchdog. */
export class Wait {
  readonly attempt: { readonly id: string };
  outcome?: Verdict;
  private best?: Progress;
  private progressedAt: number;

  constructor(
    readonly name: WaitName,
    private readonly world: World,
  ) {
    this.attempt = { id: world.freshId(name) };
    this.progressedAt = world.clock.now;
  }

  /** The first outcome stands. */
  settle(verdict: Verdict): Verdict {
    if (!this.outcome) this.world.clock.stir();
    return (this.outcome ??= verdict);
  }

  beat(progress: Progress): void {
    if (this.best && this.best.phase === progress.phase && (this.best.done ?? 0) >= (progress.done ?? 0)) return;
    [this.best, this.progressedAt] = [progress, this.world.clock.now];
  }

  watch(): void {
    if (this.world.clock.now - this.progressedAt > STALL_SECONDS)
      this.settle({ succeeded: false, reason: `the ${this.name} wait stalled` });
  }
}

export type Outcome =
  { readonly result: 'complete' } | { readonly result: 'refused' | 'failed'; readonly reason: string };

/** CloudFormation, running the cluster's template. */
export class Stack {
  status = 'CREATE_IN_PROGRESS';
  /** The last that was deployed in full. */
  template?: Template;
  /** The latest attempt of each. */
  readonly waits: Partial<Record<WaitName, Wait>> = {};
  /** The group that is waiting for a signal. */
  rolling?: { readonly member: Member; signal?: 'success' | 'failure' };
  /** Set while groups are taking their turns. */
  replacingSince?: number;
  private cancellation?: string;
  private wait?: Wait;
  private awaitsUndoing = false;
  private readonly attempts = new Map<string, Wait>();

  constructor(private readonly world: World) {}

  signal(group: string, instanceId: string, succeeded: boolean): void {
    const { rolling } = this;
    if (rolling?.member.name === group && rolling.member.machine?.id === instanceId)
      rolling.signal ??= succeeded ? 'success' : 'failure';
    this.world.clock.stir();
  }

  /** A group's logical id is its member's name. */
  statusOf(logicalId: string): string {
    const isBusy = logicalId === SPEC_ID ? this.awaitsUndoing : logicalId === this.rolling?.member.name;
    return isBusy ? 'UPDATE_IN_PROGRESS' : 'UPDATE_COMPLETE';
  }

  waitOf(attemptId: string): Wait {
    return this.attempts.get(attemptId)!;
  }

  stateOf(attemptId: string): WaitState {
    const wait = this.waitOf(attemptId);
    if (wait === this.wait) return { state: 'open', link: 'Wait1' };
    return { state: wait.outcome?.succeeded ? 'passed' : 'failed' };
  }

  /** Returns the last snapshot's location, if there is one. */
  *destroy(): Activity<string | undefined> {
    this.enter('DELETE_IN_PROGRESS');
    return yield* closeCluster(this.world);
  }

  /** As when a user cancels, or another resource of the stack fails. */
  cancel(): void {
    this.cancellation = 'it was cancelled';
    this.world.clock.stir();
  }

  *deploy(template: Template): Activity<Outcome> {
    const { world, template: before } = this;
    this.cancellation = undefined;
    this.enter(before ? 'UPDATE_IN_PROGRESS' : 'CREATE_IN_PROGRESS');
    const refusal = before && (yield* checkChange(world, before, template));
    if (refusal) {
      this.enter('UPDATE_ROLLBACK_COMPLETE');
      return { result: 'refused', reason: refusal };
    }
    const launches = new Map(world.members.map((member) => [member, member.launch]));
    const reason = yield* this.goForward(template, launches);
    if (reason === undefined) {
      this.template = template;
      yield* this.cleanUp(template, 'UPDATE_COMPLETE');
      return { result: 'complete' };
    }
    world.note(`the deploy fails: ${reason}`);
    if (before) {
      yield* this.rollBack(before, launches);
      yield* this.cleanUp(before, 'UPDATE_ROLLBACK_COMPLETE');
    }
    return { result: 'failed', reason };
  }

  /** Returns why it failed, if it did. */
  private *goForward(template: Template, launches: ReadonlyMap<Member, Launch>): Activity<string | undefined> {
    const { world } = this;
    const { image } = template;
    const members = template.names.map((name) => world.memberNamed(name) ?? world.addMember(name, image));
    for (const member of members) if (member.launch.image !== image) member.launch = world.newLaunch(image);
    yield this.latency();
    writeSpec(world, template, members, false);
    yield this.latency();

    const machines = this.open('machines');
    this.replacingSince = world.clock.now;
    for (const member of members) {
      if (this.failure()) break;
      if (!launches.has(member)) world.launchMachine(member);
      else if (launches.get(member) !== member.launch) {
        world.invariants.checkReplacement(member);
        const signal = yield* this.roll(member);
        if (signal !== 'success') this.cancellation ??= `${member.name} signalled ${signal ?? 'nothing'}`;
      }
      yield this.latency();
    }
    this.replacingSince = undefined;
    yield* this.await(machines);
    if (!this.failure()) yield* this.await(this.open('gate'));
    const failure = this.failure();
    this.wait = this.cancellation = undefined;
    return failure;
  }

  private *rollBack(template: Template, launches: ReadonlyMap<Member, Launch>): Activity {
    const { world } = this;
    const { rollbackOrder, launchTemplateRollback } = world.profile;
    this.enter('UPDATE_ROLLBACK_IN_PROGRESS');
    const members = template.names.map((name) => world.memberNamed(name)!);
    const revertLaunchTemplates = (): void => {
      for (const member of members.filter((each) => each.launch !== launches.get(each))) {
        const old = launches.get(member)!;
        member.launch = launchTemplateRollback === 'new-version' ? world.newLaunch(old.image) : old;
      }
    };
    revertLaunchTemplates();
    yield this.latency();
    if (rollbackOrder === 'reverse') yield* this.rollGroupsBack([...members].reverse());
    writeSpec(world, template, members, true);
    this.awaitsUndoing = true;
    yield* awaitUndoing(world);
    this.awaitsUndoing = false;
    yield this.latency();
    if (rollbackOrder === 'forward') yield* this.rollGroupsBack(members);
  }

  private *rollGroupsBack(members: readonly Member[]): Activity {
    this.replacingSince = this.world.clock.now;
    for (const member of members) {
      if (member.machine?.launch === member.launch) continue;
      const before = member.machinesHad;
      const signal = yield* this.roll(member);
      this.world.invariants.checkRollbackSignal(member, signal, member.machinesHad - before);
      yield this.latency();
    }
    this.replacingSince = undefined;
  }

  private *roll(member: Member): Activity<'success' | 'failure' | undefined> {
    const rolling: Stack['rolling'] = (this.rolling = { member });
    this.world.note(`${member.name} gets a new machine`);
    this.world.launchMachine(member);
    yield* this.world.clock.until(() => Boolean(rolling.signal ?? this.failure()), SIGNAL_SECONDS);
    this.rolling = undefined;
    return rolling.signal;
  }

  /** Deletes side by side, and goes on even if a resource keeps failing. */
  private *cleanUp(template: Template, status: string): Activity {
    const { world } = this;
    const isKept = ({ name }: Member): boolean => template.names.includes(name);
    this.enter(`${status}_CLEANUP_IN_PROGRESS`);
    for (const member of world.members) if (!isKept(member)) world.clock.spawn(this.delete(member), this.latency());
    yield* world.clock.until(() => world.members.every(isKept), Infinity);
    this.enter(status);
  }

  private *delete(member: Member): Activity {
    for (let tries = 0; tries < CLEANUP_TRIES; tries++) if (yield* deleteMembership(this.world, member)) break;
    yield this.latency();
    this.world.invariants.checkDeletion(member);
    this.world.deleteMember(member);
  }

  private open(name: WaitName): Wait {
    this.world.note(`the ${name} wait opens`);
    this.wait = this.waits[name] = new Wait(name, this.world);
    this.attempts.set(this.wait.attempt.id, this.wait);
    this.world.clock.stir();
    return this.wait;
  }

  private *await(wait: Wait): Activity {
    yield* this.world.clock.until(() => this.failure() !== undefined || wait.outcome !== undefined, Infinity);
    yield this.latency();
  }

  /** Why the update is to be rolled back. A rollback itself cannot be cancelled. */
  private failure(): string | undefined {
    this.wait?.watch();
    return this.wait && (this.wait.outcome?.reason ?? this.cancellation);
  }

  private enter(status: string): void {
    this.status = status;
    this.world.note(status);
    this.world.clock.stir();
  }

  private latency(): number {
    return this.world.random.between(0.5, 5);
  }
}
