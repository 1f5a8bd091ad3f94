import * as z from 'zod';

/** What the agents do for the database. None of it needs a restart to change. */
export const UpkeepConfig = z.looseObject({
  /** The least time between two of a member's defragmentations that could wait. Absent if there are none at all. */
  defragmentRestSeconds: z.coerce.number().optional(),
  /** Absent if the members' data is never compared. */
  compareEverySeconds: z.coerce.number().optional(),
  keepSetAside: z.coerce.number(),
  /** Absent if it is off, since CloudFormation would hand `false` over as a string. */
  replacesHungMachines: z.coerce.boolean().optional(),
});
export type UpkeepConfig = z.infer<typeof UpkeepConfig>;
