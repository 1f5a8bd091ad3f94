import { CloudWatchLogsClient, DeleteLogGroupCommand } from '@aws-sdk/client-cloudwatch-logs';
import * as z from 'zod';
import type { Bucket } from '../aws/bucket';
import { clientConfig, deadline, hasErrorName } from '../aws/client-config';
import { isRollingBack } from '../model/deploy/stack-status';
import { bucketOf, stacks } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const TakenAlong = z.object({ otherBucket: z.string().optional(), logGroups: z.array(z.string()).optional() });

/** CloudFormation cannot delete a bucket that has anything in it. */
export async function handleEmptyBucket(event: ResourceEvent): Promise<ResourceResult> {
  const bucket = bucketOf(event.ResourceProperties);
  if (event.RequestType === 'Delete') {
    const { otherBucket, logGroups } = TakenAlong.parse(event.ResourceProperties);
    await Promise.all([empty(bucket), otherBucket && empty(bucketOf({ bucket: otherBucket }))]);
    // After a failed first deploy, they are all that is left of its reason.
    if (logGroups && !isRollingBack(await retry(() => stacks.status(event.StackId))))
      await Promise.all(logGroups.map(deleteLogGroup));
  }
  return { physicalId: bucket.name };
}

function deleteLogGroup(logGroupName: string): Promise<unknown> {
  const client = new CloudWatchLogsClient(clientConfig());
  return retry(() =>
    client.send(new DeleteLogGroupCommand({ logGroupName }), deadline()).catch((error: unknown) => {
      if (!hasErrorName(error, 'ResourceNotFoundException')) throw error;
    }),
  );
}

function empty(bucket: Bucket): Promise<void> {
  return retry(() =>
    bucket.empty().catch((error: unknown) => {
      if (!hasErrorName(error, 'NoSuchBucket')) throw error;
    }),
  );
}
