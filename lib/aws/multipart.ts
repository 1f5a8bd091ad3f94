import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  HeadObjectCommand,
  PutObjectCommand,
  UploadPartCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { deadline, hasErrorName } from './client-config';
import { retriedOnConflict } from './conflict';

export interface ObjectAddress {
  readonly Bucket: string;
  readonly Key: string;
}

/** S3 takes 10,000 parts, so an object can reach 117 GiB. */
export const PART_BYTES = 12 * 1024 * 1024;
const PARTS_AT_ONCE = 2;
/** A part, with its retries, at 20 kB a second. A silent connection is given up on much sooner, by the client. */
const REQUEST_DEADLINE_MS = 10 * 60_000;
/** Object Lock refuses an upload without a checksum, and a user's profile can turn the default one off. */
const CHECKSUM = { ChecksumAlgorithm: 'CRC32' } as const;
/** The key in an object's metadata by which an upload knows its own. */
const UPLOAD_MARK = 'cdk-etcd-upload';

/** Uploads a stream of unknown length: in one request if it fits in one part. A failure leaves no parts behind. */
export async function uploadStream(
  s3: S3Client,
  address: ObjectAddress,
  chunks: AsyncIterable<Uint8Array>,
  condition: { readonly IfNoneMatch?: string },
): Promise<void> {
  const mark = randomUUID();
  const failure = new AbortController();
  const Body = Readable.from(chunks).on('error', (error) => failure.abort(error));
  const params = { ...address, ...CHECKSUM, ...condition, Metadata: { [UPLOAD_MARK]: mark }, Body };
  try {
    await new Upload({ client: limited(s3, failure), params, partSize: PART_BYTES, queueSize: PARTS_AT_ONCE }).done();
  } catch (error) {
    // `Upload` may throw a later error, such as that of a part that was cut off or of its own tidying.
    const first: unknown = failure.signal.reason ?? error;
    // When the answer to the last request is lost, the SDK sends it again, and S3 refuses that for its own success.
    if (hasErrorName(first, 'PreconditionFailed', 'NoSuchUpload') && (await markOf(s3, address)) === mark) return;
    throw first;
  }
}

/** `Upload` gives its requests no deadline, and after a failure would wait for the parts on their way. */
function limited(s3: S3Client, failure: AbortController): S3Client {
  const send = (command: Parameters<S3Client['send']>[0]): Promise<unknown> => {
    const { abortSignal } = command instanceof AbortMultipartUploadCommand ? deadline() : deadline(REQUEST_DEADLINE_MS);
    const signals = command instanceof UploadPartCommand ? [abortSignal, failure.signal] : [abortSignal];
    if (command instanceof PutObjectCommand) retriedOnConflict(command);
    if (command instanceof UploadPartCommand) leaveBodyUnsigned(command);
    return s3.send(command, { abortSignal: AbortSignal.any(signals) }).catch((error: unknown) => {
      failure.abort(error);
      throw error;
    });
  };
  return Object.assign(Object.create(s3) as S3Client, { send });
}

/** The checksum is signed, and TLS guards the rest. Signing the body too would hash it on the main thread. */
function leaveBodyUnsigned(command: UploadPartCommand): void {
  command.middlewareStack.add(
    (next) => (args) => {
      (args.request as { headers: Record<string, string> }).headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
      return next(args);
    },
    { step: 'build' },
  );
}

async function markOf(s3: S3Client, address: ObjectAddress): Promise<string | undefined> {
  const head = await s3.send(new HeadObjectCommand(address), deadline()).catch(() => undefined);
  return head?.Metadata?.[UPLOAD_MARK];
}
