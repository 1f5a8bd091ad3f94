import { XMLParser } from 'fast-xml-parser';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { AwsError } from '../errors';
import { signForMinio } from './backends';
import { forward } from './forward';

const VERBS: Record<string, string> = { GET: 'Get', HEAD: 'Head', PUT: 'Put', DELETE: 'Delete', POST: 'Post' };
const SETTINGS = ['acl', 'encryption', 'lifecycle', 'location', 'policy', 'tagging', 'versioning'];
const UPLOAD_ACTIONS: Record<string, string> = {
  GET: 'ListParts',
  PUT: 'UploadPart',
  POST: 'CompleteMultipartUpload',
  DELETE: 'AbortMultipartUpload',
};
/** The caller's signature, and encryption at rest, which MinIO refuses without a key server. */
const NOT_PASSED_ON = /^(authorization|host|x-amz-(date|security-token|server-side-encryption.*))$/;
const PRESIGNING = /^X-Amz-(Algorithm|Credential|Date|Expires|SignedHeaders|Signature|Security-Token|Content-Sha256)=/;

/** S3 names no action on the wire: it follows from the method, the path and the query. */
export function s3Action(request: IncomingMessage, { pathname, searchParams: query }: URL): string {
  const method = request.method ?? '';
  const target = /^\/[^/]+\/./.test(pathname) ? 'Object' : 'Bucket';
  const setting = SETTINGS.find((name) => query.has(name));
  if (pathname === '/') return 'ListBuckets';
  if (setting) return `${VERBS[method]}${target}${setting[0]!.toUpperCase()}${setting.slice(1)}`;
  if (query.has('uploadId')) return UPLOAD_ACTIONS[method] ?? method;
  if (query.has('uploads')) return method === 'POST' ? 'CreateMultipartUpload' : 'ListMultipartUploads';
  if (query.has('delete')) return 'DeleteObjects';
  if (query.has('versions')) return 'ListObjectVersions';
  if (request.headers['x-amz-copy-source']) return 'CopyObject';
  if (target === 'Bucket' && method === 'GET') return query.has('list-type') ? 'ListObjectsV2' : 'ListObjects';
  if (target === 'Bucket' && method === 'PUT') return 'CreateBucket';
  return `${VERBS[method]}${target}`;
}

export function objectsToDelete(body: Buffer): { Key: string; VersionId?: string }[] {
  return new XMLParser({ parseTagValue: false, isArray: (name) => name === 'Object' }).parse(body).Delete.Object ?? [];
}

/** `body` is given if it has been read already. */
export async function forwardToMinio(
  request: IncomingMessage,
  response: ServerResponse,
  host: string,
  body?: Buffer,
): Promise<void> {
  const [pathname = '/', query = ''] = (request.url ?? '/').split('?');
  const parameters = query.split('&').filter((parameter) => parameter && !PRESIGNING.test(parameter));
  const path = parameters.length > 0 ? `${pathname}?${parameters.join('&')}` : pathname;
  await checkIfMatch(request, host, pathname);

  const passed = Object.entries(request.headers).filter(([name]) => !NOT_PASSED_ON.test(name)) as [string, string][];
  const signed = Object.fromEntries(passed.filter(([name]) => name.startsWith('x-amz-')));
  const unsigned = Object.fromEntries(passed.filter(([name]) => !name.startsWith('x-amz-')));
  const headers = { ...unsigned, ...signForMinio(host, request.method ?? 'GET', path, signed) };
  forward(request, response, { host, path, headers, body });
}

/** MinIO ignores `If-Match` when it writes a missing key and when it deletes. S3 does not. */
async function checkIfMatch({ method, headers }: IncomingMessage, host: string, path: string): Promise<void> {
  const expected = headers['if-match']?.replaceAll('"', '');
  if (!expected || method === 'GET' || method === 'HEAD') return;
  const head = await fetch(`http://${host}${path}`, { method: 'HEAD', headers: signForMinio(host, 'HEAD', path) });
  if (head.status === 404) throw new AwsError('NoSuchKey', 'The specified key does not exist.', 404);
  if (method === 'DELETE' && expected !== '*' && head.headers.get('etag') !== `"${expected}"`) {
    throw new AwsError('PreconditionFailed', 'At least one of the pre-conditions you specified did not hold', 412);
  }
}
