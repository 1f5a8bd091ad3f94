// What a primary and its standby tell each other, in the folder of backups that the one writes and the other follows.
import { z } from 'zod';
import { BackupPlace } from './config';

export const HANDOVER_FORMAT = 1;
/** How often a primary that has a standby looks whether that has taken over. */
export const SUCCESSION_LOOK_MS = 3_000;

/** One stack's cluster, by its state bucket, during one spell as the primary. Each promotion begins another. */
export const Tenure = z.looseObject({ owner: z.string(), tenure: z.number() });
export type Tenure = z.infer<typeof Tenure>;

/** That a standby was promoted without its primary. */
export const Succession = z.looseObject({ id: z.string(), successor: Tenure });
export type Succession = z.infer<typeof Succession>;

/** Every key at one revision, taken while clients still write. */
export const Survey = z.looseObject({ clusterId: z.string(), revision: z.number(), digest: z.string() });
export type Survey = z.infer<typeof Survey>;

/** Where a fenced primary stands. */
export const Offer = z.looseObject({
  revision: z.number(),
  keys: z.number(),
  /** A digest of the users, the roles and the auth switch. */
  access: z.string(),
  /** Each with the seconds that it was granted for. */
  leases: z.array(z.tuple([z.string(), z.number()])),
});
export type Offer = z.infer<typeof Offer>;

/** How a switchover ends. It is written once, by whichever side comes first, and both go by it. */
export const Ruling = z.discriminatedUnion('outcome', [
  z.looseObject({ outcome: z.literal('taken'), revision: z.number() }),
  z.looseObject({ outcome: z.literal('kept'), reason: z.string() }),
]);
export type Ruling = z.infer<typeof Ruling>;

/** A switchover that may be under way: where it is ruled on, and the primary's owner. */
export const Switchover = z.looseObject({ id: z.string(), place: BackupPlace, primary: z.string() });
export type Switchover = z.infer<typeof Switchover>;
