import * as z from 'zod';

export const UpkeepConfig = z.looseObject({});
export type UpkeepConfig = z.infer<typeof UpkeepConfig>;
