import type { Observation } from '../../model/agent/decide/observation';
import { isCutOff, phaseOf } from '../../model/deploy/progress';
import { lookUp, valueOf } from '../../model/known';
import { STATUS_FORMAT, STATUS_INTERVAL_MS, type MemberStatus } from '../../model/state/status';
import type { StepResult } from '../act/step-result';
import type { Node } from '../node';
import { RepeatGuard } from './repeat-guard';

/** What the work beside the loop has to say. */
export interface ChoreNews extends Pick<
  MemberStatus,
  | 'snapshotError'
  | 'changeLogError'
  | 'changeLogLoss'
  | 'unshippedSeconds'
  | 'upkeepProblem'
  | 'work'
  | 'copy'
  | 'lateWrite'
> {
  readonly isDoorOpen: boolean;
}

/** Keeps this member's status object up to date. */
export class StatusReporter {
  private readonly reports = new RepeatGuard(STATUS_INTERVAL_MS);
  private lastRevision?: number;

  constructor(private readonly node: Node) {}

  /** With no observation, the machine could not even be looked at. */
  async compose(
    observation: Observation | undefined,
    result: StepResult,
    { isDoorOpen, ...chores }: ChoreNews,
  ): Promise<MemberStatus> {
    const { self, instance, transferKey } = this.node;
    const disk = observation?.disk;
    this.lastRevision = observation?.local?.revision ?? this.lastRevision ?? (await this.reportedBefore());
    const phase = observation ? phaseOf(observation) : 'preparing';
    const voters = observation?.members?.filter((member) => !member.isLearner) ?? [];
    return {
      format: STATUS_FORMAT,
      name: self.name,
      instanceId: valueOf(await lookUp(instance.id())),
      launchVersion: valueOf(await lookUp(instance.launchVersion())),
      phase,
      acceptsClients: phase === 'serving' && (disk?.note.started?.acceptsClients === true || isDoorOpen),
      waitingFor: result.state === 'waiting' ? result.message : undefined,
      fault: result.state === 'fault' ? result.message : undefined,
      votersDown: voters.filter((voter) => !voter.healthy).map((voter) => voter.name),
      isCutOff: (observation && isCutOff(observation)) || undefined,
      etcd: observation?.local && { ...observation.local },
      ...chores,
      volume: observation?.volume.state,
      lastRevision: this.lastRevision,
      hasData: disk?.hasData,
      transferKey: disk && valueOf(await lookUp(transferKey.recipient())),
      staged: disk?.staged,
      answer: disk?.note.answer,
    };
  }

  /** A restore goes by the last revision, and often comes after a restart at which etcd did not start. */
  private async reportedBefore(): Promise<number | undefined> {
    const { state, self } = this.node;
    if (this.reports.hasSent) return undefined;
    return valueOf(await lookUp(state.readReports([self])))?.get(self.name)?.status.lastRevision;
  }

  /** At once when something has changed, except for figures that change with every write to etcd or byte copied. */
  async publish(status: MemberStatus): Promise<void> {
    const gist = {
      ...status,
      lastRevision: 0,
      unshippedSeconds: 0,
      work: status.work?.phase,
      copy: { ...status.copy, revision: 0, sourceRevision: 0, isCaughtUp: true },
      etcd: { ...status.etcd, revision: 0, databaseBytes: 0, databaseBytesInUse: 0 },
    };
    await this.reports.send(gist, () => this.node.state.writeStatus(status));
  }
}
