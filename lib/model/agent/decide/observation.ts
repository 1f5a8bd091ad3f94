import type { Known } from '../../known';
import type { BootConfig } from '../../machine/boot-config';
import type { VolumeNote } from '../../machine/volume-note';
import type { CopyReport, Proof } from '../../replication/copy';
import type { Ruling } from '../../standby/handover';
import type { StandbyReport } from '../../standby/report';
import type { OperatorRequest } from '../../state/operator-request';
import type { ClusterRecord, OfferedAccess, Staged } from '../../state/record';
import type { Spec } from '../../state/spec';
import type { MemberStatus } from '../../state/status';
import type { Architecture } from '../../upgrades/releases';
import type { DatabaseSize } from '../../upkeep/space';

export type VolumeState =
  | { readonly state: 'detached' | 'blank' | 'formatted' }
  /** `canGrow` is set while the file system is smaller than its device. */
  | { readonly state: 'mounted'; readonly canGrow?: boolean }
  | { readonly state: 'unrecognised'; readonly detail: string };

export interface Disk {
  readonly note: VolumeNote;
  readonly hasData: boolean;
  /** Whether staging has left anything on the volume, whole or not. */
  readonly hasStaging: boolean;
  readonly staged?: Staged;
  /** The earlier data directories, oldest first. */
  readonly setAside: readonly string[];
  readonly freeBytes: number;
  readonly installedVersions: readonly string[];
  readonly certificates: 'good' | 'due' | 'unusable';
}

export type Service =
  | { readonly state: 'stopped' }
  /** `misaddressed`: its command line has other addresses than the agent would give it. */
  | { readonly state: 'running'; readonly misaddressed?: boolean }
  | { readonly state: 'crashing'; readonly reason: string; readonly forSeconds: number };

/** What one etcd says of itself. Ids are hexadecimal, as etcdctl prints them. */
export interface EtcdStatus extends DatabaseSize {
  readonly version: string;
  readonly clusterId: string;
  readonly memberId: string;
  readonly isLeader: boolean;
  readonly isLearner: boolean;
  readonly revision: number;
  /** The kinds that are raised in the cluster: NOSPACE, CORRUPT. */
  readonly alarms: readonly string[];
  /** Whom CORRUPT is raised for: a member, or a fence. */
  readonly corruptIds?: readonly string[];
}

export interface EtcdMember {
  readonly id: string;
  /** Empty until the member has started once. */
  readonly name: string;
  readonly address: string;
  readonly peerUrl: string;
  readonly isLearner: boolean;
  readonly isLeader: boolean;
  /** A quorum read through it works, which also shows that it has caught up. */
  readonly healthy: boolean;
  /** Set if it answers. */
  readonly size?: DatabaseSize;
}

/** What this agent has seen of the database over time. A new agent starts with none of it. */
export interface UpkeepView {
  /** For how long a defragmentation would have paid, or the database has been full. */
  readonly fragmentedForSeconds: number;
  readonly lastDefragment?: { readonly secondsAgo: number; readonly tookSeconds: number; readonly failure?: string };
  /** While the database is full: a revision that watchers have had time to read, and that is not yet compacted. */
  readonly compactableRevision?: number;
  /** The database has been full for a while, and has changed since this member last defragmented. */
  readonly mayHaveUncountedRoom?: boolean;
  /** Its job runs, though etcd may have yet to pause. */
  readonly isDefragmenting?: boolean;
  /** The members whose data the last comparison found to differ from a majority's. */
  readonly divergedIds: readonly string[];
}

/** What this agent has done and seen about a cutover, other than proving it. */
export interface HandoverView {
  /** Of the fence that it last lifted. */
  readonly liftedId?: string;
  /** The first write that the source took after that cutover. */
  readonly stranded?: { readonly cutoverId: string; readonly revision: number };
  readonly undo?: Proof;
  readonly handOver?: Proof;
}

/** What this agent has learnt of the other side of a standby and its primary. */
export interface SuccessionView {
  /** It has yet to look whether a standby has taken over, or to give the primary that it replaces time to close. */
  readonly holdsOpening?: boolean;
  readonly word?: VolumeNote['superseded'];
  /** Of the switchover that the record has. */
  readonly ruling?: Ruling;
  /** The word that the record says to leave for the old primary has been left. */
  readonly isAnnounced?: boolean;
}

export interface StandbyView {
  readonly report?: StandbyReport;
  /** Its job has yet to end. */
  readonly isFollowing: boolean;
  /** The serial numbers that the primary has revoked, if this member is applying the log. */
  readonly revoked?: readonly string[];
  readonly secondsWithoutQuorum: number;
}

/** Everything that `decide` may know. */
export interface Observation {
  readonly self: BootConfig;
  readonly architecture: Architecture;
  readonly addressReady: boolean;
  readonly volume: VolumeState;
  /** Present once the volume is mounted. */
  readonly disk?: Disk;
  readonly service: Service;
  readonly spec: Known<Spec>;
  readonly record: Known<ClusterRecord>;
  /** Absent once it has expired. */
  readonly request: Known<OperatorRequest>;
  /** This attempt's gate is in progress, so CloudFormation has finished replacing machines. */
  readonly gateOpen: boolean;
  /** No group is replacing a machine, or about to: the gate is open, the stack is idle, or a rollback is waiting. */
  readonly machinesSettled: boolean;
  /** Asked for afresh, and only while a request is about to fence the cluster. */
  readonly stackStatus?: string;
  /** What this member's stopped etcd holds. Read only while it has yet to be fenced for a restore that keeps it. */
  readonly access?: OfferedAccess;
  /** Whether etcd's auth is on, or may be. Read only while the cluster is closing or handing over. */
  readonly hasAuth?: boolean;
  /** As a healthy member reports it. Asked for only during a roll. */
  readonly clusterVersion?: string;
  /** For how long every member has been healthy, with nobody holding the claim. */
  readonly steadySeconds: number;
  /** For how long this agent has seen the record's restore. */
  readonly secondsFenced?: number;
  /** For how long the others have not been seen to have a quorum without this member. */
  readonly secondsIndispensable?: number;
  readonly local?: EtcdStatus;
  /** The local etcd takes connections, and has for seconds answered nothing on them. */
  readonly isFrozen?: boolean;
  /** By their reports. Looked up only while a restart of this member might leave clients no port. */
  readonly othersTakeClients?: boolean;
  /** The member list of the recorded cluster, from a member that had quorum. */
  readonly members?: readonly EtcdMember[];
  /** Addresses of other members at which any etcd answers, of whatever cluster. */
  readonly answeringPeers: readonly string[];
  /** Those among them that have a quorum, and are not of the recorded cluster. */
  readonly rivals: readonly string[];
  /** Whether the local etcd has an alarm raised. Only the seed of a restored generation asks. */
  readonly hasAlarms?: boolean;
  /** Members that are in no state to join. Looked up only while a restored generation forms. */
  readonly absentMembers: readonly string[];
  /** What each other member has lately reported, if anything. Looked up only when `needsReports` says. */
  readonly others?: readonly (MemberStatus | undefined)[];
  /** Volumes of the members that CloudFormation is waiting to delete. */
  readonly departures: readonly string[];
  /** From the member that follows a source. */
  readonly copy?: CopyReport;
  readonly handover?: HandoverView;
  readonly standby?: StandbyView;
  readonly succession?: SuccessionView;
  readonly upkeep?: UpkeepView;
  /** This member has yet to see the template's clients in force in this generation. */
  readonly awaitsClients?: boolean;
  /** A random value, in case this member seeds a generation. */
  readonly freshToken: string;
}
