import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import {
  AbortMultipartUploadCommand,
  CreateBucketCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  S3Client,
  type S3ClientConfig,
} from '@aws-sdk/client-s3';
import { Bucket } from '../../lib/aws/bucket';
import { PART_BYTES as PART } from '../../lib/aws/multipart';
import { ObjectExistsError } from '../../lib/aws/transfer';
import { listen } from '../sandbox/support/http';
import { inChunks } from '../support/chunks';
import { withBuckets } from '../support/s3-bucket';

const world = withBuckets();
const data = randomBytes(4 * PART + 1);
const stream = (bytes: number) => inChunks(data.subarray(0, bytes), [100, PART + 7]);
const client = (config: S3ClientConfig) => new S3Client({ ...world.sandbox.clientConfig, maxAttempts: 1, ...config });

async function expectNothingLeft() {
  expect(await world.bucket.keys('')).toEqual([]);
  const { Uploads = [] } = await world.s3.send(new ListMultipartUploadsCommand({ Bucket: world.bucket.name }));
  expect(Uploads).toEqual([]);
}

test.each([0, PART, 2 * PART, 4 * PART + 1])('%i bytes come back', async (bytes) => {
  await world.bucket.upload('file', stream(bytes));
  expect((await buffer(await world.bucket.download('file'))).equals(data.subarray(0, bytes))).toBe(true);
});

test("S3's 10,000 parts hold the largest database, even if it does not compress", () => {
  expect(10_000 * PART).toBeGreaterThan(110 * 2 ** 30);
});

test.each([10, PART + 10])('a conditional upload of %i bytes replaces nothing', async (bytes) => {
  await world.bucket.upload('file', stream(bytes), { ifAbsent: true });
  await expect(world.bucket.upload('file', stream(bytes + 1), { ifAbsent: true })).rejects.toThrow(ObjectExistsError);
  expect(await buffer(await world.bucket.download('file'))).toHaveLength(bytes);
});

test.each([10, PART + 10])('a conditional upload of %i bytes outlives the loss of its last answer', async (bytes) => {
  const s3 = client({ maxAttempts: 2 });
  let lost = 0;
  s3.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const isConditional = 'if-none-match' in (args.request as { headers: object }).headers;
      if (isConditional && lost++ === 0) throw Object.assign(new Error('reset'), { code: 'ECONNRESET' });
      return result;
    },
    { step: 'finalizeRequest', priority: 'low' },
  );
  await new Bucket(s3, world.bucket.name).upload('file', stream(bytes), { ifAbsent: true });
  expect(lost).toBe(1);
  expect(await buffer(await world.bucket.download('file'))).toHaveLength(bytes);
});

test('a conditional write that meets a conflict is sent again', async () => {
  const bucket = new Bucket(client({ maxAttempts: 2 }), world.bucket.name);
  let writes = 0;
  const conflict = { status: 409, code: 'ConditionalRequestConflict' };
  const resume = world.sandbox.failRequests(({ method }) => method === 'PUT' && writes++ % 2 === 0, conflict);
  expect([await bucket.create('record', {}), await bucket.create('record', {})]).toEqual([true, false]);
  await bucket.upload('file', stream(10), { ifAbsent: true });
  resume();
  expect(writes).toBe(6);
});

describe('a download whose connection breaks', () => {
  /** From a server that sends `bytes` of what is asked for and hangs up, with the next ETag and a wrong checksum. */
  async function downloadBy(bytes: number, etags: string[] = []): Promise<string> {
    const text = 'abcdefghij';
    const server = await listen('127.0.0.1', ({ headers }, response) => {
      const etag = etags.shift() ?? '"same"';
      if ((headers['if-match'] ?? etag) !== etag) {
        return void response.writeHead(412).end('<Error><Code>PreconditionFailed</Code></Error>');
      }
      const rest = text.slice(Number(/\d+/.exec(headers.range ?? '0')![0]));
      if (!headers.range) response.setHeader('x-amz-checksum-crc32', 'AAAAAA==');
      response.writeHead(headers.range ? 206 : 200, { 'content-length': rest.length, etag, connection: 'close' });
      response.end(rest.slice(0, bytes));
    });
    try {
      return String(await buffer(await new Bucket(client({ endpoint: server.url }), 'broken').download('file')));
    } finally {
      await server.close();
    }
  }

  test('goes on from where it was', () => expect(downloadBy(2)).resolves.toBe('abcdefghij'));

  test('never joins two objects', () =>
    expect(downloadBy(2, ['"old"', '"new"'])).rejects.toHaveProperty('name', 'PreconditionFailed'));

  test('is not one with a wrong checksum', () => expect(downloadBy(10)).rejects.toThrow('Checksum mismatch'));

  test('gives up if it gets nowhere', () => expect(downloadBy(0)).rejects.toThrow(/aborted|Connection lost/));
});

test.each([10, PART + 10])('%i bytes keep a checksum for Object Lock, whatever the profile says', async (bytes) => {
  const s3 = client({ requestChecksumCalculation: 'WHEN_REQUIRED' });
  const object = { Bucket: `locked-${bytes}`, Key: 'file' };
  await s3.send(new CreateBucketCommand({ Bucket: object.Bucket, ObjectLockEnabledForBucket: true }));
  await new Bucket(s3, object.Bucket).upload(object.Key, stream(bytes));
  expect((await s3.send(new HeadObjectCommand({ ...object, ChecksumMode: 'ENABLED' }))).ChecksumCRC32).toBeTruthy();
});

test('a part that S3 refuses ends the upload, closes its source and leaves nothing', async () => {
  const resume = world.sandbox.failRequests(({ input }) => input.partNumber === '1', { status: 403, code: 'No' });
  const source = stream(data.length);
  await expect(world.bucket.upload('file', source)).rejects.toMatchObject({ name: 'No' });
  resume();
  expect(source.destroyed).toBe(true);
  await expectNothingLeft();
});

test("a refused abort does not hide the source's error", async () => {
  async function* breaking() {
    yield data.subarray(0, 3 * PART + 1);
    throw new RangeError('connection reset');
  }
  const resume = world.sandbox.failRequests(({ method }) => method === 'DELETE', { status: 403, code: 'No' });
  await expect(world.bucket.upload('file', breaking())).rejects.toThrow(RangeError);
  resume();
  const Bucket = world.bucket.name;
  const { Uploads = [] } = await world.s3.send(new ListMultipartUploadsCommand({ Bucket }));
  expect(Uploads).toHaveLength(1);
  // MinIO would list it in the later tests' buckets too.
  await world.s3.send(new AbortMultipartUploadCommand({ Bucket, Key: 'file', UploadId: Uploads[0]!.UploadId }));
  await expectNothingLeft();
});

test('a source that stalls ends the upload and leaves nothing', async () => {
  async function* stalling() {
    yield data.subarray(0, PART + 1);
    await new Promise(() => undefined);
  }
  await expect(world.bucket.upload('file', stalling(), { stallMs: 50 })).rejects.toThrow(/file stalled/);
  await expectNothingLeft();
});

test('a server that goes silent ends a download, and an upload', async () => {
  const server = await listen('127.0.0.1', ({ method }, response) => {
    if (method === 'GET') response.writeHead(200, { 'content-length': 100 }).write('the start');
  });
  try {
    const bucket = new Bucket(client({ endpoint: server.url, requestHandler: { socketTimeout: 1000 } }), 'silent');
    await expect(buffer(await bucket.download('file', { stallMs: 50 }))).rejects.toThrow(
      'the download of s3://silent/file stalled',
    );
    await expect(bucket.upload('file', stream(PART))).rejects.toMatchObject({ name: 'TimeoutError' });
  } finally {
    await server.close();
  }
});
