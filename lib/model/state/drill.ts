import * as z from 'zod';

export const DRILL_FORMAT = 1;

/** The last try at restoring the newest snapshot, and the log after it. */
export const Drill = z.looseObject({
  format: z.number(),
  member: z.string(),
  location: z.string(),
  /** What the restored etcd held, or else why there was none. */
  revision: z.number().optional(),
  keys: z.number().optional(),
  failure: z.string().optional(),
  /** How far the change log has been found whole, by this drill or those before. */
  log: z.looseObject({ clusterId: z.string(), revision: z.number() }).optional(),
});
export type Drill = z.infer<typeof Drill>;
