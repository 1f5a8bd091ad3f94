import type { ClusterRecord } from './record';
import type { Release, Spec } from './spec';
import type { EtcdConfig } from './volume-note';

/** How an etcd without data finds its cluster. */
export interface Bootstrap {
  readonly state: 'new' | 'existing';
  readonly token: string;
  readonly peers: readonly { readonly name: string; readonly peerUrl: string }[];
}

/** One thing for the agent to do. Every step can be repeated after a crash. */
export type Step =
  | { readonly kind: 'idle' }
  | { readonly kind: 'wait'; readonly reason: string }
  /** The member cannot go on without help. This fails a deploy. */
  | { readonly kind: 'blocked'; readonly reason: string }
  | { readonly kind: 'attachInterface'; readonly interfaceId: string }
  | { readonly kind: 'attachVolume' | 'formatVolume' | 'mountVolume'; readonly volumeId: string }
  | { readonly kind: 'remember'; readonly spec: Spec; readonly record: ClusterRecord }
  | { readonly kind: 'installEtcd'; readonly release: Release }
  | { readonly kind: 'issueCertificates'; readonly spec: Spec }
  | { readonly kind: 'startEtcd'; readonly config: EtcdConfig; readonly bootstrap?: Bootstrap }
  | { readonly kind: 'stopEtcd' | 'setDataAside'; readonly reason: string }
  | { readonly kind: 'writeRecord'; readonly record: ClusterRecord; readonly reason: string }
  | { readonly kind: 'addLearner' }
  | { readonly kind: 'promoteLearner'; readonly memberId: string }
  | { readonly kind: 'moveLeader'; readonly toMemberId: string }
  | { readonly kind: 'removeMember'; readonly memberId: string; readonly reason: string };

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
    case 'setDataAside':
      return `setting the data directory aside: ${step.reason}`;
    case 'writeRecord':
      return `recording ${step.reason}`;
    case 'addLearner':
      return 'joining as a learner';
    case 'promoteLearner':
      return 'catching up to become a voter';
    case 'moveLeader':
      return `handing leadership to ${step.toMemberId}`;
    case 'removeMember':
      return `removing member ${step.memberId}: ${step.reason}`;
  }
}
