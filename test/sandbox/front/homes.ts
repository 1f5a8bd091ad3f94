import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Cloud } from '../cloud';
import { AwsError, Unmodelled } from '../errors';
import type { Call } from './front';

const S3_NAMESPACE = 'http://s3.amazonaws.com/doc/2006-03-01/';

/** The field in which each service takes an ARN, and how it says that it has no such thing. */
const REGIONAL: Record<string, [field: string, code: string]> = {
  kms: ['KeyId', 'NotFoundException'],
  secretsmanager: ['SecretId', 'ResourceNotFoundException'],
};

/** moto reads only the name in some ARNs, and would answer with this Region's namesake. */
export function requireLocalArn({ region }: Cloud, { service, input }: Call): void {
  const [field, code] = REGIONAL[service] ?? [];
  const home = field && /^arn:[^:]*:[^:]*:([^:]+)/.exec(input[field])?.[1];
  if (home && home !== region) throw new AwsError(code!, `${input[field]} is not in ${region}`);
}

/** S3 says where a bucket is in a header, which is what the SDK follows. Returns the refusal, if the bucket is elsewhere. */
export function locateBucket(cloud: Cloud, { action, path }: Call, response: ServerResponse): AwsError | undefined {
  const home = cloud.regions.buckets.get(path.split('/')[1]!);
  if (!home || action === 'CreateBucket' || action === 'GetBucketLocation') return undefined;
  if (home !== cloud.region || action === 'HeadBucket') response.setHeader('x-amz-bucket-region', home);
  if (home === cloud.region) return undefined;
  const message = 'The bucket you are attempting to access must be addressed using the specified endpoint.';
  return new AwsError('PermanentRedirect', message, 301);
}

/** Any Region answers `GetBucketLocation`. Returns whether the call was one, for a bucket that exists. */
export function answerLocation({ regions }: Cloud, { action, path }: Call, response: ServerResponse): boolean {
  const home = action === 'GetBucketLocation' && regions.buckets.get(path.split('/')[1]!);
  if (!home) return false;
  const body = `<LocationConstraint xmlns="${S3_NAMESPACE}">${home === 'us-east-1' ? '' : home}</LocationConstraint>`;
  response.writeHead(200, { 'content-type': 'application/xml' }).end(body);
  return true;
}

/** Keeps track of where buckets are, and refuses what the one MinIO would get wrong for not knowing. */
export function trackBucket(
  { region, regions: { buckets } }: Cloud,
  { action, path }: Call,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const bucket = path.split('/')[1]!;
  const ifDone = (note: () => unknown) => response.once('finish', () => response.statusCode < 300 && note());
  if (action === 'CreateBucket') ifDone(() => buckets.set(bucket, region));
  if (action === 'DeleteBucket') ifDone(() => buckets.delete(bucket));
  const source = /[^/]+/.exec(decodeURIComponent(String(request.headers['x-amz-copy-source'] ?? '')))?.[0];
  if (source && (buckets.get(source) ?? region) !== region) throw new Unmodelled('a copy by S3 between Regions');
}
