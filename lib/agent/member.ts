import { JOB_RULES, type JobTypes } from '../model/agent/jobs';
import { afterSignal, isWorthReporting, wordToDeploy } from '../model/agent/report';
import { conclude, concludeBlind, FIRST_MEMORY, round, type Conclusion, type Round } from '../model/agent/round';
import type { Outcome } from '../model/agent/step-result';
import { failureOf, messageOf } from '../model/errors';
import type { MemberStatus } from '../model/state/status';
import { act } from './act';
import type { Node } from './node';
import { readMachine, readState } from './read';
import { Reporter } from './report';
import { Supervisor, type WorkOf } from './supervisor';

const LEVELS = { idle: 'info', done: 'info', waiting: 'info', fault: 'error' } as const;

export interface MemberParts {
  readonly work: WorkOf<JobTypes>;
  /** Asks for a round at once. */
  readonly wake: () => void;
  readonly onStatus?: (status: MemberStatus, conclusion: Conclusion) => void;
  /** The model's, unless it is under test. */
  readonly judge?: typeof round;
}

/** One agent: it reads, has the model judge, acts and reports. */
export class Member {
  readonly jobs: Supervisor<JobTypes>;
  private memory = FIRST_MEMORY;
  private readonly reporter: Reporter;

  constructor(
    private readonly node: Node,
    private readonly parts: MemberParts,
  ) {
    this.jobs = new Supervisor(JOB_RULES, parts.work, { clock: node.clock, log: node.log, wake: parts.wake });
    this.reporter = new Reporter(node);
  }

  async round(): Promise<Conclusion> {
    const { log } = this.node;
    const conclusion = await this.takeStep();
    const { memory, result } = conclusion;
    this.memory = memory;
    log.ongoing('step', LEVELS[result.state], result.message, { remind: result.state !== 'idle' });
    if (memory.deploy.failure) log.ongoing('deploy', 'warn', `cannot follow the deploy: ${memory.deploy.failure}`);
    if (isWorthReporting(conclusion))
      await this.report(conclusion).catch((error: unknown) =>
        log.ongoing('report', 'warn', `cannot report: ${messageOf(error)}`),
      );
    return conclusion;
  }

  private async takeStep(): Promise<Conclusion> {
    const {
      node,
      memory,
      parts: { judge = round },
    } = this;
    const state = await readState(node, memory);
    let judged: Round;
    try {
      const machine = await readMachine(node, memory, state);
      judged = judge(memory, { ...state, ...machine, jobs: this.jobs.news() }, node.clock.now());
    } catch (error) {
      this.jobs.stopOverdue();
      return concludeBlind(memory, state, node.self.volumeId, messageOf(error), node.clock.now());
    }
    // First, since a step must find the client port free once etcd is stopped.
    this.jobs.match(judged.duties);
    return conclude(judged, await this.perform(judged, state.recordEtag), node.clock.now());
  }

  private async perform({ action, observation }: Round, recordEtag?: string): Promise<Outcome> {
    if ('outcome' in action) return action.outcome;
    try {
      const detail = await act(this.node, action.perform, { members: observation.members, recordEtag });
      return detail ? { state: 'under way', detail } : { state: 'done' };
    } catch (error) {
      return { state: 'failed', failure: failureOf(error) };
    }
  }

  private async report(conclusion: Conclusion): Promise<void> {
    const { self, clock } = this.node;
    const status = await this.reporter.compose(conclusion);
    this.parts.onStatus?.(status, conclusion);
    await this.reporter.publish(status);
    const word = wordToDeploy(conclusion, status, self.volumeId, clock.now());
    if (word) await this.reporter.tellDeploy(conclusion, word);
    if (word?.signal) this.memory = afterSignal(this.memory, word.spec);
  }
}
