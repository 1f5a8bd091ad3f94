import * as z from 'zod';
import { Settings, type Request } from './spec';

/** One life of the cluster, from its seeding on. */
export const Generation = z.looseObject({
  number: z.number(),
  token: z.string(),
  phase: z.enum(['forming', 'live']),
  /** The only volume that may start this generation. */
  seedVolumeId: z.string(),
  /** Set once the seed is up. From then on nothing may start this generation anew. */
  clusterId: z.string().optional(),
});
export type Generation = z.infer<typeof Generation>;

/** A member whose volume has been put to use, and so is never formatted again. */
export const EnrolledMember = z.looseObject({
  name: z.string(),
  address: z.string(),
  volumeId: z.string(),
  /** Whether it has been a voter. */
  joined: z.boolean(),
});
export type EnrolledMember = z.infer<typeof EnrolledMember>;

/** What is true of the cluster. Agents change it by compare-and-swap. */
export const ClusterRecord = z.looseObject({
  format: z.number(),
  /** Rises with every write, so no two versions have the same bytes or ETag. */
  revision: z.number(),
  version: z.string(),
  settings: Settings,
  members: z.array(EnrolledMember),
  generation: Generation.optional(),
  /** The right to disturb the cluster. It belongs to a volume and never expires. */
  claim: z.looseObject({ member: z.string(), volumeId: z.string(), purpose: z.string() }).optional(),
});
export type ClusterRecord = z.infer<typeof ClusterRecord>;

export function firstRecord(request: Request): ClusterRecord {
  return { format: 1, revision: 1, version: request.version, settings: request.settings, members: [] };
}
