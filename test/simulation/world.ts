import { isLong, type Step } from '../../lib/model/agent/decide/step';
import type { round } from '../../lib/model/agent/round';
import type { StepResult } from '../../lib/model/agent/step-result';
import type { RevisionClock, Stamp } from '../../lib/model/history/revision-clock';
import { Agent } from './agent';
import { Clients } from './clients';
import { Clock } from './clock';
import { Etcd } from './etcd';
import type { Client } from './etcd-client';
import { Faults } from './faults';
import type { History } from './history';
import { Invariants } from './invariants';
import type { Limit } from './limits';
import { Member, type Image, type Launch } from './member';
import type { Profile } from './profile';
import type { Random } from './random';
import { Region } from './region';
import { Source } from './source';
import { Stack } from './stack';
import { StateStore } from './state-store';

/** Where a bug can be planted in the shipped code. */
export interface Judgement {
  readonly round: typeof round;
  readonly stamp: (clock: RevisionClock, revision: number, nowMs: number) => Stamp;
  readonly client: (client: Client) => Client;
}

/** One cluster, and all that is around it. */
export class World {
  /** Also of its buckets. */
  readonly name: string;
  readonly clock: Clock;
  readonly etcd = new Etcd(this);
  readonly store = new StateStore(this);
  readonly stack = new Stack(this);
  readonly faults = new Faults(this);
  readonly invariants = new Invariants(this);
  readonly source = new Source();
  readonly clients = new Clients(this);
  members: Member[] = [];
  /** `<member> <what it did>`, for starts of etcd and for tasks. */
  readonly deeds: string[] = [];
  readonly lastResults = new Map<Member, StepResult>();
  /** How often each kind of step, fault and outcome has come up. */
  readonly counts: Map<string, number>;
  /** The cluster in the other Region, if there is one. */
  other?: World;
  readonly region = new Region(this);
  private readonly serials: { last: number };
  private memberSerial = 0;

  constructor(
    readonly random: Random,
    readonly profile: Profile,
    readonly judgement: Judgement,
    private readonly trace?: (line: string) => void,
    /** It has one clock with the world of the first Region. */
    first?: World,
  ) {
    this.name = first ? 'west' : 'east';
    this.clock = first?.clock ?? new Clock(random);
    this.counts = first?.counts ?? new Map();
    this.serials = first?.serials ?? { last: 0 };
    this.other = first;
  }

  addOther(profile: Partial<Profile>): World {
    return (this.other = new World(this.random, { ...this.profile, ...profile }, this.judgement, this.trace, this));
  }

  freshId(kind: string): string {
    return `${kind}-${++this.serials.last}`;
  }

  withWrite(previous: History): History {
    return { revision: previous.revision + 1, serial: ++this.serials.last + 1, at: this.clock.now, previous };
  }

  newLaunch(image: Image): Launch {
    return { version: this.freshId('launch'), image };
  }

  memberNamed(name: string): Member | undefined {
    return this.members.find((member) => member.name === name);
  }

  addMember(name: string, image: Image): Member {
    const member = new Member(name, ++this.memberSerial, this.newLaunch(image), this.name);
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
    member.machine = { id: this.freshId('machine'), launch, hasAddress: false, hasVolume: false, isMounted: false };
    member.machinesHad++;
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
    machine.agent = new Agent(this, member, machine);
    machine.agent.run(afterSeconds).catch((error: unknown) => this.clock.fail(error));
  }

  count(what: string): void {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }

  excuse(limit: Limit): void {
    this.count(`limit: ${limit}`);
  }

  note(line: string): void {
    this.trace?.(`${this.clock.now.toFixed(2).padStart(8)}  ${this.other ? `${this.name} ` : ''}${line}`);
  }

  noteDeed({ name }: Member, what: string): void {
    this.deeds.push(`${name} ${what}`);
  }

  noteStep(member: Member, step: Step, result: StepResult, isRepeat: boolean): void {
    this.lastResults.set(member, result);
    if (result.state === 'done' && !isLong(step)) this.count(`step: ${step.kind}`);
    if (this.trace && !isRepeat && step.kind !== 'remember') this.note(`    ${member.name}: ${result.message}`);
  }

  halt(member: Member): void {
    if (member.server) this.invariants.noteBlow();
    this.clock.kill(member.machine?.agent);
    if (member.machine) member.machine.agent = undefined;
    this.etcd.cutPower(member);
  }
}
