import * as z from 'zod';
import { EncryptionConfig } from '../snapshots/config';
import { BackupPlace } from '../standby/config';
import { Survey, Tenure } from '../standby/handover';
import { OfferedAccess } from './record';

export const REQUEST_FORMAT = 1;

const Envelope = z.looseObject({
  format: z.number(),
  id: z.string(),
  /** The number of the generation that the operator saw. In any other the request means nothing. */
  generation: z.number(),
  /** Counted from its last write, by S3's clock. */
  lifeSeconds: z.number(),
});

const Rebuild = Envelope.extend({
  /** The highest revision that a client may have seen. */
  revisionFloor: z.number(),
  /** Volumes of members that cannot be fenced, and that the operator vouches are down. */
  assumedDown: z.array(z.string()),
  /** Of the spec that the operator saw. */
  attempt: z.string().optional(),
});

/** A file of the change log's revisions, encrypted for the named member. */
const HandedChanges = z.looseObject({ location: z.string(), clusterId: z.string() });
export type HandedChanges = z.infer<typeof HandedChanges>;

/** One snapshot, its file key as only the named member can read it, and what to replay on it. A plain file has no key. */
const SealedSnapshot = { location: z.string(), fileKey: z.string().optional(), changes: HandedChanges.optional() };

/** What an operator asks of the agents. There is one at a time, and it is acted on once. */
export const OperatorRequest = z.discriminatedUnion('kind', [
  Envelope.extend({
    kind: z.literal('snapshot'),
    volumeId: z.string(),
    pin: z.string().optional(),
    extraKeys: z.array(EncryptionConfig),
  }),
  Rebuild.extend({
    kind: z.literal('restore'),
    volumeId: z.string(),
    ...SealedSnapshot,
    /** The volumes of all the members that stage it, and can read what is sealed. They then start together. */
    founders: z.array(z.string()).optional(),
    /** The etcd that the restored cluster runs. */
    version: z.string(),
    /** The backup's users and roles come back too. Otherwise the cluster keeps its own. */
    restoresAccess: z.boolean().optional(),
    /** The last access that was backed up, in case no disk has a later one. */
    backedUpAccess: OfferedAccess.optional(),
    /** Until it is, the snapshot is only checked and staged. */
    confirmed: z.boolean(),
  }),
  Rebuild.extend({
    kind: z.literal('recover'),
    disks: z.array(z.string()),
    /** The operator vouches that the primary is gone, and this cluster is to take its place. */
    promotes: z.boolean().optional(),
  }),
  Envelope.extend({ kind: z.literal('unlock'), volumeId: z.string(), ...SealedSnapshot }),
  Envelope.extend({ kind: z.literal('replace'), volumeId: z.string() }),
  Envelope.extend({
    kind: z.literal('cutover'),
    quietSeconds: z.number().optional(),
    timeoutSeconds: z.number(),
    sourceIsGone: z.boolean().optional(),
    /** The operator's word, in place of a fence. */
    writersAreStopped: z.boolean().optional(),
    /** The source may be fenced even if that lets its clients change users and roles. */
    clientsAreTrusted: z.boolean().optional(),
    /** While it is false nothing is fenced, so that a command that has died sets nothing off. */
    confirmed: z.boolean().optional(),
  }),
  Envelope.extend({
    kind: z.literal('revert'),
    volumeId: z.string(),
    part: z.enum(['survey', 'write']),
    /** The name among the uploads of what the member is to go by. */
    upload: z.string(),
    /** An age public key of the command's. */
    replyTo: z.string(),
  }),
  Envelope.extend({ kind: z.literal('undoCutover'), volumeId: z.string() }),
  // The two halves of a switchover have one id.
  Envelope.extend({
    kind: z.literal('handOver'),
    volumeId: z.string(),
    /** Which of its backups the standby follows. */
    place: BackupPlace,
    successor: Tenure,
    /** Until it is, nothing is fenced. */
    confirmed: z.boolean(),
  }),
  Envelope.extend({ kind: z.literal('takeOver'), volumeId: z.string(), survey: Survey }),
  /** A standby is to apply all that it can, whatever its delay. */
  Envelope.extend({ kind: z.literal('catchUp'), volumeId: z.string() }),
]);
export type OperatorRequest = z.infer<typeof OperatorRequest>;
export type RequestOf<Kind extends OperatorRequest['kind']> = Extract<OperatorRequest, { kind: Kind }>;

/** What became of the last request that a member finished with. */
export const Answer = z.looseObject({
  id: z.string(),
  failure: z.string().optional(),
  /** The snapshot that it saved, or could not use. */
  location: z.string().optional(),
  /** The failure was that none of its keys opens that snapshot. */
  locked: z.boolean().optional(),
});
export type Answer = z.infer<typeof Answer>;
