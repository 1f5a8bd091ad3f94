import { Member as Program } from '../../lib/agent/member';
import type { Round } from '../../lib/model/agent/round';
import type { Life, Pause, Timer } from './clock';
import type { Server } from './etcd';
import { Refusal } from './etcd-calls';
import { Violation } from './invariants';
import { workOf } from './jobs';
import { Lookout } from './jobs/lookout';
import type { Machine, Member } from './member';
import { nodeOf } from './node';
import type { World } from './world';

const LONGEST_NAP_SECONDS = 30;

/** A round, and when it read what it went by. */
export interface Sight extends Pick<Round, 'observation' | 'step'> {
  readonly beganAt: number;
  readonly etcdAskedAt: number;
}

/** One life of an agent's process: the shipped code, in this world. All that it holds is lost in a crash. */
export class Agent implements Life {
  isDead = false;
  frozenUntil = 0;
  isDoorOpen = false;
  readonly lookout = new Lookout(this);
  sight!: Sight;
  etcdAskedAt = 0;
  private pausing?: Timer;
  private isWoken = false;

  constructor(
    readonly world: World,
    readonly member: Member,
    readonly machine: Machine,
  ) {}

  async run(afterSeconds: number): Promise<never> {
    const { world, member } = this;
    const { clock, random } = world;
    await this.sleep(afterSeconds);
    let beganAt = 0;
    const node = nodeOf(this);
    const program = new Program(node, {
      work: workOf(this, node),
      wake: () => ((this.isWoken = true), this.cutShort(this.pausing)),
      judge: (...given) => {
        const round = world.judgement.round(...given);
        this.sight = { observation: round.observation, step: round.step, beganAt, etcdAskedAt: this.etcdAskedAt };
        return round;
      },
    });
    for (let quietRounds = 0, previous; ;) {
      const changesBefore = clock.changes;
      [beganAt, this.isWoken] = [clock.now, false];
      const { result, observation, memory } = await program.round();
      if (!observation || program.jobs.stuck) throw new Error(program.jobs.stuck ?? result.message);
      world.noteStep(member, this.sight.step, result, result.message === previous);
      previous = result.message;
      const isBusy = result.state === 'done' || this.isWoken || clock.changes !== changesBefore;
      // The agent learns of a deploy's steps, and tries a step again, only as time passes.
      const isTimely = memory.deploy.current ?? result.failing ?? member.server?.failure;
      const nap = isTimely ? Math.min(4 * 2 ** quietRounds, LONGEST_NAP_SECONDS) : LONGEST_NAP_SECONDS;
      await this.sleep(isBusy ? random.between(0.05, 0.3) : { nap }, (timer) => (this.pausing = timer));
      quietRounds = clock.changes === changesBefore ? quietRounds + 1 : 0;
    }
  }

  sleep(pause: Pause, withTimer?: (timer: Timer) => unknown): Promise<void> {
    return new Promise((resolve) => {
      const timer = this.world.clock.setTimer(this, pause, resolve);
      withTimer?.(timer);
    });
  }

  /** Also ends when the signal comes. */
  async sleepUnless(
    signal: AbortSignal | undefined,
    pause: Pause,
    withTimer?: (timer: Timer) => unknown,
  ): Promise<void> {
    if (signal?.aborted) return;
    let own: Timer;
    const end = () => this.cutShort(own);
    signal?.addEventListener('abort', end);
    await this.sleep(pause, (timer) => ((own = timer), withTimer?.(timer)));
    signal?.removeEventListener('abort', end);
  }

  cutShort(timer: Timer | undefined): void {
    if (timer) timer.wakesAt = Math.min(timer.wakesAt, this.world.clock.now + 0.01);
  }

  /** A call that changes something. The moment before it is when a fault does most harm. */
  async write<T>(effect: () => T): Promise<T> {
    this.world.faults.tempt(this.member);
    await this.sleep(this.world.faults.latency());
    return this.guarded(effect);
  }

  /** The request may be lost, and so may the reply to one that took effect. */
  call<T>(effect: () => T): T {
    if (this.world.faults.dropsCall()) throw new Refusal('the request timed out');
    const reply = this.guarded(effect);
    if (this.world.faults.dropsCall()) throw new Refusal('the reply was lost');
    return reply;
  }

  callAws<T>(effect: () => T): T {
    if (this.member.awsOutages > 0 || this.world.region.isAway) throw new Refusal('AWS is out of reach');
    return this.call(effect);
  }

  /** The agent takes any error for a failed call, and so must not be the only one to hear of these. */
  report(error: unknown): never {
    if (error instanceof Violation || error instanceof TypeError || error instanceof ReferenceError)
      this.world.clock.fail(error);
    throw error;
  }

  serverAt(address: string): Server | undefined {
    const { side } = this.member;
    return this.world.etcd.servers.find(({ member }) => member.self.address === address && member.side === side);
  }

  private guarded<T>(effect: () => T): T {
    try {
      return effect();
    } catch (error) {
      return this.report(error);
    }
  }
}
