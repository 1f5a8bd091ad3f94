import type { Observation } from '../../model/agent/decide/observation';
import { situationOf } from '../../model/agent/decide/situation';
import { fatalFault, gateProgress, machinesProgress } from '../../model/deploy/progress';
import { groupSignal, type WaitingGroup } from '../../model/deploy/group-signal';
import { valueOf } from '../../model/known';
import type { Spec } from '../../model/state/spec';
import type { MemberStatus } from '../../model/state/status';
import type { Node } from '../node';
import type { Deploy, DeployWatch, OpenWait } from '../observe/deploy-watch';
import { RepeatGuard } from './repeat-guard';

const BEAT_INTERVAL_MS = 15_000;

/** Tells CloudFormation how a deploy is going: by heartbeats to the waits, and by a signal to this member's group. */
export class DeployReporter {
  private readonly beats = new RepeatGuard(BEAT_INTERVAL_MS);
  private readonly deliveries = new RepeatGuard(BEAT_INTERVAL_MS);
  private signalledAttempt?: string;
  private rolling?: { attempt: string; sinceMs: number };

  constructor(
    private readonly node: Node,
    private readonly watch: DeployWatch,
  ) {}

  async report(deploy: Deploy, spec: Spec, status: MemberStatus, observation?: Observation): Promise<void> {
    const wanted = spec.members.find((member) => member.volumeId === this.node.self.volumeId);
    if (!wanted) return;
    const fault = fatalFault(status, wanted);
    // Only a wait can put the reason in the stack's events, so it hears of a fault before the group does.
    if (deploy.wait === 'pending' && fault) return;
    if (typeof deploy.wait === 'object') {
      const { abandoned } = (observation && valueOf(observation.record)) ?? {};
      const undone = abandoned?.id === spec.attempt && abandoned.reason;
      if (fault) await this.settle(deploy.wait, { succeeded: false, reason: `${status.name}: ${fault}` });
      else if (undone) await this.settle(deploy.wait, { succeeded: false, reason: undone });
      else await this.beat(deploy.wait, spec, observation);
    }
    const curesOutage = spec.allowUnhealthyChanges === true && !observation?.members;
    await this.signalGroup(spec, status, { wanted, stackStatus: deploy.stackStatus, curesOutage });
  }

  private async beat(open: OpenWait, spec: Spec, observation?: Observation): Promise<void> {
    const reports = await this.node.state.readReports(spec.members);
    const situation = observation && situationOf(observation);
    const progress =
      open.name === 'machines'
        ? machinesProgress(spec.members, reports)
        : situation && gateProgress(situation, reports);
    if (!progress) return;
    if (progress.done === progress.total) return this.settle(open, { succeeded: true });

    const { work, ...milestones } = progress;
    const beat = work ? { ...work, detail: progress.detail } : { phase: open.name, ...milestones };
    await this.beats.send([open.attempt.id, beat], () => open.wait.beat(open.attempt, beat));
  }

  private async settle(open: OpenWait, proposal: { succeeded: boolean; reason?: string }): Promise<void> {
    const outcome = await open.wait.settle(open.attempt, proposal);
    await this.deliveries.send([open.attempt.id, open.link], () => open.wait.deliver(open.attempt, open.link, outcome));
    const verdict = outcome.succeeded ? 'passed' : `failed: ${outcome.reason}`;
    this.node.log.ongoing('wait', outcome.succeeded ? 'info' : 'error', `the ${open.name} wait ${verdict}`);
  }

  private async signalGroup(
    spec: Spec,
    status: MemberStatus,
    group: Omit<WaitingGroup, 'waitedSeconds'>,
  ): Promise<void> {
    const { wanted, stackStatus } = group;
    if (this.signalledAttempt === spec.attempt || !status.instanceId || !stackStatus.startsWith('UPDATE')) return;
    if (!(await this.watch.isRolling(spec, wanted.group))) return;
    if (this.rolling?.attempt !== spec.attempt) this.rolling = { attempt: spec.attempt, sinceMs: performance.now() };

    const signal = groupSignal(status, { ...group, waitedSeconds: (performance.now() - this.rolling.sinceMs) / 1000 });
    if (!signal) return;
    await this.node.stacks.signal(spec.stackId, wanted.group, status.instanceId, signal === 'success');
    this.signalledAttempt = spec.attempt;
    this.node.log.write(status.phase === 'serving' ? 'info' : 'warn', `signalled ${signal} to ${wanted.group}`);
  }
}
