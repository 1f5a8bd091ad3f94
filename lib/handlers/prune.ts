import * as z from 'zod';
import type { PruneJob } from '../model/snapshots/prune-job';
import { Catalogue } from '../snapshots/catalogue';
import { prune } from '../snapshots/prune';
import { bucketOf } from './clients';

const count = z.number().int().min(0);
const Job: z.ZodType<PruneJob> = z.object({
  bucket: z.string(),
  region: z.string().optional(),
  prefix: z.string(),
  owner: z.string(),
  retention: z.object({ last: count.min(1), hourly: count, daily: count, monthly: count }),
});

/** Its job comes from the template alone, so nothing that a member writes can change what is kept. */
export async function runPruner(job: unknown): Promise<void> {
  const { bucket, region, prefix, owner, retention } = Job.parse(job);
  const { kept, ...changes } = await prune(new Catalogue(bucketOf({ bucket }, region), prefix, owner), retention);
  console.log(JSON.stringify({ kept: kept.length, ...changes }));
  const [first] = changes.failed;
  if (first)
    throw new Error(`${changes.failed.length} could not be removed, such as ${first.location}: ${first.problem}`);
}
