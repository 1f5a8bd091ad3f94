import type { EtcdConfig, VolumeNote } from '../../machine/volume-note';
import type { SourceCluster } from '../../replication/source-cluster';
import type { EncryptionConfig } from '../../snapshots/config';
import type { Moment } from '../../history/moment';
import { showPlace, type StandbyConfig } from '../../standby/config';
import type { ExpectedPrimary } from '../../standby/base';
import type { Answer, HandedChanges, RequestOf } from '../../state/operator-request';
import type { ClusterRecord, OfferedAccess } from '../../state/record';
import type { Release, Spec, SpecMember } from '../../state/spec';

/** How an etcd without data finds its cluster. */
export interface Bootstrap {
  readonly state: 'new' | 'existing';
  readonly token: string;
  readonly peers: readonly { readonly name: string; readonly peerUrl: string }[];
}

export interface SnapshotInput {
  readonly location: string;
  readonly fileKey?: string;
  readonly keys?: readonly EncryptionConfig[];
  /** To go on from the snapshot: a moment for the member to find in the change log, or the revisions that lead to one. */
  readonly moment?: Moment;
  readonly changes?: HandedChanges;
}

export interface ClusterInput {
  readonly cluster: SourceCluster;
  readonly quotaBytes: number;
}

export interface StandbyInput {
  readonly standby: StandbyConfig;
  /** The cluster that took over from this one. Its earlier backups are of no use. */
  readonly expected?: ExpectedPrimary;
}

/** What a restore onto a running cluster does about users and roles. */
export interface AccessTerms {
  /** The cluster's, in place of the backup's. */
  readonly keeps: boolean;
  /** Whether this member's data directory has the cluster's. */
  readonly hasOwn: boolean;
  readonly backedUp?: OfferedAccess;
}

/** A data directory to prepare, beside the one in use. */
export interface Staging {
  /** Of the request that a failure answers. */
  readonly id: string;
  readonly token: string;
  readonly source: 'disk' | SnapshotInput | ClusterInput | StandbyInput;
  /** The etcd that will run on it, and the release whose offline tool makes it. */
  readonly version: string;
  readonly toolVersion: string;
  readonly revisionFloor: number;
  readonly access?: AccessTerms;
  /** The voters that the data starts with, if more than this member. */
  readonly founders?: readonly Pick<SpecMember, 'name' | 'address' | 'volumeId'>[];
  /** Another member is starting etcd on the same data. */
  readonly skipsTrial?: boolean;
  /** Nobody is waiting to hear of a failure, so none is final. */
  readonly keepsTrying?: boolean;
}

/** Work whose outcome is kept on the volume, as the answer with the step's id. */
export type Task =
  | { readonly kind: 'takeSnapshot'; readonly pin?: string; readonly extraKeys: readonly EncryptionConfig[] }
  | {
      readonly kind: 'prepareRoll';
      readonly running: string;
      readonly configs: readonly EtcdConfig[];
      readonly releases: readonly Release[];
      readonly needsAuthOff: boolean;
      readonly needsNoV2Keys: boolean;
    }
  | { readonly kind: 'rehearseUpgrade'; readonly running: string; readonly versions: readonly string[] }
  | Pick<RequestOf<'revert'>, 'kind' | 'part' | 'upload' | 'replyTo'>
  | { readonly kind: 'enableDowngrade'; readonly version: string }
  | { readonly kind: 'closeCluster'; readonly pin?: string }
  | { readonly kind: 'compareHashes' | 'cancelDowngrade' };

/** One thing for the agent to do. Every step can be repeated after a crash. */
export type Step =
  | { readonly kind: 'idle' }
  | { readonly kind: 'wait'; readonly reason: string }
  /** The member cannot go on without help. This fails a deploy. */
  | { readonly kind: 'blocked'; readonly reason: string }
  | { readonly kind: 'attachInterface'; readonly interfaceId: string }
  | { readonly kind: 'attachVolume' | 'formatVolume' | 'mountVolume' | 'growVolume'; readonly volumeId: string }
  | { readonly kind: 'remember' | 'issueCertificates'; readonly spec: Spec; readonly record: ClusterRecord }
  | { readonly kind: 'installEtcd'; readonly release: Release }
  | { readonly kind: 'startEtcd'; readonly config: EtcdConfig; readonly bootstrap?: Bootstrap }
  /** `isLostCopy` lets the data take the place of an earlier copy's. With `isOneOfAll` every member is stopping. */
  | {
      readonly kind: 'stopEtcd' | 'setDataAside';
      readonly reason: string;
      readonly isLostCopy?: boolean;
      readonly isOneOfAll?: boolean;
    }
  | { readonly kind: 'writeRecord'; readonly record: ClusterRecord; readonly reason: string }
  | { readonly kind: 'answer'; readonly answer: Answer }
  | { readonly kind: 'noteSuccessor'; readonly word: NonNullable<VolumeNote['superseded']> }
  | (Task & { readonly id: string })
  | ({ readonly kind: 'stage' } & Staging)
  | { readonly kind: 'keepAccess'; readonly access: OfferedAccess }
  | { readonly kind: 'adoptStaged'; readonly token: string }
  | { readonly kind: 'discardStaged' | 'defragment' }
  | { readonly kind: 'addLearner' | 'killEtcd' }
  | { readonly kind: 'disarmAlarms'; readonly only?: 'NOSPACE' }
  | { readonly kind: 'compact'; readonly revision: number }
  | { readonly kind: 'discardSetAside'; readonly directory: string }
  | { readonly kind: 'uninstallEtcd'; readonly version: string }
  | { readonly kind: 'promoteLearner' | 'updatePeerUrl'; readonly memberId: string }
  | { readonly kind: 'moveLeader'; readonly toMemberId: string }
  | { readonly kind: 'removeMember'; readonly memberId: string; readonly reason: string };

/** A step that can take minutes, and so runs as a job while the member goes on reporting and healing. */
export type LongStep = Extract<
  Step,
  { readonly id: string } | { readonly kind: 'discardStaged' | 'compact' | 'defragment' }
>;
export type ShortStep = Exclude<Step, LongStep>;

/** Discarding is one too, so that it waits for a staging that nobody wants any more. */
export function isLong(step: Step): step is LongStep {
  return 'id' in step || step.kind === 'discardStaged' || step.kind === 'compact' || step.kind === 'defragment';
}

/** Whether a step changes nothing. */
export function isPassive(step: Step): boolean {
  return step.kind === 'idle' || step.kind === 'wait' || step.kind === 'blocked';
}

export function describeStep(step: Step): string {
  switch (step.kind) {
    case 'idle':
      return 'serving';
    case 'wait':
      return `waiting for ${step.reason}`;
    case 'blocked':
      return step.reason;
    case 'attachInterface':
      return `attaching ${step.interfaceId}`;
    case 'attachVolume':
      return `attaching ${step.volumeId}`;
    case 'formatVolume':
      return `formatting ${step.volumeId}`;
    case 'mountVolume':
      return `mounting ${step.volumeId}`;
    case 'growVolume':
      return `growing the file system on ${step.volumeId}`;
    case 'remember':
      return 'copying the spec and record to the volume';
    case 'installEtcd':
      return `installing etcd ${step.release.version}`;
    case 'issueCertificates':
      return 'issuing certificates';
    case 'startEtcd':
      return step.bootstrap?.state === 'new' ? 'seeding the cluster' : `starting etcd ${step.config.version}`;
    case 'stopEtcd':
      return `stopping etcd: ${step.reason}`;
    case 'killEtcd':
      return 'killing etcd, which is frozen';
    case 'setDataAside':
      return `setting the data directory aside: ${step.reason}`;
    case 'writeRecord':
      return `recording ${step.reason}`;
    case 'answer':
      return `answering request ${step.answer.id}: ${step.answer.failure ?? 'done'}`;
    case 'noteSuccessor':
      return 'noting that a standby has taken over';
    case 'takeSnapshot':
      return 'taking a snapshot';
    case 'revert':
      return step.part === 'survey' ? 'reading keys for a revert' : 'reverting keys';
    case 'closeCluster':
      return 'stopping writes and taking a last snapshot';
    case 'prepareRoll':
      return `checking etcd ${step.configs.map(({ version }) => version).join(', ')} and its flags`;
    case 'rehearseUpgrade':
      return `rehearsing the way to etcd ${step.versions.at(-1)} on a copy`;
    case 'compareHashes':
      return "comparing the members' data";
    case 'enableDowngrade':
      return `having etcd prepare for ${step.version}`;
    case 'cancelDowngrade':
      return "cancelling etcd's downgrade";
    case 'updatePeerUrl':
      return 'correcting its peer URL';
    case 'stage':
      if (step.source === 'disk') return 'staging its own data';
      if ('standby' in step.source) return `staging ${showPlace(step.source.standby)}`;
      return `staging ${'cluster' in step.source ? "the source's data" : step.source.location}`;
    case 'keepAccess':
      return "giving the staged data the cluster's last users and roles";
    case 'adoptStaged':
      return 'putting the staged data in place';
    case 'discardStaged':
      return 'discarding staged data';
    case 'disarmAlarms':
      return step.only ? `clearing ${step.only}` : 'clearing the alarms that came with the data';
    case 'compact':
      return `compacting the full database up to revision ${step.revision}`;
    case 'defragment':
      return 'defragmenting';
    case 'discardSetAside':
      return `deleting the set-aside directory ${step.directory}`;
    case 'uninstallEtcd':
      return `deleting etcd ${step.version}`;
    case 'addLearner':
      return 'joining as a learner';
    case 'promoteLearner':
      return 'catching up to become a voter';
    case 'moveLeader':
      return `making member ${step.toMemberId} the leader`;
    case 'removeMember':
      return `removing member ${step.memberId}: ${step.reason}`;
  }
}
