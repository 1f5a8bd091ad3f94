import { randomUUID } from 'node:crypto';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  HeadObjectCommand,
  PutObjectCommand,
  UploadPartCommand,
  type CompletedPart,
  type S3Client,
} from '@aws-sdk/client-s3';
import { deadline, hasErrorName } from './client-config';
import { retriedOnConflict } from './conflict';

// The SDK's own uploader has one size of part, and gives each part new memory, which takes twice as much as this.

export interface ObjectAddress {
  readonly Bucket: string;
  readonly Key: string;
}

const MIB = 1024 * 1024;
const MAX_PARTS = 10_000;
const PARTS_IN_FLIGHT = 2;
/** A part, with its retries, at 20 kB a second. A silent connection is given up on much sooner, by the client. */
const REQUEST_DEADLINE_MS = 10 * 60_000;
/** Object Lock refuses an upload without a checksum, and a user's profile can turn the default one off. */
const CHECKSUM = { ChecksumAlgorithm: 'CRC32' } as const;
/** The key in an object's metadata by which an upload knows its own. */
const UPLOAD_MARK = 'cdk-etcd-upload';

/** Parts count from 1. Small ones save memory, and the larger ones after 5 GB let an object reach 110 GiB. */
export function partBytes(number: number): number {
  return (number <= 1_000 ? 5 : 12) * MIB;
}

/** Uploads a stream of unknown length: in one request if it fits in one part. A failure leaves no parts behind. */
export class StreamUpload {
  private readonly stop = new AbortController();
  private readonly parts: CompletedPart[] = [];
  /** Each gives back its buffer. */
  private readonly inFlight: Promise<Buffer>[] = [];
  private readonly Metadata = { [UPLOAD_MARK]: randomUUID() };
  private uploadId?: string;
  private started = 0;

  constructor(
    private readonly s3: S3Client,
    private readonly address: ObjectAddress,
    private readonly condition: { readonly IfNoneMatch?: string },
  ) {}

  async send(chunks: AsyncIterable<Uint8Array>): Promise<void> {
    try {
      let part: Buffer = Buffer.allocUnsafeSlow(partBytes(1));
      let filled = 0;
      for await (const chunk of chunks) {
        for (let at = 0; at < chunk.length;) {
          if (filled === part.length) {
            await this.startPart(part);
            [part, filled] = [await this.nextBuffer(), 0];
          }
          const piece = chunk.subarray(at, at + part.length - filled);
          part.set(piece, filled);
          at += piece.length;
          filled += piece.length;
        }
      }
      await this.finish(part.subarray(0, filled));
    } catch (error) {
      if (await this.landedDespite(error)) return;
      await this.abort();
      throw error;
    }
  }

  private async startPart(Body: Buffer): Promise<void> {
    const { s3, address, Metadata } = this;
    const PartNumber = ++this.started;
    if (PartNumber > MAX_PARTS) throw new Error('an upload cannot be larger than 110 GiB');
    this.uploadId ??= (
      await s3.send(new CreateMultipartUploadCommand({ ...address, ...CHECKSUM, Metadata }), this.limits())
    ).UploadId;
    const command = new UploadPartCommand({ ...address, ...CHECKSUM, UploadId: this.uploadId, PartNumber, Body });
    // The checksum is signed, and TLS guards the rest. Signing the body too would hash it on the main thread.
    command.middlewareStack.add(
      (next) => (args) => {
        (args.request as { headers: Record<string, string> }).headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
        return next(args);
      },
      { step: 'build' },
    );
    const sent = s3.send(command, this.limits()).then(({ ETag, ChecksumCRC32 }) => {
      this.parts[PartNumber - 1] = { PartNumber, ETag, ChecksumCRC32 };
      return Body;
    });
    // A failure is thrown when the part is waited for, and must not count as unhandled until then.
    sent.catch(() => undefined);
    this.inFlight.push(sent);
  }

  private async nextBuffer(): Promise<Buffer> {
    const bytes = partBytes(this.started + 1);
    const free = this.inFlight.length > PARTS_IN_FLIGHT ? await this.inFlight.shift() : undefined;
    return free?.length === bytes ? free : Buffer.allocUnsafeSlow(bytes);
  }

  private async finish(Body: Buffer): Promise<void> {
    const { s3, address, condition, Metadata } = this;
    if (this.started === 0) {
      const command = new PutObjectCommand({ ...address, ...CHECKSUM, ...condition, Metadata, Body });
      await s3.send(retriedOnConflict(command), this.limits());
      return;
    }
    await this.startPart(Body);
    await Promise.all(this.inFlight);
    const input = { ...address, ...condition, UploadId: this.uploadId, MultipartUpload: { Parts: this.parts } };
    await s3.send(new CompleteMultipartUploadCommand(input), this.limits());
  }

  /** When the answer to the last request is lost, the SDK sends it again, and S3 refuses that for its own success. */
  private async landedDespite(error: unknown): Promise<boolean> {
    if (!hasErrorName(error, 'PreconditionFailed', 'NoSuchUpload')) return false;
    const head = await this.s3.send(new HeadObjectCommand(this.address), deadline()).catch(() => undefined);
    return head?.Metadata?.[UPLOAD_MARK] === this.Metadata[UPLOAD_MARK];
  }

  /** What this fails to remove is left to the bucket's lifecycle rule, and must not hide the first error. */
  private async abort(): Promise<void> {
    this.stop.abort();
    await Promise.allSettled(this.inFlight);
    if (this.uploadId === undefined) return;
    const command = new AbortMultipartUploadCommand({ ...this.address, UploadId: this.uploadId });
    await this.s3.send(command, deadline()).catch(() => undefined);
  }

  private limits(): { abortSignal: AbortSignal } {
    return { abortSignal: AbortSignal.any([this.stop.signal, AbortSignal.timeout(REQUEST_DEADLINE_MS)]) };
  }
}
