import { setTimeout as sleep } from 'node:timers/promises';
import { isMovingForward } from '../model/deploy/stack-status';
import { messageOf } from '../model/errors';
import type { Attempt, Outcome, Progress, Verdict } from '../model/heartbeat/formats';
import { AWAITED, isGivenUp, NO_ATTEMPT, standingBeforeJoining, type Standing } from './standing';
import type { Wait } from './wait';

/** After these, signalling is left to the watchdog, which finds the outcome within a minute. */
const SIGNAL_TRIES = 8;

export interface WorkerOptions {
  /** The hash of the inputs that this worker was started for. */
  readonly inputs?: string;
  /** The pause before asking again. */
  readonly retryMs: number;
  readonly say: (message: string) => void;
}

export interface Conclusion {
  readonly standing: Standing;
  /** The one that stands, which is another's if that came first. */
  readonly outcome?: Outcome;
}

/** One worker's side of a wait. It joins at most one attempt, and never speaks for another. */
export class Worker {
  standing: Standing = NO_ATTEMPT;
  private joined?: Attempt;
  /** The latest attempt, for as long as CloudFormation cannot be asked about it. */
  private unconfirmed?: Attempt;
  private sawDeploy = false;
  private readonly said = new Map<string, string>();

  constructor(
    private readonly wait: Wait,
    private readonly options: WorkerOptions,
  ) {}

  get isFinal(): boolean {
    return this.standing.is === 'unneeded' || this.standing.is === 'cancelled';
  }

  /** Sends a heartbeat if one is wanted, and says whether it did. It never throws: an outage changes no standing. */
  async beat(progress: Progress): Promise<boolean> {
    await this.look();
    const attempt = this.isFinal ? undefined : (this.joined ?? this.unconfirmed);
    if (!attempt) return false;
    return (await this.tolerate('send a heartbeat', () => this.wait.beat(attempt, progress).then(() => true))) ?? false;
  }

  /**
   * Reports how the work ended. It waits for as long as a deploy is on its way to the wait, and throws after
   * `patienceMs` with no such sign.
   */
  async conclude(verdict: Verdict, patienceMs: number): Promise<Conclusion> {
    let giveUpAtMs = performance.now() + patienceMs;
    for (;;) {
      const looked = await this.look();
      const { standing, joined } = this;
      if (this.isFinal) return { standing };
      const outcome = joined && (await this.tolerate('store the outcome', () => this.wait.settle(joined, verdict)));
      if (joined && outcome) {
        await this.signal(joined, outcome);
        return { standing, outcome };
      }
      if (looked && standing.is === 'early' && standing.deploying) giveUpAtMs = performance.now() + patienceMs;
      if (performance.now() >= giveUpAtMs) {
        const cause = this.said.get('store the outcome') ?? this.said.get('check the wait') ?? standing.why;
        const where = this.wait.bucket.url(this.wait.prefix);
        throw new Error(`Gave up reporting to ${where}: ${cause}. Check the address and the worker's grant.`);
      }
      await sleep(this.options.retryMs);
    }
  }

  /** Brings `standing` up to date, and says whether it could. */
  private async look(): Promise<boolean> {
    if (this.isFinal) return true;
    const { joined } = this;
    const standing = await this.tolerate('check the wait', () => (joined ? this.follow(joined) : this.approach()));
    if (!standing) return false;
    this.standing = standing;
    this.sayOnce('standing', standing.why);
    return true;
  }

  private async approach(): Promise<Standing> {
    const attempt = await this.wait.attempt();
    if (!attempt) return NO_ATTEMPT;
    const own = this.options.inputs;
    const inputs = !own || !attempt.inputs ? 'unknown' : own === attempt.inputs ? 'same' : 'other';
    // A heartbeat settles nothing, so it is safe to send one while CloudFormation is throttling this worker.
    this.unconfirmed = attempt.withdrawn || inputs === 'other' ? undefined : attempt;
    const stackStatus = await this.wait.stackStatus(attempt);
    const { state } = await this.wait.stateOf(attempt);
    this.unconfirmed = undefined;
    // A retry reuses the logical id, so the wait that is in progress may belong to an attempt opened just now.
    if (state === 'open' && (await this.wait.attempt())?.id !== attempt.id) return this.approach();

    const standing = standingBeforeJoining({ stackStatus, state, inputs, sawDeploy: this.sawDeploy });
    this.sawDeploy ||= isMovingForward(stackStatus);
    if (standing.is === 'awaited') this.joined = attempt;
    return standing;
  }

  private async follow(attempt: Attempt): Promise<Standing> {
    // Before S3 is asked, since a rollback may have deleted the bucket.
    const stackStatus = await this.wait.stackStatus(attempt);
    if (isGivenUp(stackStatus)) return { is: 'cancelled', why: `the stack is ${stackStatus}` };
    if (!isMovingForward(stackStatus)) return { is: 'unneeded', why: `the stack is ${stackStatus}` };
    const latest = (await this.wait.attempt()) ?? attempt;
    if (latest.id !== attempt.id || latest.withdrawn) return { is: 'cancelled', why: 'the attempt was superseded' };
    return AWAITED;
  }

  /** Signals each link in turn, and only while it is in progress. */
  private async signal(attempt: Attempt, outcome: Outcome): Promise<void> {
    for (let tried = 0; tried < SIGNAL_TRIES; tried++) {
      const finished = await this.tolerate('signal the wait', async () => {
        const state = await this.wait.stateOf(attempt);
        if (state.state !== 'open') return state.state !== 'pending';
        // The same logical id may by now be a retry's.
        if ((await this.wait.attempt())?.id !== attempt.id) return true;
        await this.wait.deliver(attempt, state.link, outcome);
        return !outcome.succeeded || state.link === attempt.links.at(-1);
      });
      if (finished) return;
      await sleep(this.options.retryMs);
    }
    this.options.say('the outcome is stored, and the watchdog will deliver it');
  }

  private async tolerate<T>(task: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      const result = await work();
      if (this.said.delete(task)) this.options.say(`can ${task} again`);
      return result;
    } catch (error) {
      this.sayOnce(task, `cannot ${task}: ${messageOf(error)}`);
      return undefined;
    }
  }

  private sayOnce(topic: string, message: string): void {
    if (this.said.get(topic) !== message) this.options.say(message);
    this.said.set(topic, message);
  }
}
