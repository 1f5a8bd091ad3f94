import type { Point } from '../../model/history/windows';
import type { Health } from '../../model/state/health';
import type { DeployStanding } from './deploy-progress';

/** The shape of `cdk-etcd status --json`. What is not known is null. */
export interface ClusterStatus {
  readonly stack: string;
  readonly stackStatus: string;
  readonly deploy: DeployStanding | null;
  readonly cluster: string;
  readonly endpoint: string;
  readonly health: Health;
  readonly clusterId: string | null;
  /** Rises with each restore. */
  readonly generation: number | null;
  readonly version: string | null;
  /** The upgrade or change of settings that is under way. */
  readonly change: string | null;
  /** How the cluster differs from its template, and the edit to make. */
  readonly drift: string | null;
  /** Why the last upgrade, change of settings or restore that was given up came to that. */
  readonly lastFailure: string | null;
  readonly leader: string | null;
  readonly revision: number | null;
  /** Of the largest member's file, which is what the quota counts. */
  readonly databaseBytes: number | null;
  readonly quotaBytes: number | null;
  readonly members: readonly MemberRow[];
  readonly lastSnapshot: SnapshotRow | null;
  /** The last revision that is in the bucket, if the change log has gone past the last snapshot. */
  readonly lastLogged: Point | null;
  readonly lastDrill: DrillRow | null;
  /** Set while it is a copy that awaits its cutover. */
  readonly following: FollowingRow | null;
  /** Set while it follows another cluster's backups. */
  readonly standby: StandbyRow | null;
  /** What its initial data could not carry over, or may lack. */
  readonly notes: readonly string[];
  readonly waitingFor: readonly string[];
  readonly next: readonly NextStep[];
}

export interface MemberRow {
  readonly name: string;
  readonly address: string;
  readonly zone: string;
  readonly instanceId: string | null;
  readonly state: string;
  readonly role: 'leader' | 'follower' | 'learner' | null;
  readonly version: string | null;
  readonly revision: number | null;
  readonly databaseBytes: number | null;
  readonly reportAgeSeconds: number | null;
}

export interface SnapshotRow {
  readonly location: string;
  readonly revision: number;
  readonly createdAt: string;
  readonly etcdVersion: string;
  readonly bytes: number;
  readonly encryptedTo: readonly string[];
}

export interface DrillRow {
  readonly location: string;
  readonly ageSeconds: number;
  readonly keys: number | null;
  readonly failure: string | null;
}

export interface FollowingRow {
  readonly source: string | null;
  readonly revision: number | null;
  readonly sourceRevision: number | null;
  readonly caughtUp: boolean;
}

export interface StandbyRow {
  readonly source: string | null;
  readonly revision: number | null;
  /** The last that the primary's change log leads to. */
  readonly loggedRevision: number | null;
  /** For how long the backups had had a write that it lacked, as of its last report. */
  readonly lagSeconds: number | null;
  readonly delaySeconds: number;
}

/** A command worth running, and when. */
export interface NextStep {
  readonly command: string;
  readonly why: string;
}
