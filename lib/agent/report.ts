import type { OpenWait } from '../model/agent/deploy-watch';
import { gistOf, progressOf, statusOf, type DeployWord } from '../model/agent/report';
import type { Conclusion } from '../model/agent/round';
import type { Verdict } from '../model/heartbeat/formats';
import { ifItAnswers } from '../model/known';
import { STATUS_INTERVAL_MS, type MemberStatus } from '../model/state/status';
import type { Node } from './node';

const INTERVALS_MS = { status: STATUS_INTERVAL_MS, heartbeat: 15_000, outcome: 15_000 };

/** Sends what the model has to say: the member's status, and word to a deploy. */
export class Reporter {
  private readonly sent = new Map<keyof typeof INTERVALS_MS, { summary: string; atMs: number }>();
  private earlierRevision?: number;

  constructor(private readonly node: Node) {}

  async compose(conclusion: Conclusion): Promise<MemberStatus> {
    const { self, instance, transferKey, state } = this.node;
    // A restore goes by the last revision, and often comes after a restart at which etcd did not start.
    if ((conclusion.memory.lastRevision ?? this.earlierRevision ?? this.sent.get('status')) === undefined)
      this.earlierRevision = (await ifItAnswers(state.readReports([self])))?.get(self.name)?.status.lastRevision;
    return statusOf(conclusion, {
      name: self.name,
      instanceId: await ifItAnswers(instance.id()),
      launchVersion: await ifItAnswers(instance.launchVersion()),
      transferKey: conclusion.observation?.disk && (await ifItAnswers(transferKey.recipient())),
      lastRevision: this.earlierRevision,
    });
  }

  publish(status: MemberStatus): Promise<void> {
    return this.unlessRepeated('status', gistOf(status), () => this.node.state.writeStatus(status));
  }

  async tellDeploy(conclusion: Conclusion, word: DeployWord): Promise<void> {
    const { state, waits, stacks, log } = this.node;
    const { spec, wait, failure, signal } = word;
    if (wait && failure) await this.settle(wait, { succeeded: false, reason: failure });
    else if (wait) {
      const { verdict, beat } = progressOf(conclusion, word, await state.readReports(spec.members));
      if (verdict) await this.settle(wait, verdict);
      if (beat)
        await this.unlessRepeated('heartbeat', [wait.attempt.id, beat], () =>
          waits[wait.name].beat(wait.attempt, beat),
        );
    }
    if (!signal) return;
    await stacks.signal(spec.stackId, signal.group, signal.instanceId, signal.succeeded);
    log.write(
      signal.succeeded ? 'info' : 'warn',
      `signalled ${signal.succeeded ? 'success' : 'failure'} to ${signal.group}`,
    );
  }

  private async settle({ name, attempt, link }: OpenWait, proposal: Verdict): Promise<void> {
    const wait = this.node.waits[name];
    const outcome = await wait.settle(attempt, proposal);
    await this.unlessRepeated('outcome', [attempt.id, link], () => wait.deliver(attempt, link, outcome));
    const verdict = outcome.succeeded ? 'passed' : `failed: ${outcome.reason}`;
    this.node.log.ongoing('wait', outcome.succeeded ? 'info' : 'error', `the ${name} wait ${verdict}`);
  }

  /** Holds back what says the same as the last of its kind, until the interval has passed. What fails has not been sent. */
  private async unlessRepeated(
    kind: keyof typeof INTERVALS_MS,
    gist: unknown,
    send: () => Promise<unknown>,
  ): Promise<void> {
    const [summary, atMs] = [JSON.stringify(gist), this.node.clock.now().steadyMs];
    const last = this.sent.get(kind);
    if (last?.summary === summary && atMs - last.atMs < INTERVALS_MS[kind]) return;
    await send();
    this.sent.set(kind, { summary, atMs });
  }
}
