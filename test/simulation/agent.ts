import { StepResults, type StepResult } from '../../lib/agent/act/step-result';
import type { Observation } from '../../lib/model/agent/decide/observation';
import { isPassive, type Step } from '../../lib/model/agent/decide/step';
import { phaseOf } from '../../lib/model/deploy/progress';
import type { VolumeNote } from '../../lib/model/machine/volume-note';
import { STATUS_FORMAT, type MemberStatus } from '../../lib/model/state/status';
import { act } from './act';
import type { Activity } from './clock';
import { DeployWatch } from './deploy-watch';
import type { Server } from './etcd';
import { Refusal } from './etcd-calls';
import type { Machine, Member } from './member';
import { observe, type Sight } from './observe';
import type { World } from './world';

const LONGEST_PAUSE_SECONDS = 30;

/** One life of an agent's process. All that it holds is lost in a crash. */
export class Agent {
  readonly deployWatch = new DeployWatch(this);
  steady?: { readonly since: number; readonly moved?: number };
  fragmentedSince?: number;
  divergedIds: readonly string[] = [];
  private readonly results = new StepResults();

  constructor(
    readonly world: World,
    readonly member: Member,
    readonly machine: Machine,
  ) {}

  *run(): Activity {
    const { world, member } = this;
    let pause = 0;
    let previous: string | undefined;
    for (;;) {
      const changesBefore = world.clock.changes;
      const sight = yield* observe(this);
      const step = world.judgement.decide(sight.observation);
      const result = isPassive(step) ? this.results.finished(step, undefined) : yield* this.take(step, sight);
      const isRepeat = result.message === previous;
      world.noteStep(member, step, result, isRepeat);
      if (this.reachesAws()) this.report(sight.observation, result);

      pause = isRepeat ? Math.min(pause * 3, LONGEST_PAUSE_SECONDS) : 2;
      previous = result.message;
      if (result.state === 'done' || world.clock.changes !== changesBefore) yield world.random.between(0.05, 0.3);
      else yield { nap: isPassive(step) && !member.server?.failure ? LONGEST_PAUSE_SECONDS : pause };
    }
  }

  reachesAws(): boolean {
    return this.member.awsOutages === 0 && !this.world.faults.dropsCall();
  }

  /** The request may be lost, and so may the reply to one that took effect. */
  call<T>(effect: () => T): T {
    if (this.world.faults.dropsCall()) throw new Refusal('the request timed out');
    const reply = effect();
    if (this.world.faults.dropsCall()) throw new Refusal('the reply was lost');
    return reply;
  }

  callAws<T>(effect: () => T): T {
    if (this.member.awsOutages > 0) throw new Refusal('AWS is out of reach');
    return this.call(effect);
  }

  serverAt(address: string): Server | undefined {
    const { side } = this.member;
    return this.world.etcd.servers.find(({ member }) => member.self.address === address && member.side === side);
  }

  amendNote(change: Partial<VolumeNote>): void {
    this.member.volume.note = { ...this.member.volume.note, ...change };
  }

  install(version: string): void {
    const { volume } = this.member;
    if (!volume.installedVersions.includes(version)) volume.installedVersions = [...volume.installedVersions, version];
  }

  /** The moment before a write, which is when a fault does most harm. */
  betweenWrites(): number {
    this.world.faults.tempt(this.member);
    return this.world.faults.latency();
  }

  private *take(step: Step, sight: Sight): Activity<StepResult> {
    yield this.betweenWrites();
    try {
      return this.results.finished(step, yield* act(this, step, sight));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return this.results.failed(step, error, this.world.clock.now * 1000);
    }
  }

  private report(observation: Observation, result: StepResult): void {
    const { disk, members = [], local, spec } = observation;
    const phase = phaseOf(observation);
    const status: MemberStatus = {
      format: STATUS_FORMAT,
      name: this.member.name,
      launchVersion: this.machine.launch.version,
      phase,
      acceptsClients: phase === 'serving' && disk?.note.started?.acceptsClients === true,
      waitingFor: result.state === 'waiting' ? result.message : undefined,
      fault: result.state === 'fault' ? result.message : undefined,
      votersDown: members.filter(({ isLearner, healthy }) => !isLearner && !healthy).map(({ name }) => name),
      etcd: local && { ...local },
      volume: observation.volume.state,
      hasData: disk?.hasData,
      staged: disk?.staged,
      answer: disk?.note.answer,
    };
    this.world.store.writeStatus(status);
    if (spec.state === 'present') this.deployWatch.report(spec.value, status, observation);
  }
}
