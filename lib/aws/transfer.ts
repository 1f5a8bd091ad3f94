import { Readable } from 'node:stream';
import { GetObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import { hasErrorName } from './client-config';
import { StreamUpload, type ObjectAddress } from './multipart';

export interface TransferOptions {
  /** How long the stream may give nothing. A minute by default. */
  readonly stallMs?: number;
}

export interface UploadOptions extends TransferOptions {
  /** Throws `ObjectExistsError` instead of replacing an object. */
  readonly ifAbsent?: boolean;
}

export class ObjectExistsError extends Error {}

const STALL_MS = 60_000;

export async function download(s3: S3Client, address: ObjectAddress, options: TransferOptions = {}): Promise<Readable> {
  const body = (await s3.send(new GetObjectCommand(address))).Body as Readable;
  const chunks = unlessStalled(body, `the download of ${urlOf(address)}`, options);
  return Readable.from(chunks, { objectMode: false }).once('close', () => body.destroy());
}

/** The object appears only if the stream ends without an error. */
export async function upload(
  s3: S3Client,
  address: ObjectAddress,
  body: AsyncIterable<Uint8Array>,
  options: UploadOptions = {},
): Promise<void> {
  const chunks = unlessStalled(body, `the data for ${urlOf(address)}`, options);
  try {
    await new StreamUpload(s3, address, options.ifAbsent ? { IfNoneMatch: '*' } : {}).send(chunks);
  } catch (error) {
    if (hasErrorName(error, 'PreconditionFailed')) throw new ObjectExistsError(`${urlOf(address)} already exists`);
    throw error;
  }
}

/** Only time spent waiting for the source counts, so a slow reader is no stall. */
async function* unlessStalled(
  chunks: AsyncIterable<Uint8Array>,
  what: string,
  { stallMs = STALL_MS }: TransferOptions,
): AsyncGenerator<Uint8Array> {
  const source = chunks[Symbol.asyncIterator]();
  let fail: ((error: Error) => void) | undefined;
  const timer = setTimeout(() => fail?.(new Error(`${what} stalled: nothing came for ${stallMs / 1000} s`)), stallMs);
  try {
    for (;;) {
      timer.refresh();
      const next = await new Promise<IteratorResult<Uint8Array>>((resolve, reject) => {
        fail = reject;
        source.next().then(resolve, reject);
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    clearTimeout(timer);
    // Not awaited: a generator that is stuck does not answer this either.
    source.return?.().catch(() => undefined);
  }
}

function urlOf({ Bucket, Key }: ObjectAddress): string {
  return `s3://${Bucket}/${Key}`;
}
