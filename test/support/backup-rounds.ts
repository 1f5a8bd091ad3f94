import { SYSTEM_CLOCK } from '../../lib/agent/clock';
import { workOf } from '../../lib/agent/jobs';
import type { Node } from '../../lib/agent/node';
import { Supervisor } from '../../lib/agent/supervisor';
import type { Observation } from '../../lib/model/agent/decide/observation';
import { situationOf } from '../../lib/model/agent/decide/situation';
import { tendAfterStep, tendBeforeStep, type ChoreMemory, type ChoreNews } from '../../lib/model/agent/duties';
import { JOB_RULES, type JobTypes } from '../../lib/model/agent/jobs';

export const SHIPPING = ['look', 'ship', 'bridge'] as const;

/** The real chores and their supervisor, for a member that has no steps to take and does only some kinds of job. */
export class BackupRounds {
  news: ChoreNews = {};
  /** The kind of each job that has ended well. */
  readonly done: string[] = [];
  private memory: ChoreMemory = {};
  private readonly jobs: Supervisor<JobTypes>;

  constructor(
    node: Node,
    public kinds: readonly (keyof JobTypes)[],
    work = workOf(node),
  ) {
    this.jobs = new Supervisor(JOB_RULES, work, { clock: SYSTEM_CLOCK, log: node.log, wake() {} });
  }

  take(observation: Observation): void {
    const [situation, jobs, now] = [situationOf(observation)!, this.jobs.news(), SYSTEM_CLOCK.now()];
    const findings = tendBeforeStep(this.memory, situation, jobs, now);
    const occasion = { situation, jobs, now, ableSinceMs: findings.memory.ableSinceMs };
    const { memory, duties, news } = tendAfterStep(findings, { kind: 'idle' }, occasion);
    [this.memory, this.news] = [memory, news];
    this.done.push(...Object.entries(jobs.ended).flatMap(([kind, { isDone }]) => (isDone ? kind : [])));
    this.jobs.match(Object.fromEntries(this.kinds.map((kind) => [kind, duties[kind]])));
  }
}
