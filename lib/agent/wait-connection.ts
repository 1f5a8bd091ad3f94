import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { S3Client } from '@aws-sdk/client-s3';
import { Bucket } from '../aws/bucket';
import { clientConfig } from '../aws/client-config';
import { Stacks } from '../aws/stacks';
import { Wait } from '../heartbeat/wait';
import type { WaitAddress } from '../model/heartbeat/wait-address';
import { keepMetadataFromProxies } from './no-proxy';

export function connectToWait({ bucket, prefix }: WaitAddress, target: { region?: string; profile?: string }): Wait {
  keepMetadataFromProxies();
  const config = clientConfig(target);
  const s3 = new S3Client({ ...config, followRegionRedirects: true });
  return new Wait(new Bucket(s3, bucket), prefix, new Stacks(new CloudFormationClient(config)));
}
