import * as z from 'zod';
import { Succession, Switchover, Tenure } from '../standby/handover';
import { HOP_KINDS } from '../upgrades/upgrade-path';
import { Settings, type DesiredCluster } from './spec';

/** The users and roles that a restored cluster is to have, encrypted for the member that seeds it. */
export const OfferedAccess = z.looseObject({
  /** The highest is the cluster's last. One that cannot be compared with its members' has 0. */
  version: z.number(),
  /** Absent if the data that is restored has this very access. */
  sealed: z.string().optional(),
});
export type OfferedAccess = z.infer<typeof OfferedAccess>;

/** A data directory that is ready to seed the generation with this token. */
export const Staged = z.looseObject({
  token: z.string(),
  /** A snapshot's location, a cluster's endpoints, or the name of the member whose disk it was. */
  source: z.string(),
  sha256: z.string(),
  /** The last revision that its data holds. */
  revision: z.number(),
  /** By when that was committed, if it came from the change log. */
  time: z.string().optional(),
  /** Where the new generation starts. Except in a copy, that is above any revision that a client may have seen. */
  firstRevision: z.number(),
  /** Set if it is to follow the cluster that it came from. */
  sourceClusterId: z.string().optional(),
  /** For a standby: whose backups they are, and the version of the access that it starts with. */
  primary: Tenure.optional(),
  accessVersion: z.number().optional(),
  /** What could not be carried over, or may be missing. */
  notes: z.array(z.string()).optional(),
  /** The volumes of the members that it names as voters, if more than its own. Each of them stages the same. */
  founders: z.array(z.string()).optional(),
  /** For a restore onto a running cluster. */
  access: z
    .looseObject({
      /** How the backup's differs from the cluster's. */
      differences: z.array(z.string()),
      /** Set if it keeps the cluster's: its member's transfer key, and the version that it has, if any could be read. */
      keptFor: z.string().optional(),
      version: z.number().optional(),
    })
    .optional(),
});
export type Staged = z.infer<typeof Staged>;

/** One life of the cluster, from its seeding on. */
export const Generation = z.looseObject({
  number: z.number(),
  token: z.string(),
  phase: z.enum(['forming', 'live']),
  /** The only volume that may start this generation. */
  seedVolumeId: z.string(),
  /** Set once the seed is up. From then on nothing may start this generation anew. */
  clusterId: z.string().optional(),
  /** Set if it starts from data and not empty. A copy of a cluster and a standby stay forming until they take over. */
  startsFrom: z.enum(['initialData', 'restore', 'cluster', 'standby']).optional(),
  /** That data, once it is staged. */
  origin: Staged.optional(),
  /** Until it is live: the users and roles that the seed's data has, and the transfer keys of the founders that can read them. */
  access: OfferedAccess.optional(),
  accessReaders: z.array(z.string()).optional(),
  /** How many copies just before this one were lost before they caught up. */
  lostCopies: z.number().optional(),
  /** The volumes whose members may be writing to a standby. The last applies the log, and each other leaves once it has stopped. */
  followers: z.array(z.string()).optional(),
  cutover: z
    .looseObject({
      /** Of the request that opened the copy. */
      id: z.string(),
      /** The last that it shares with its source. */
      revision: z.number(),
      /** The source was left under that request's fence. */
      isFenced: z.boolean().optional(),
      /** The first revision that the source took afterwards, if it did. */
      strandedFrom: z.number().optional(),
    })
    .optional(),
});
export type Generation = z.infer<typeof Generation>;

/** A member whose volume has been put to use, and so is never formatted again unasked. */
export const EnrolledMember = z.looseObject({
  name: z.string(),
  address: z.string(),
  volumeId: z.string(),
  /** Whether it has been a voter, of any generation. */
  joined: z.boolean(),
  /** Set from a restore until it is a voter again. */
  rejoining: z.boolean().optional(),
});
export type EnrolledMember = z.infer<typeof EnrolledMember>;

/** A restore or a recovery that is fencing the current generation. While there is one, no member runs etcd. */
export const Restore = z.looseObject({
  /** Of the request, and the token of the generation to come. */
  id: z.string(),
  /** Whose data may seed it: the member that staged the snapshot, or each surviving disk. */
  candidates: z.array(z.string()),
  fromDisks: z.boolean(),
  version: z.string(),
  revisionFloor: z.number(),
  assumedDown: z.array(z.string()),
  /** The members that will never run the old generation again, and what each candidate has to offer. */
  fenced: z.array(
    z.looseObject({ volumeId: z.string(), revision: z.number().optional(), failure: z.string().optional() }),
  ),
  /** Set if the cluster keeps its access: the candidate's transfer key, and the latest that a fenced member had. */
  keepsAccessFor: z.string().optional(),
  access: OfferedAccess.optional(),
  /** The transfer keys of the other founders, which need that access too. */
  sharesAccessWith: z.array(z.string()).optional(),
  /** It makes the cluster the primary, in place of one that is gone. */
  promotes: z.boolean().optional(),
});
export type Restore = z.infer<typeof Restore>;

/** A fence that may be up. It is recorded before it is raised, so that any member can lift it. */
export const RecordedFence = z.looseObject({
  /** Of the request that it is for. */
  id: z.string(),
  on: z.enum(['source', 'copy', 'primary']),
  /** For a primary. Only the switchover's ruling can give its fence up. */
  switchover: Switchover.optional(),
  successor: Tenure.optional(),
  /** It is to be lifted, and nothing may rest on it any more. */
  isGivenUp: z.boolean().optional(),
});
export type RecordedFence = z.infer<typeof RecordedFence>;

/** Another cluster has taken over. This one stays fenced and closed until it is that one's standby, or is promoted. */
export const SteppedDown = Succession.extend({
  /** Set if it handed over, and so has no write that its successor lacks. */
  isPlanned: z.boolean().optional(),
  /** How often its last snapshot has failed, and where that is once it has not. */
  failures: z.number().optional(),
  lastSnapshot: z.string().optional(),
});
export type SteppedDown = z.infer<typeof SteppedDown>;

export const RunningConfig = z.looseObject({
  version: z.string(),
  settings: Settings,
  /** Has etcd take a raft snapshot every other entry, so that the next minor meets none that an earlier one logged. */
  forcesRaftSnapshot: z.boolean().optional(),
});
export type RunningConfig = z.infer<typeof RunningConfig>;

/** Members restarting one by one, on another version or with other settings. The lists hold volume ids. */
export const Roll = z.looseObject({
  /** The attempt of the spec that asked for it. */
  attempt: z.string(),
  to: RunningConfig,
  kind: z.enum([...HOP_KINDS, 'settings', 'rollback']),
  needs: z.array(z.string()),
  prepared: z.array(z.string()),
  /** A copy of the data has been through every release of the path. */
  isRehearsed: z.boolean().optional(),
  /** The pinned snapshot from before the first restart. */
  snapshot: z.string().optional(),
  /** These run `to`, and the rest what the record itself names. */
  moved: z.array(z.string()),
  /** Set from the last member's turn until one goes back knowing that etcd has not raised the cluster's version. */
  mayHaveRisen: z.boolean().optional(),
  /** Why it is being undone. */
  undo: z.string().optional(),
});
export type Roll = z.infer<typeof Roll>;

/** What is true of the cluster. Agents change it by compare-and-swap. */
export const ClusterRecord = RunningConfig.extend({
  format: z.number(),
  /** Rises with every write, so no two versions have the same bytes or ETag. */
  revision: z.number(),
  members: z.array(EnrolledMember),
  generation: Generation.optional(),
  /** Of earlier generations. Data that carries one is this cluster's own past, and is set aside. */
  retiredTokens: z.array(z.string()).optional(),
  /** The right to disturb the cluster. It belongs to a volume and never expires. */
  claim: z.looseObject({ member: z.string(), volumeId: z.string(), purpose: z.string() }).optional(),
  restore: Restore.optional(),
  roll: Roll.optional(),
  fence: RecordedFence.optional(),
  /** The pinned snapshot that was taken as the cluster left each version. */
  lastSnapshots: z.array(z.looseObject({ version: z.string(), location: z.string() })).optional(),
  /** The last request, or deploy, whose work was given up, so that nobody begins it again. */
  abandoned: z
    .looseObject({ id: z.string(), reason: z.string(), fenced: RecordedFence.shape.on.optional() })
    .optional(),
  /** Of its last spell as the primary. Absent until it has been promoted, or has stepped down. */
  tenure: z.number().optional(),
  /** A switchover in which this standby may have taken over. */
  promotion: Switchover.optional(),
  steppedDown: SteppedDown.optional(),
  /** The primary that it was promoted without, until word of that has been left where that will find it. */
  succeeded: Succession.extend({ primary: Tenure }).optional(),
  /** The serial numbers of certificates that a primary which it has followed had revoked. */
  revoked: z.array(z.string()).optional(),
});
export type ClusterRecord = z.infer<typeof ClusterRecord>;

export function firstRecord(request: DesiredCluster): ClusterRecord {
  return { format: 1, revision: 1, version: request.version, settings: request.settings, members: [] };
}

type Seeding = Pick<
  Generation,
  'token' | 'seedVolumeId' | 'startsFrom' | 'origin' | 'access' | 'accessReaders' | 'lostCopies'
>;

/** The change that ends the current generation. Every member then sets its data aside and joins the next. */
export function succeededBy(record: ClusterRecord, seeding: Seeding): Partial<ClusterRecord> {
  const { generation, retiredTokens = [], members } = record;
  return {
    generation: { ...seeding, number: (generation?.number ?? 0) + 1, phase: 'forming' },
    retiredTokens: [...retiredTokens, ...(generation ? [generation.token] : [])],
    members: members.map((member) => ({ ...member, rejoining: true })),
    claim: undefined,
    roll: undefined,
    forcesRaftSnapshot: undefined,
    restore: undefined,
  };
}

/** Whether it has been a voter of the current generation. */
export function isVoter(member: EnrolledMember): boolean {
  return member.joined && !member.rejoining;
}

/** The one among these members that seeds the current generation. */
export function seedAmong<T extends { readonly volumeId: string }>(
  members: readonly T[],
  record: ClusterRecord,
): T | undefined {
  return members.find(({ volumeId }) => volumeId === record.generation?.seedVolumeId);
}

export function hasVoterOn({ members }: ClusterRecord, volumeId: string): boolean {
  return members.some((member) => member.volumeId === volumeId && isVoter(member));
}

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** The voters that could still commit a write between them, were these volumes out of the way. Empty if none could. */
export function quorumWithout(record: ClusterRecord, volumeIds: readonly string[]): EnrolledMember[] {
  const voters = record.members.filter(isVoter);
  const rest = voters.filter(({ volumeId }) => !volumeIds.includes(volumeId));
  return rest.length >= quorumOf(voters.length) ? rest : [];
}

/** From the first fence until the new generation is complete. */
export function isRestoring({ restore, generation }: ClusterRecord): boolean {
  return restore !== undefined || (generation?.startsFrom === 'restore' && generation.phase === 'forming');
}
