import { z } from 'zod';
import { Proof } from '../replication/copy';

const Point = z.looseObject({ revision: z.number(), time: z.string().optional() });

/** What the member that applies a standby's log says of that. */
export const StandbyReport = z.looseObject({
  /** Of the generation that is the standby. */
  token: z.string(),
  /** The last revision that it has, and the last that the backups lead to. */
  applied: Point.optional(),
  logged: Point.optional(),
  /** For how long the backups may have had a write that it lacks. */
  lagSeconds: z.number().optional(),
  /** After `lost` it starts again from a snapshot. Other trouble may pass. */
  trouble: z.looseObject({ kind: z.enum(['passing', 'lost']), reason: z.string() }).optional(),
  /** The request for which it has applied all that there is. */
  caughtUpFor: z.string().optional(),
  /** Whether the primary has auth on. */
  hasAuth: z.boolean().optional(),
  takeOver: Proof.optional(),
});
export type StandbyReport = z.infer<typeof StandbyReport>;
