import * as z from 'zod';
import { Survey } from '../standby/handover';
import type { ClusterRecord } from '../state/record';

/** How far a member is with showing that one side may take over from the other. */
export const Proof = z.looseObject({
  /** Of the request. */
  id: z.string(),
  phase: z.string(),
  /** All is done that can be done without the fence. */
  wantsFence: z.boolean().optional(),
  /** Set for the moment in which both sides are known to be equal at it. */
  revision: z.number().optional(),
  /** From a primary, for its standby to compare. */
  survey: Survey.optional(),
  failure: z.string().optional(),
});
export type Proof = z.infer<typeof Proof>;

/** What the member that follows a source says of that. */
export const CopyReport = z.looseObject({
  /** Of the generation that is the copy. */
  token: z.string(),
  revision: z.number().optional(),
  sourceRevision: z.number().optional(),
  isCaughtUp: z.boolean().optional(),
  /** Whether it has been level with the source since its agent started. */
  hasCaughtUp: z.boolean(),
  /** `passing` and `lasting` are tried again, and the latter fails a deploy. After `lost` only a new copy helps. */
  trouble: z.looseObject({ kind: z.enum(['passing', 'lasting', 'lost']), reason: z.string() }).optional(),
  /** The trouble has stood for a while. */
  hasRested: z.boolean().optional(),
  /** Absent if its agent knows of no fence, and would take silence for stopped writers. */
  knowsFences: z.boolean().optional(),
  cutover: Proof.optional(),
});
export type CopyReport = z.infer<typeof CopyReport>;

/** From the first deploy until the cutover. Meanwhile the cluster is closed to clients. */
export function isCopying({ generation }: ClusterRecord): boolean {
  return generation?.startsFrom === 'cluster' && generation.phase === 'forming';
}
