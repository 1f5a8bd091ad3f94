import { Wait, type WaitState } from '../../heartbeat/wait';
import type { Observation } from '../../model/agent/decide/observation';
import { isBusy, isMovingForward, isRollingBack } from '../../model/deploy/stack-status';
import { messageOf } from '../../model/errors';
import type { Attempt } from '../../model/heartbeat/formats';
import { STATE_KEYS } from '../../model/layout';
import type { Spec } from '../../model/state/spec';
import type { Node } from '../node';
import { PacedAnswer } from './paced-answer';

/** Of looks at the waits' objects in S3, which show most of a deploy's steps before CloudFormation is asked. */
const POLL_INTERVAL_MS = 1_000;
/** Each is multiplied by the number of members, so that between steps a cluster makes 0.58 calls a second in all. */
const PACE_MS = { wait: 3_000, stack: 8_000, group: 8_000 };
/** Quicker, since groups may roll back as soon as the undoing is over. That makes 0.92 calls a second. */
const UNDOING_PACE_MS = 1_500;

export interface OpenWait {
  readonly name: 'machines' | 'gate';
  readonly wait: Wait;
  readonly attempt: Attempt;
  readonly link: string;
  /** It has an outcome, which CloudFormation has yet to act on. */
  readonly settled: boolean;
}

export interface Deploy {
  readonly stackStatus: string;
  /** The wait that CloudFormation is on or, with `pending`, is about to begin. */
  readonly wait?: OpenWait | 'pending';
  /** The spec resource is holding a rollback up, for the agents to undo their part. */
  readonly awaitsUndoing?: boolean;
}

/** What CloudFormation's state lets the agents do. */
export type Permission = Pick<Observation, 'gateOpen' | 'machinesSettled'>;

/** Follows a deploy from the moment a new spec appears until the stack is idle, and asks nothing in between deploys. */
export class DeployWatch {
  /** Undefined when there is none, and when CloudFormation cannot be asked. */
  current?: Deploy;
  private finishedAttempt?: string;
  private polledAttempt?: string;
  private polledAtMs = -Infinity;
  private readonly passed = new Set<string>();
  private readonly answers = {
    stack: new PacedAnswer<string>(),
    spec: new PacedAnswer<string | undefined>(),
    group: new PacedAnswer<string | undefined>(),
    machines: new PacedAnswer<WaitState>(),
    gate: new PacedAnswer<WaitState>(),
  };

  constructor(private readonly node: Node) {}

  /** Brings `current` up to date, unless it was a moment ago. */
  async look(spec: Spec): Promise<Permission> {
    const isNew = spec.attempt !== this.polledAttempt;
    if (spec.attempt !== this.finishedAttempt && (isNew || performance.now() - this.polledAtMs >= POLL_INTERVAL_MS)) {
      [this.polledAttempt, this.polledAtMs] = [spec.attempt, performance.now()];
      this.current = await this.poll(spec).catch((error: unknown) => {
        this.node.log.ongoing('deploy', 'warn', `cannot tell whether a deploy is under way: ${messageOf(error)}`);
        return undefined;
      });
    }
    const wait = this.current?.wait;
    const gateOpen = typeof wait === 'object' && wait.name === 'gate' && !wait.settled;
    const isIdle = spec.attempt === this.finishedAttempt;
    return { gateOpen, machinesSettled: gateOpen || isIdle || this.current?.awaitsUndoing === true };
  }

  /** Whether this member's group waits for a signal. It does before the machine that is to send one has booted. */
  async isRolling(spec: Spec, group: string): Promise<boolean> {
    const { wait, stackStatus } = this.current ?? {};
    if (typeof wait === 'object' && wait.name === 'gate') return false;
    const pace = { longestMs: PACE_MS.group * spec.members.length, isPassing: () => false };
    const ask = (): Promise<string | undefined> => this.node.stacks.resourceStatus(spec.stackId, group);
    return (await this.answers.group.get([spec.attempt, stackStatus], pace, ask)) === 'UPDATE_IN_PROGRESS';
  }

  private async poll(spec: Spec): Promise<Deploy | undefined> {
    const { stacks } = this.node;
    const size = spec.members.length;
    // While a wait is open the stack stays as it is. Its end is a reason to ask again.
    const isWaiting = this.current?.wait !== undefined;
    const stackPace = { longestMs: PACE_MS.stack * size, isPassing: () => !isWaiting };
    const stackStatus = await this.answers.stack.get([spec.attempt, isWaiting], stackPace, () =>
      stacks.status(spec.stackId),
    );
    if (!isBusy(stackStatus)) {
      this.finishedAttempt = spec.attempt;
      return undefined;
    }
    const { logicalId } = spec;
    if (spec.isRollback && logicalId) {
      const pace = {
        longestMs: UNDOING_PACE_MS * size,
        isPassing: (status?: string) => status === 'UPDATE_IN_PROGRESS',
      };
      const specStatus = await this.answers.spec.get(spec.attempt, pace, () =>
        stacks.resourceStatus(spec.stackId, logicalId),
      );
      return { stackStatus, awaitsUndoing: isRollingBack(stackStatus) && specStatus === 'UPDATE_IN_PROGRESS' };
    }
    if (!isMovingForward(stackStatus)) return { stackStatus };
    const machines = await this.find('machines', STATE_KEYS.machinesWait, size);
    return { stackStatus, wait: machines ?? (await this.find('gate', STATE_KEYS.gateWait, size)) };
  }

  private async find(name: OpenWait['name'], prefix: string, size: number): Promise<Deploy['wait']> {
    const wait = new Wait(this.node.state.bucket, prefix, this.node.stacks);
    const attempt = await wait.attempt();
    if (!attempt || this.passed.has(attempt.id)) return undefined;
    const settled = (await wait.outcome(attempt)) !== undefined;
    const isPassing = ({ state }: WaitState): boolean => state === 'pending' || (state === 'open' && settled);
    const pace = { longestMs: PACE_MS.wait * size, isPassing };
    const state = await this.answers[name].get([attempt, settled], pace, () => wait.stateOf(attempt));
    if (state.state === 'passed') this.passed.add(attempt.id);
    if (state.state !== 'open') return state.state === 'pending' ? 'pending' : undefined;
    return { name, wait, attempt, link: state.link, settled };
  }
}
