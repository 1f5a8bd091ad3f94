import { Readable } from 'node:stream';
import { GetObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import { messageOf } from '../model/errors';
import { hasErrorName } from './client-config';
import { uploadStream, type ObjectAddress } from './multipart';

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
/** How often in a row a download is taken up again without a byte to show for it. */
const FRUITLESS_RESUMPTIONS = 2;

/** S3 drops a connection that is idle or just long-lived, so this goes on from where it broke, in the same object. */
export async function download(s3: S3Client, address: ObjectAddress, options: TransferOptions = {}): Promise<Readable> {
  const { Body, ETag, ContentLength = 0 } = await s3.send(new GetObjectCommand(address));
  let body = awaitingReader(Body);
  async function* resuming(): AsyncGenerator<Uint8Array> {
    for (let [received, fruitless] = [0, 0]; ; fruitless++) {
      try {
        for await (const chunk of body as AsyncIterable<Uint8Array>) {
          [received, fruitless] = [received + chunk.length, 0];
          yield chunk;
        }
        return;
      } catch (error) {
        // S3 gives no checksum for a range, so reading on would hide a wrong one.
        const isFinal = stream.destroyed || received >= ContentLength || /checksum mismatch/i.test(messageOf(error));
        if (isFinal || fruitless >= FRUITLESS_RESUMPTIONS) throw error;
      }
      const rest = new GetObjectCommand({ ...address, IfMatch: ETag, Range: `bytes=${received}-` });
      body = awaitingReader((await s3.send(rest)).Body);
    }
  }
  const chunks = unlessStalled(resuming(), `the download of ${urlOf(address)}`, options);
  const stream: Readable = Readable.from(chunks, { objectMode: false }).once('close', () => body.destroy());
  return stream;
}

/** A failure before the first read is kept for the reader, where it would otherwise end the process. */
function awaitingReader(body: unknown): Readable {
  return (body as Readable).on('error', () => undefined);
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
    await uploadStream(s3, address, chunks, options.ifAbsent ? { IfNoneMatch: '*' } : {});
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
