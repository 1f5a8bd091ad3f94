import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { S3Client } from '@aws-sdk/client-s3';
import * as z from 'zod';
import { Bucket } from '../aws/bucket';
import { clientConfig } from '../aws/client-config';
import { Stacks } from '../aws/stacks';
import { isRollingBack } from '../model/deploy/stack-status';
import { retry, type ResourceEvent } from './custom-resource';

const s3In = (region?: string): S3Client => new S3Client({ ...clientConfig({ region }), followRegionRedirects: true });
const s3 = s3In();

export const stacks = new Stacks(new CloudFormationClient(clientConfig()));

/** The bucket that an event's `bucket` property names. */
export function bucketOf(properties: unknown, region?: string): Bucket {
  return new Bucket(
    region === undefined ? s3 : s3In(region),
    z.object({ bucket: z.string() }).parse(properties).bucket,
  );
}

/** In a rollback, CloudFormation sends an ordinary update with the old properties. */
export async function isPartOfRollback(event: ResourceEvent): Promise<boolean> {
  return event.RequestType === 'Update' && isRollingBack(await retry(() => stacks.status(event.StackId)));
}
