import * as z from 'zod';

export const Manifest = z.looseObject({
  format: z.number(),
  createdAt: z.iso.datetime(),
  /** The state bucket of the stack's cluster that took it. Unlike etcd's id, that lasts through a restore. */
  owner: z.string().optional(),
  clusterId: z.string(),
  generation: z.number(),
  /** Of that cluster's spell as the primary. It rises with each promotion. */
  tenure: z.number().optional(),
  /** Set if it had stepped down: the owner of the cluster that took over. */
  successor: z.string().optional(),
  /** The snapshot holds every write up to this revision. etcd's stream does not say exactly where it ends. */
  revision: z.number(),
  /** It holds no write after this one, which had been committed by this time. */
  upTo: z.looseObject({ revision: z.number(), time: z.iso.datetime() }).optional(),
  /** When the first snapshot of its series was taken, which may since have been pruned. */
  seriesSince: z.iso.datetime().optional(),
  /** Set if its member could not make sure that it had every write from before `createdAt`. */
  withoutQuorum: z.boolean().optional(),
  /** The version of the access as it began. */
  accessVersion: z.number().optional(),
  /** How often its cluster took snapshots, by which a standby knows when they have stopped. */
  everySeconds: z.number().optional(),
  etcdVersion: z.string(),
  member: z.string(),
  /** The names of the keys that open it. Empty if it is not encrypted. */
  encryptedTo: z.array(z.string()),
  /** The size of the plain snapshot, and etcd's digest of it. */
  bytes: z.number(),
  sha256: z.string(),
  /** The size of the stored file. */
  fileBytes: z.number().optional(),
});
export type Manifest = z.infer<typeof Manifest>;
export const MANIFEST_FORMAT = 1;

/** The generation of an etcd that no stack owns. */
export const NO_GENERATION = 0;

export type SnapshotOrigin = Pick<
  Manifest,
  | 'createdAt'
  | 'owner'
  | 'clusterId'
  | 'generation'
  | 'tenure'
  | 'everySeconds'
  | 'successor'
  | 'revision'
  | 'etcdVersion'
  | 'member'
  | 'encryptedTo'
  | 'withoutQuorum'
  | 'accessVersion'
>;

export const Pin = z.looseObject({ format: z.number(), reason: z.string() });
export const PIN_FORMAT = 1;

/** A whole snapshot at a location. */
export interface Snapshot {
  /** The key of the snapshot file. */
  readonly key: string;
  readonly manifest: Manifest;
  readonly series: number;
  readonly pinned: boolean;
  /** When its manifest was written, by the store's clock, which a member cannot set. */
  readonly storedAtMs: number;
}
