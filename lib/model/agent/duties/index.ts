// Which jobs should be running on this member. Each chore has a memory, and a function that takes it through one round.
import { describeStranding } from '../../replication/handover';
import type { MemberStatus } from '../../state/status';
import type { Observation } from '../decide/observation';
import type { Situation } from '../decide/situation';
import type { Step } from '../decide/step';
import type { JobNews } from '../jobs';
import type { Now } from '../readings';
import { tendBackupCopies } from './backup-copies';
import { tendChangeLog, type LogMemory } from './change-log';
import { awaitsClients, clientsProblem, tendClients, type ClientsMemory } from './clients';
import { tendComparison, type ComparisonMemory } from './comparison';
import { reportOfCopy, tendFollowing, type CopyMemory } from './copy';
import { tendDrills, type DrillMemory } from './drills';
import { handoverViewOf, tendHandover, type HandoverMemory } from './handover';
import { tendHungMachines, type HungMemory } from './hung-machines';
import { needsDatabase, tendLongStep, type Action, type LongStepEnd } from './long-steps';
import { tendLeadersDisk, type DiskMemory } from './slow-disk';
import { tendSnapshots, type SnapshotMemory } from './snapshots';
import { noteSpace, spaceProblem, upkeepViewOf, type SpaceMemory } from './space';
import { tendStandingBy, type StandbyMemory } from './standby';
import { tendSuccession, type SuccessionMemory } from './succession';
import { ableSince, type Occasion, type Tended } from './turns';

export interface ChoreMemory {
  readonly ableSinceMs?: number;
  readonly space?: SpaceMemory;
  readonly clients?: ClientsMemory;
  readonly comparison?: ComparisonMemory;
  readonly copy?: CopyMemory;
  readonly handover?: HandoverMemory;
  /** Whether the agent was passing clients on to etcd. */
  readonly holdsDoor?: boolean;
  readonly standby?: StandbyMemory;
  readonly succession?: SuccessionMemory;
  readonly longStep?: LongStepEnd;
  readonly log?: LogMemory;
  readonly snapshots?: SnapshotMemory;
  readonly drills?: DrillMemory;
  readonly disk?: DiskMemory;
  readonly hung?: HungMemory;
}

type Reported =
  | 'snapshotError'
  | 'changeLogError'
  | 'changeLogLoss'
  | 'unshippedSeconds'
  | 'backupCopies'
  | 'upkeepProblem'
  | 'clientsMark'
  | 'work'
  | 'copy'
  | 'standby'
  | 'handOver'
  | 'lateWrite';

/** What the chores have to say in the member's status. */
export type ChoreNews = Pick<MemberStatus, Reported> & { readonly isDoorOpen?: boolean };

export interface Findings extends Tended<ChoreMemory> {
  readonly views: Pick<Observation, 'copy' | 'handover' | 'standby' | 'succession' | 'upkeep' | 'awaitsClients'>;
}

/** The chores whose findings `decide` acts on. */
export function tendBeforeStep(before: ChoreMemory, bare: Situation, jobs: JobNews, now: Now): Findings {
  // First, since it says whether clients may be let in, and whether a fence may be lifted.
  const succession = tendSuccession(before.succession ?? {}, { situation: bare, jobs, now });
  const situation = { ...bare, succession: succession.view };
  const ableSinceMs = ableSince(before.ableSinceMs, situation, now);
  const occasion = { situation, jobs, now, ableSinceMs };
  const space = noteSpace(before.space ?? {}, occasion);
  const comparison = tendComparison(before.comparison ?? {}, occasion);
  const copy = tendFollowing(before.copy, occasion);
  const handover = tendHandover(before.handover, occasion);
  const standby = tendStandingBy(before.standby ?? {}, occasion);
  const clients = tendClients(before.clients ?? {}, occasion);
  const isShut = awaitsClients(clients.memory, situation);
  const door = isShut ? undefined : handover.duties.door;
  return {
    memory: {
      ...before,
      ableSinceMs,
      space,
      clients: clients.memory,
      comparison: comparison.memory,
      copy: copy.memory,
      handover: handover.memory,
      holdsDoor: door !== undefined,
      standby: standby.memory,
      succession: succession.memory,
    },
    duties: {
      ...comparison.duties,
      ...copy.duties,
      ...handover.duties,
      ...standby.duties,
      ...succession.duties,
      ...clients.duties,
      keepLeases: handover.duties.keepLeases ?? standby.duties.keepLeases,
      prove: copy.duties.prove ?? handover.duties.prove,
      door,
    },
    views: {
      awaitsClients: isShut,
      copy: copy.memory && reportOfCopy(copy.memory, now),
      handover: handoverViewOf(handover.memory),
      standby: standby.view,
      succession: succession.view,
      upkeep: upkeepViewOf(space, comparison.memory.finding?.memberIds ?? [], occasion),
    },
  };
}

/** The chores that make way for the step. `situation` has the findings in it. */
export function tendAfterStep(
  { memory: before, duties: earlier }: Findings,
  step: Step,
  occasion: Occasion,
): Tended<ChoreMemory> & { action: Action; news: ChoreNews } {
  const { situation, jobs } = occasion;
  const longStep = tendLongStep(before.longStep, step, occasion);
  // A snapshot of an etcd that is about to stop would only fail.
  const isUp = situation.service.state === 'running' && step.kind !== 'stopEtcd';
  const isFree = isUp && !needsDatabase(step) && !needsDatabase(jobs.running.step?.terms.step);
  const log = tendChangeLog(before.log ?? {}, occasion, isFree && !jobs.running.snapshot);
  const snapshots = tendSnapshots(
    before.snapshots ?? {},
    occasion,
    isFree && !(jobs.running.bridge ?? log.duties.bridge),
  );
  const drills = tendDrills(before.drills ?? {}, occasion);
  const disk = tendLeadersDisk(before.disk ?? {}, occasion);
  const hung = tendHungMachines(before.hung ?? {}, occasion);
  // etcd refuses connections while it stops, which can take seconds. A client that got in would not try another member.
  const door = isUp ? earlier.door : undefined;
  // Its watch would hold the stop up, and it would ship writes without knowing their times, which the others do.
  const ship = leavesLogToOthers(step, situation) ? undefined : log.duties.ship;

  const { copy, record, spec } = situation;
  const catchingUp =
    copy && !copy.hasCaughtUp ? { phase: 'catching up', done: copy.revision, total: copy.sourceRevision } : undefined;
  return {
    memory: {
      ...before,
      longStep: longStep.memory,
      log: log.memory,
      snapshots: snapshots.memory,
      drills: drills.memory,
      disk: disk.memory,
      hung: hung.memory,
    },
    duties: {
      ...earlier,
      ...longStep.duties,
      ...log.duties,
      ...(isUp && snapshots.duties),
      ...tendBackupCopies(occasion),
      ...drills.duties,
      ...disk.duties,
      ...hung.duties,
      door,
      ship,
    },
    action: longStep.action,
    news: {
      ...log.news,
      snapshotError: snapshots.memory.failure?.reason,
      backupCopies: jobs.running.copyBackups?.progress,
      upkeepProblem:
        before.comparison?.finding?.description ??
        spaceProblem(before.space ?? {}, situation) ??
        clientsProblem(before.clients ?? {}, occasion.now.steadyMs),
      clientsMark: before.clients?.settled?.mark,
      work: catchingUp ?? jobs.running.step?.progress,
      copy,
      standby: situation.standby?.report,
      handOver: situation.handover?.handOver,
      lateWrite: describeStranding(record, spec),
      isDoorOpen: door && jobs.running.door?.progress?.isOpen,
    },
  };
}

function leavesLogToOthers(step: Step, { members = [], listed }: Situation): boolean {
  return step.kind === 'stopEtcd' && !step.isOneOfAll && members.some((other) => other !== listed && other.healthy);
}
