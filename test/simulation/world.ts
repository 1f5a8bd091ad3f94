import type { StepResult } from '../../lib/agent/act/step-result';
import type { decide } from '../../lib/model/agent/decide';
import type { Step } from '../../lib/model/agent/decide/step';
import type { groupSignal } from '../../lib/model/deploy/group-signal';
import { Agent } from './agent';
import { Clock } from './clock';
import { Etcd } from './etcd';
import { Faults } from './faults';
import { Invariants } from './invariants';
import { Member, type Image, type Launch } from './member';
import type { Profile } from './profile';
import type { Random } from './random';
import { Stack } from './stack';
import { StateStore } from './state-store';

/** The shipped functions that are under test. */
export interface Judgement {
  readonly decide: typeof decide;
  readonly groupSignal: typeof groupSignal;
}

/** All that there is in one run. */
export class World {
  readonly clock: Clock;
  readonly etcd = new Etcd(this);
  readonly store = new StateStore(this);
  readonly stack = new Stack(this);
  readonly faults = new Faults(this);
  readonly invariants = new Invariants(this);
  members: Member[] = [];
  readonly lastResults = new Map<Member, StepResult>();
  /** How often each kind of step, fault and outcome has come up. */
  readonly counts = new Map<string, number>();
  private serial = 0;
  private memberSerial = 0;

  constructor(
    readonly random: Random,
    readonly profile: Profile,
    readonly judgement: Judgement,
    private readonly trace?: (line: string) => void,
  ) {
    this.clock = new Clock(random);
  }

  freshId(kind: string): string {
    return `${kind}-${++this.serial}`;
  }

  newLaunch(image: Image): Launch {
    return { version: this.freshId('launch'), image };
  }

  memberNamed(name: string): Member | undefined {
    return this.members.find((member) => member.name === name);
  }

  addMember(name: string, image: Image): Member {
    const member = new Member(name, ++this.memberSerial, this.newLaunch(image));
    this.members.push(member);
    return member;
  }

  deleteMember(member: Member): void {
    this.note(`${member.name} is deleted`);
    this.halt(member);
    member.machine = undefined;
    this.members = this.members.filter((each) => each !== member);
    this.clock.stir();
  }

  /** Terminates the member's machine, if it has one, and launches another. */
  launchMachine(member: Member, launch = member.launch): void {
    this.halt(member);
    member.machine = { launch, hasAddress: false, hasVolume: false, isMounted: false };
    this.startAgent(member, this.random.between(10, 60));
  }

  reboot(member: Member, afterSeconds: number): void {
    this.halt(member);
    if (member.machine) member.machine.isMounted = false;
    this.startAgent(member, afterSeconds);
  }

  /** Ends the agent wherever it is, if there is one, and starts another. */
  startAgent(member: Member, afterSeconds: number): void {
    const { machine } = member;
    if (!machine || machine.launch.image.flaw === 'unbootable') return;
    this.clock.kill(machine.agent);
    this.lastResults.delete(member);
    machine.agent = this.clock.spawn(new Agent(this, member, machine).run(), afterSeconds);
  }

  count(what: string): void {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }

  note(line: string): void {
    this.trace?.(`${this.clock.now.toFixed(2).padStart(8)}  ${line}`);
  }

  noteStep(member: Member, step: Step, result: StepResult, isRepeat: boolean): void {
    this.lastResults.set(member, result);
    if (result.state === 'done') this.count(`step: ${step.kind}`);
    if (this.trace && !isRepeat && step.kind !== 'remember') this.note(`    ${member.name}: ${result.message}`);
  }

  private halt(member: Member): void {
    if (member.server) this.invariants.noteBlow();
    this.clock.kill(member.machine?.agent);
    this.etcd.cutPower(member);
  }
}
