import { passesClientsOn } from '../../model/agent/decide/copy';
import type { Observation } from '../../model/agent/decide/observation';
import { situationOf } from '../../model/agent/decide/situation';
import { LongSteps } from '../act/long-steps';
import { AfterCutover } from '../copy/after-cutover';
import { ClientDoor } from '../copy/client-door';
import { CopyLeases } from '../copy/copy-leases';
import { Fences } from '../copy/fences';
import { SourceFollower } from '../copy/source-follower';
import type { Node } from '../node';
import type { ChoreNews } from '../report/status-reporter';
import { Comparer } from './comparer';
import { Driller } from './driller';
import { LogAuditor } from './log-auditor';
import { LogShipper } from './log-shipper';
import { SnapshotTaker } from './snapshot-taker';
import { SpaceKeeper } from './space-keeper';

/** All that runs beside the loop. Each round starts and stops it, and none of it holds a round up. */
export class Chores {
  readonly longSteps: LongSteps;
  private readonly snapshots: SnapshotTaker;
  private readonly changeLog: LogShipper;
  private readonly audits: LogAuditor;
  private readonly drills: Driller;
  private readonly space: SpaceKeeper;
  private readonly comparer: Comparer;
  private readonly fences: Fences;
  private readonly follower: SourceFollower;
  private readonly afterCutover: AfterCutover;
  private readonly leases: CopyLeases;
  private readonly door: ClientDoor;

  /** `wake` asks for a round at once. */
  constructor(node: Node, wake: () => void) {
    this.snapshots = new SnapshotTaker(node);
    this.space = new SpaceKeeper(node);
    this.comparer = new Comparer(node);
    this.longSteps = new LongSteps(node, this.snapshots, this.space, wake);
    this.changeLog = new LogShipper(node, this.snapshots);
    this.audits = new LogAuditor(node, this.snapshots);
    this.drills = new Driller(node);
    this.fences = new Fences(node, wake);
    this.follower = new SourceFollower(node, { fences: this.fences, wake });
    this.afterCutover = new AfterCutover(node, { fences: this.fences, wake });
    this.leases = new CopyLeases(node);
    this.door = new ClientDoor(node);
  }

  get news(): ChoreNews {
    const copy = this.follower.report;
    const catchingUp = copy && !copy.hasCaughtUp;
    return {
      snapshotError: this.snapshots.error,
      changeLogError: this.changeLog.error,
      changeLogLoss: this.audits.loss,
      unshippedSeconds: this.changeLog.unshippedSeconds,
      upkeepProblem: this.comparer.problem ?? this.space.problem,
      work: catchingUp
        ? { phase: 'catching up', done: copy.revision, total: copy.sourceRevision }
        : this.longSteps.progress,
      copy,
      lateWrite: this.afterCutover.lateWrite,
      isDoorOpen: this.door.isOpen,
    };
  }

  /** A step must find the following stopped after a cutover, and the client port free once etcd is. */
  beforeStep(observation: Observation): Observation {
    const situation = situationOf(observation);
    if (situation) {
      this.longSteps.stopWithdrawn(situation);
      this.fences.consider(situation);
      this.afterCutover.consider(situation);
    }
    this.follower.consider(situation);
    this.leases.consider(situation);
    this.door.setOpen(situation !== undefined && passesClientsOn(situation));
    const upkeep = { ...this.space.note(situation), divergedIds: this.comparer.divergedIds };
    const handover = { ...this.afterCutover.view, liftedId: this.fences.liftedId };
    return { ...observation, copy: this.follower.report, handover, upkeep };
  }

  afterStep(observation: Observation): void {
    for (const chore of [this.snapshots, this.changeLog, this.audits, this.drills, this.comparer])
      chore.consider(observation);
  }
}
