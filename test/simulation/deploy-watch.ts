import type { Observation } from '../../lib/model/agent/decide/observation';
import { situationOf } from '../../lib/model/agent/decide/situation';
import { gateProgress, machinesProgress } from '../../lib/model/deploy/progress';
import { isBusy, isMovingForward } from '../../lib/model/deploy/stack-status';
import { valueOf } from '../../lib/model/known';
import type { Spec, SpecMember } from '../../lib/model/state/spec';
import type { MemberStatus } from '../../lib/model/state/status';
import type { Agent } from './agent';
import type { Wait } from './stack';

/** For this long the real agent goes by its last look at CloudFormation. */
export const POLL_SECONDS = 1.5;

interface Deploy {
  readonly stackStatus: string;
  readonly wait?: Wait;
  readonly gateOpen?: boolean;
  readonly awaitsUndoing?: boolean;
}

/** An agent's dealings with CloudFormation: what it may do, and its heartbeats and signals. */
export class DeployWatch {
  private current?: Deploy;
  private finishedAttempt?: string;
  private polled?: { readonly attempt: string; readonly at: number };
  private signalledAttempt?: string;
  private rolling?: { readonly attempt: string; readonly since: number };

  constructor(private readonly agent: Agent) {}

  look(spec: Spec): Pick<Observation, 'gateOpen' | 'machinesSettled'> {
    const { clock, random } = this.agent.world;
    // A nap stands for many looks, of which the last may or may not have been a moment ago.
    const isCached = this.polled?.attempt === spec.attempt && clock.now - this.polled.at < POLL_SECONDS;
    if (spec.attempt !== this.finishedAttempt && !(isCached && random.chance(0.5))) {
      this.polled = { attempt: spec.attempt, at: clock.now };
      this.current = this.agent.reachesAws() ? this.poll(spec) : undefined;
    }
    const gateOpen = this.current?.gateOpen === true;
    const isIdle = spec.attempt === this.finishedAttempt;
    return { gateOpen, machinesSettled: gateOpen || isIdle || this.current?.awaitsUndoing === true };
  }

  report(spec: Spec, status: MemberStatus, observation: Observation): void {
    const { current } = this;
    const wanted = current && spec.members.find(({ volumeId }) => volumeId === observation.self.volumeId);
    if (!current || !wanted) return;
    if (current.wait) {
      const fault = status.launchVersion === wanted.launchVersion ? status.fault : undefined;
      const { abandoned } = valueOf(observation.record) ?? {};
      if (fault) current.wait.settle(`${status.name}: ${fault}`);
      else if (abandoned?.id === spec.attempt) current.wait.settle(abandoned.reason);
      else this.beat(current.wait, spec, observation);
    }
    this.signalGroup(spec, status, wanted, spec.allowUnhealthyChanges === true && !observation.members);
  }

  private poll(spec: Spec): Deploy | undefined {
    const { status: stackStatus, wait, awaitsUndoing } = this.agent.world.stack;
    if (!isBusy(stackStatus)) {
      this.finishedAttempt = spec.attempt;
      return undefined;
    }
    if (spec.isRollback) return { stackStatus, awaitsUndoing };
    if (!isMovingForward(stackStatus)) return { stackStatus };
    return { stackStatus, wait, gateOpen: wait?.name === 'gate' && !wait.isSettled };
  }

  private beat(wait: Wait, spec: Spec, observation: Observation): void {
    const reports = this.agent.world.store.readReports();
    const situation = wait.name === 'gate' ? situationOf(observation) : undefined;
    const progress =
      wait.name === 'machines'
        ? machinesProgress(spec.members, reports)
        : situation && gateProgress(situation, reports);
    if (progress) wait.beat(progress);
  }

  private signalGroup(spec: Spec, status: MemberStatus, wanted: SpecMember, curesOutage: boolean): void {
    const { world, member, machine } = this.agent;
    if (this.signalledAttempt === spec.attempt || world.stack.rolling?.member !== member) return;
    const { now } = world.clock;
    if (this.rolling?.attempt !== spec.attempt) this.rolling = { attempt: spec.attempt, since: now };
    const roll = {
      wanted,
      stackStatus: this.current!.stackStatus,
      waitedSeconds: now - this.rolling.since,
      curesOutage,
    };
    const signal = world.judgement.groupSignal(status, roll);
    if (!signal) return;
    world.stack.signal(machine, signal);
    this.signalledAttempt = spec.attempt;
  }
}
