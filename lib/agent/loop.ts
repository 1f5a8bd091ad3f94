import { setTimeout as sleep } from 'node:timers/promises';
import { decide } from '../model/agent/decide';
import type { Observation } from '../model/agent/decide/observation';
import { isInFlux, situationOf } from '../model/agent/decide/situation';
import { messageOf } from '../model/errors';
import { valueOf } from '../model/known';
import type { BootConfig } from '../model/machine/boot-config';
import { act } from './act';
import { StepResults, type StepResult } from './act/step-result';
import { Chores } from './chores';
import type { Host } from './host';
import { assembleNode, type Node } from './node';
import { DeployWatch } from './observe/deploy-watch';
import { Observer } from './observe/observer';
import { DeployReporter } from './report/deploy-reporter';
import { StatusReporter } from './report/status-reporter';
import { Telemetry } from './report/telemetry';

const SHORTEST_PAUSE_MS = 50;
/** A round costs three reads from S3, which is most of an idle cluster's bill for requests. */
const LONGEST_PAUSE_MS = { changing: 1_000, otherwise: 6_000 };
/** Every call has a deadline, so only a bug makes a round this long. systemd then starts a fresh agent. */
const STUCK_AFTER_MS = 10 * 60_000;

const LEVELS = { idle: 'info', done: 'info', waiting: 'info', fault: 'error' } as const;

/** Observes, decides, acts and reports, for as long as the machine lives. */
export async function runMember(self: BootConfig, host: Host): Promise<never> {
  const node = assembleNode(self, host);
  const member = new Member(node);
  node.log.write('info', 'agent started', { address: self.address, volumeId: self.volumeId });
  const stuck = setTimeout(() => {
    node.log.write('error', 'the agent is stuck, and exits so that it is restarted');
    process.exit(1);
  }, STUCK_AFTER_MS);

  let pauseMs = SHORTEST_PAUSE_MS;
  let previous: string | undefined;
  for (;;) {
    const { message } = await member.round();
    stuck.refresh();
    const longest = member.isChanging ? LONGEST_PAUSE_MS.changing : LONGEST_PAUSE_MS.otherwise;
    pauseMs = message === previous ? Math.min(pauseMs * 1.5 + 100, longest) : SHORTEST_PAUSE_MS;
    previous = message;
    await member.pause(pauseMs);
  }
}

class Member {
  /** A deploy, a request or a restore is under way, so others may be waiting for this member. */
  isChanging = false;
  private readonly deploy: DeployWatch;
  private readonly observer: Observer;
  private readonly results = new StepResults();
  private readonly statuses: StatusReporter;
  private readonly deployReporter: DeployReporter;
  private readonly chores: Chores;
  private readonly telemetry: Telemetry;
  private waking = new AbortController();

  constructor(private readonly node: Node) {
    this.deploy = new DeployWatch(node);
    this.observer = new Observer(node, this.deploy);
    this.statuses = new StatusReporter(node);
    this.deployReporter = new DeployReporter(node, this.deploy);
    this.telemetry = new Telemetry(node);
    this.chores = new Chores(node, () => this.waking.abort());
  }

  /** Cut short if a chore has had news since the last round began. */
  async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.waking.signal }).catch(() => undefined);
    this.waking = new AbortController();
  }

  async round(): Promise<StepResult> {
    let observation: Observation | undefined;
    let result: StepResult;
    try {
      observation = this.chores.beforeStep(await this.observer.observe());
      result = await this.takeStep(observation);
      this.chores.afterStep(observation);
    } catch (error) {
      result = { state: 'waiting', message: `inspecting the machine: ${messageOf(error)}` };
    }
    const situation = observation && situationOf(observation);
    this.isChanging = this.deploy.current !== undefined || (situation !== undefined && isInFlux(situation));
    this.node.log.ongoing('step', LEVELS[result.state], result.message, { remind: result.state !== 'idle' });
    // Reporting needs AWS and serving does not, so a step that got somewhere is followed up first.
    if (result.state !== 'done' || observation?.spec.state === 'present') {
      await this.report(observation, result).catch((error: unknown) => {
        this.node.log.ongoing('report', 'warn', `cannot report: ${messageOf(error)}`);
      });
    }
    return result;
  }

  private async takeStep(observation: Observation): Promise<StepResult> {
    const step = decide(observation);
    try {
      return this.results.finished(
        step,
        await act(this.node, step, {
          observation,
          recordEtag: this.observer.recordEtag,
          longSteps: this.chores.longSteps,
        }),
      );
    } catch (error) {
      return this.results.failed(step, error, performance.now());
    }
  }

  private async report(observation: Observation | undefined, result: StepResult): Promise<void> {
    const status = await this.statuses.compose(observation, result, this.chores.news);
    this.telemetry.note(status, observation);
    await this.statuses.publish(status);
    const spec = observation ? valueOf(observation.spec) : await this.node.state.readSpec();
    if (!spec) return;
    if (!observation) await this.deploy.look(spec);
    if (this.deploy.current) await this.deployReporter.report(this.deploy.current, spec, status, observation);
  }
}
