import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { Bucket } from '../../lib/aws/bucket';
import { processTier, Sandbox } from '../sandbox';

/** Starts a sandbox with no machines for the tests of one file, and gives each test a new bucket on its S3. */
export function withBuckets() {
  const current = {} as { sandbox: Sandbox; s3: S3Client; bucket: Bucket };
  let count = 0;
  beforeAll(async () => {
    current.sandbox = await Sandbox.start({ tier: processTier({ boot: () => undefined }) });
    current.s3 = new S3Client({ ...current.sandbox.clientConfig, maxAttempts: 1 });
  });
  beforeEach(async () => {
    current.bucket = new Bucket(current.s3, `bucket-${count++}`);
    await current.s3.send(new CreateBucketCommand({ Bucket: current.bucket.name }));
  });
  afterAll(() => current.sandbox.stop());
  return current;
}
