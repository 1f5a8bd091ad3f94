import type { AuthOccasion } from '../clients/auth-plan';
import type { DeclaredClients } from '../clients/config';
import type { Failure } from '../errors';
import type { Weight } from '../history/log-volume';
import type { Hole } from '../history/segments';
import type { CopyReport } from '../replication/copy';
import type { SourceCluster } from '../replication/source-cluster';
import type { BackupPlace, StandbyConfig } from '../standby/config';
import type { Ruling, Succession, Survey, Switchover } from '../standby/handover';
import type { StandbyReport } from '../standby/report';
import type { Answer, RequestOf } from '../state/operator-request';
import type { ClusterRecord, RecordedFence } from '../state/record';
import type { SpecMember } from '../state/spec';
import type { CopyLag, Work } from '../state/status';
import type { Divergence } from '../upkeep/divergence';
import type { Holder } from '../upkeep/hung-machines';
import type { Flushes } from '../upkeep/slow-disk';
import type { Situation } from './decide/situation';
import type { LongStep } from './decide/step';
import type { DutiesOf, JobRule, JobType, NewsOf } from './supervision';

/** Every job gets the situation in which it was begun. */
type Job<Terms = unknown, Progress = never, Result = void> = JobType<
  Terms & { readonly situation: Situation },
  Progress,
  Result
>;

/** When a snapshot began. */
export interface SnapshotTime {
  readonly generation: number;
  readonly revision: number;
  readonly atMs: number;
}

/** The newest at the location. */
export interface FoundSnapshot {
  readonly generation: number;
  readonly revision: number;
  /** By its maker's clock, and by S3's. */
  readonly createdAtMs: number;
  readonly storedAtMs: number;
}

export interface Backlog {
  /** Of the oldest write, and the oldest roster, that the log is not known to have. */
  readonly writeSinceMs?: number;
  readonly rosterSinceMs?: number;
  /** The last revision that it is known to have. */
  readonly shipped: number;
  readonly volume?: readonly Weight[];
  readonly error?: string;
}

export interface ShipTerms {
  readonly maxDelayMs: number;
  /** Set for a stand-in, which ships only if the log lacks something from before then. */
  readonly overdueFromMs?: number;
}

export interface Shipping {
  /** The log's last revision, once that has been found and any roster that waited has gone. */
  readonly resumedAt?: number;
  /** Whoever left them. */
  readonly gaps: readonly Hole[];
}

export interface ClientsTerms {
  readonly clients: DeclaredClients;
  readonly occasion: AuthOccasion;
  readonly mayChange: boolean;
}

export interface Following {
  readonly hasReachedSource: boolean;
  /** Set once revisions are being applied. */
  readonly live?: Required<Pick<CopyReport, 'revision' | 'sourceRevision' | 'isCaughtUp'>>;
}

/** Why following ended. */
export interface FollowingFailure extends Failure {
  readonly cause?: 'compacted' | 'differs';
}

export interface ProofTerms {
  readonly request: RequestOf<'cutover' | 'undoCutover' | 'handOver'>;
  readonly fence: RecordedFence;
  /** The job waits for this before it raises the fence. */
  readonly isRecorded: boolean;
}

export interface Proving {
  readonly phase: string;
  readonly fence?: 'wanted' | 'raised';
  readonly survey?: Survey;
}

export type ProofResult =
  | { readonly revision: number }
  /** With `isLost` the copy differs from its source. With `hasStopped` it had stopped following. */
  | { readonly failure: string; readonly isLost?: boolean; readonly hasStopped?: boolean };

export interface StandbyTerms {
  readonly standby: StandbyConfig;
  /** Set while a request has it apply all that there is, at once. */
  readonly hurry?: Pick<RequestOf<'catchUp' | 'takeOver'>, 'id' | 'kind'> & {
    /** The revision at which the two sides are compared, which must stay readable. */
    readonly keepsFrom?: number;
  };
}

export interface StandingBy extends Pick<StandbyReport, 'applied' | 'logged' | 'caughtUpFor' | 'hasAuth'> {
  /** It has every write that the backups had from before then. */
  readonly levelAtMs: number;
  readonly revoked: readonly string[];
  /** It goes on, and an operator must step in all the same. */
  readonly problem?: string;
}

export interface TakeOverTerms {
  readonly request: RequestOf<'takeOver'>;
  /** The job waits for the record to have it before it may take over. */
  readonly switchover?: Switchover;
}

/** All that runs beside the loop. At most one of each kind runs at a time. */
export interface JobTypes {
  step: Job<{ readonly step: LongStep }, Work, { readonly answer?: Answer; readonly saved?: SnapshotTime }>;
  findSnapshot: Job<unknown, never, FoundSnapshot | undefined>;
  snapshot: Job<unknown, never, SnapshotTime>;
  look: Job<unknown, Backlog>;
  ship: Job<ShipTerms, Shipping>;
  bridge: Job<{ readonly gaps: readonly Hole[] }, never, SnapshotTime | undefined>;
  audit: Job<unknown, never, { readonly holes: readonly Hole[]; readonly snapshotRevision: number } | undefined>;
  /** The first in rank also looks for what others have left uncopied. */
  copyBackups: Job<{ readonly isFirst: boolean }, CopyLag[]>;
  findDrill: Job<unknown, never, { readonly atMs: number; readonly hasFailed: boolean } | undefined>;
  drill: Job;
  compare: Job<unknown, never, Divergence | undefined>;
  timeDisks: Job<{ readonly earlier?: Flushes }, never, Flushes | undefined>;
  findSilent: Job<{ readonly members: readonly SpecMember[] }, never, readonly Holder[]>;
  terminate: Job<{ readonly holder: Holder }>;
  /** Its result is whether they are in force. */
  clients: Job<ClientsTerms, never, boolean>;
  follow: Job<{ readonly source: SourceCluster }, Following, FollowingFailure | undefined>;
  keepLeases: Job;
  prove: Job<ProofTerms, Proving, ProofResult>;
  lift: Job<{ readonly fence: RecordedFence; readonly isOwn: boolean }>;
  mirrorLeases: Job;
  watchSource: Job<{ readonly cutoverId: string; readonly after: number }, never, number | undefined>;
  /** Its result is why only a snapshot leads on. */
  standBy: Job<StandbyTerms, StandingBy | undefined, string | undefined>;
  takeOver: Job<TakeOverTerms, Proving>;
  /** With `withdrawal` it rules that the primary stays, unless there is a ruling. */
  settle: Job<{ readonly switchover: Switchover; readonly withdrawal?: string }, never, Ruling>;
  watchSuccession: Job<
    { readonly tenure: number; readonly expectsStandby: boolean },
    /** At every place. A look counts even if it failed, and a read does not. */
    { readonly hasLooked: boolean; readonly hasRead: boolean },
    Succession
  >;
  announce: Job<
    { readonly place: BackupPlace; readonly word: NonNullable<ClusterRecord['succeeded']> },
    { readonly hasFailed: boolean }
  >;
  standDown: Job;
  door: Job<unknown, { readonly isOpen: boolean }>;
}

export type Duties = DutiesOf<JobTypes>;
export type JobNews = NewsOf<JobTypes>;

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
/** For work that has no end of its own. Each of its calls has a deadline, and so has its stopping. */
const WHILE_WANTED = Infinity;

export const JOB_RULES: Record<keyof JobTypes, JobRule> = {
  step: { deadlineMs: 24 * HOUR_MS, isAwaited: true },
  findSnapshot: { what: 'list the snapshots', level: 'error', deadlineMs: 10 * MINUTE_MS, isAwaited: true },
  snapshot: { what: 'take a snapshot', level: 'error', deadlineMs: HOUR_MS, isAwaited: true },
  look: { what: 'look at etcd', deadlineMs: WHILE_WANTED },
  ship: { what: 'ship the change log', level: 'error', deadlineMs: WHILE_WANTED },
  bridge: {
    what: 'take a snapshot after a gap in the change log',
    level: 'error',
    deadlineMs: HOUR_MS,
    isAwaited: true,
  },
  audit: { what: 'check the log', deadlineMs: 30 * MINUTE_MS },
  copyBackups: { what: 'copy backups', level: 'error', deadlineMs: WHILE_WANTED },
  findDrill: { what: 'read the last drill', deadlineMs: 10 * MINUTE_MS, isAwaited: true },
  drill: { what: 'hold a drill', deadlineMs: 6 * HOUR_MS },
  compare: { what: "compare the members' data", deadlineMs: HOUR_MS },
  timeDisks: { what: "time the members' disks", deadlineMs: 2 * MINUTE_MS },
  findSilent: { what: 'look for a hung machine', deadlineMs: 5 * MINUTE_MS, isAwaited: true },
  terminate: { what: 'terminate a hung machine', level: 'error', deadlineMs: 5 * MINUTE_MS },
  clients: { what: 'set up the clients', deadlineMs: 5 * MINUTE_MS, isAwaited: true },
  follow: { deadlineMs: WHILE_WANTED },
  keepLeases: { what: 'renew leases', deadlineMs: WHILE_WANTED, retriesWithinMs: 500 },
  prove: { deadlineMs: 24 * HOUR_MS, isAwaited: true },
  lift: { what: 'lift the fence', deadlineMs: 10 * MINUTE_MS, retriesWithinMs: 2_000, isAwaited: true },
  // In the end the source is stopped, and each try reads its secret.
  mirrorLeases: { what: "follow the source's leases", deadlineMs: WHILE_WANTED, retriesWithinMs: 30_000 },
  watchSource: {
    what: 'watch the source for writes',
    deadlineMs: WHILE_WANTED,
    retriesWithinMs: 30_000,
    isAwaited: true,
  },
  standBy: { what: 'follow the primary', level: 'error', deadlineMs: WHILE_WANTED, isAwaited: true },
  takeOver: { deadlineMs: 24 * HOUR_MS, isAwaited: true },
  settle: { what: 'learn how the switchover ends', deadlineMs: WHILE_WANTED, retriesWithinMs: 1_000, isAwaited: true },
  watchSuccession: { deadlineMs: WHILE_WANTED, isAwaited: true },
  announce: { what: 'tell the old primary', deadlineMs: WHILE_WANTED, retriesWithinMs: 2_000, isAwaited: true },
  standDown: { what: 'fence the cluster', deadlineMs: WHILE_WANTED, retriesWithinMs: 2_000 },
  door: { what: 'open the client port', deadlineMs: WHILE_WANTED },
};
