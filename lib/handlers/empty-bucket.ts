import { hasErrorName } from '../aws/client-config';
import { bucketOf } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

/** CloudFormation cannot delete a bucket that has anything in it. */
export async function handleEmptyBucket(event: ResourceEvent): Promise<ResourceResult> {
  const bucket = bucketOf(event.ResourceProperties);
  if (event.RequestType === 'Delete') {
    await retry(() =>
      bucket.empty().catch((error: unknown) => {
        if (!hasErrorName(error, 'NoSuchBucket')) throw error;
      }),
    );
  }
  return { physicalId: bucket.name };
}
