import { S3Client } from '@aws-sdk/client-s3';
import { Bucket } from '../aws/bucket';
import { clientConfig } from '../aws/client-config';
import { PruneJob } from '../model/snapshots/retention';
import { Catalogue } from '../snapshots/catalogue';
import { prune } from '../snapshots/prune';

/** Its job comes from the template alone, so nothing that a member writes can change what is kept. */
export async function runPruner(job: unknown): Promise<void> {
  const { bucket, prefix, owner, retention } = PruneJob.parse(job);
  const s3 = new S3Client({ ...clientConfig(), followRegionRedirects: true });
  const { kept, ...changes } = await prune(new Catalogue(new Bucket(s3, bucket), prefix, owner), retention);
  console.log(JSON.stringify({ kept: kept.length, ...changes }));
  const [first] = changes.failed;
  if (first)
    throw new Error(`${changes.failed.length} could not be removed, such as ${first.location}: ${first.problem}`);
}
