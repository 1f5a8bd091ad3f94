import type { Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  ListObjectVersionsCommand,
  PutObjectCommand,
  S3ServiceException,
  type GetObjectCommandOutput,
  type ListObjectsV2CommandInput,
  type ListObjectsV2CommandOutput,
  type ObjectIdentifier,
  type S3Client,
} from '@aws-sdk/client-s3';
import * as z from 'zod';
import { messageOf } from '../model/errors';
import { deadline, hasErrorName } from './client-config';
import { retriedOnConflict } from './conflict';
import { download, upload, type TransferOptions, type UploadOptions } from './transfer';

/** Of 1,000 versions each. One takes S3 a few seconds to delete, and a prefix takes 3,500 deletions a second. */
const PAGES_AT_ONCE = 10;

export interface Entry {
  readonly key: string;
  readonly bytes: number;
  readonly storedAtMs: number;
}

export interface Stored<T> {
  readonly value: T;
  readonly etag: string;
  /** By S3's own clock. */
  readonly ageSeconds: number;
}

/** An S3 bucket. "Absent" always means that S3 said so: a 403 or a timeout throws. */
export class Bucket {
  constructor(
    private readonly s3: S3Client,
    readonly name: string,
  ) {}

  async readText(key: string): Promise<Stored<string> | undefined> {
    const command = new GetObjectCommand({ Bucket: this.name, Key: key });
    let answeredAt = Date.now();
    command.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        answeredAt = Date.parse((result.response as { headers: Record<string, string> }).headers.date ?? '');
        return result;
      },
      { step: 'deserialize' },
    );
    let object: GetObjectCommandOutput;
    try {
      object = await this.s3.send(command, deadline());
    } catch (error) {
      if (hasErrorName(error, 'NoSuchKey')) return undefined;
      throw error;
    }
    return {
      value: (await object.Body?.transformToString()) ?? '',
      etag: object.ETag ?? '',
      ageSeconds: Math.max(0, (answeredAt - Number(object.LastModified)) / 1000),
    };
  }

  read<T>(key: string, schema: z.ZodType<T>): Promise<Stored<T> | undefined> {
    return this.readWith(key, (text) => schema.parse(JSON.parse(text)));
  }

  /** The object is damaged if `parse` throws. */
  async readWith<T>(key: string, parse: (text: string, ageSeconds: number) => T): Promise<Stored<T> | undefined> {
    const stored = await this.readText(key);
    if (!stored) return undefined;
    try {
      return { ...stored, value: parse(stored.value, stored.ageSeconds) };
    } catch (error) {
      const problem = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      throw new Error(`${this.url(key)} is damaged: ${problem}`, { cause: error });
    }
  }

  async write(key: string, value: object): Promise<void> {
    await this.put(key, value, {});
  }

  /** False if the key exists. That may be this very write, retried after a lost reply, so read it back. */
  create(key: string, value: object): Promise<boolean> {
    return this.putIf(key, value, { IfNoneMatch: '*' });
  }

  /** False if the object has changed or gone since it was read. */
  replace(key: string, value: object, etag: string): Promise<boolean> {
    return this.putIf(key, value, { IfMatch: etag });
  }

  async remove(key: string): Promise<void> {
    await this.s3.send(new DeleteObjectCommand({ Bucket: this.name, Key: key }), deadline());
  }

  async has(key: string): Promise<boolean> {
    try {
      await this.s3.send(new HeadObjectCommand({ Bucket: this.name, Key: key }), deadline());
      return true;
    } catch (error) {
      if (hasErrorName(error, 'NotFound')) return false;
      throw error;
    }
  }

  /** S3 tells this only to a caller that may get the object's retention and legal hold. */
  async isLocked(key: string): Promise<boolean> {
    const head = await this.s3.send(new HeadObjectCommand({ Bucket: this.name, Key: key }), deadline());
    return head.ObjectLockLegalHoldStatus === 'ON' || Number(head.ObjectLockRetainUntilDate) > Date.now();
  }

  /** The objects directly below a prefix. */
  async entries(prefix: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    let token: string | undefined;
    do {
      const input = { Bucket: this.name, Prefix: prefix, Delimiter: '/', ContinuationToken: token };
      const page = await this.list(input);
      for (const { Key = '', Size = 0, LastModified } of page.Contents ?? []) {
        entries.push({ key: Key, bytes: Size, storedAtMs: Number(LastModified) });
      }
      token = page.NextContinuationToken;
    } while (token);
    return entries;
  }

  /** In lexicographic order. */
  async keys(prefix: string, after?: string): Promise<string[]> {
    const keys: string[] = [];
    for await (const page of this.pagesOfKeys(prefix, after)) keys.push(...page);
    return keys;
  }

  async *pagesOfKeys(prefix: string, after?: string): AsyncGenerator<string[]> {
    let token: string | undefined;
    do {
      const input = { Bucket: this.name, Prefix: prefix, StartAfter: after, ContinuationToken: token };
      const page = await this.list(input);
      yield (page.Contents ?? []).flatMap((object) => object.Key ?? []);
      token = page.NextContinuationToken;
    } while (token);
  }

  download(key: string, options?: TransferOptions): Promise<Readable> {
    return download(this.s3, { Bucket: this.name, Key: key }, options);
  }

  /** The object appears only if the stream ends without an error. */
  upload(key: string, body: AsyncIterable<Uint8Array>, options?: UploadOptions): Promise<void> {
    return upload(this.s3, { Bucket: this.name, Key: key }, body, options);
  }

  /** Deletes every version of every object. */
  async empty(): Promise<void> {
    for (;;) {
      const pages = await this.firstVersions();
      if (pages.length === 0) return;
      await Promise.all(pages.map((Objects) => this.removeVersions(Objects)));
    }
  }

  /** All are listed before any is deleted, so that no page begins at a version that has gone. */
  private async firstVersions(): Promise<ObjectIdentifier[][]> {
    const pages: ObjectIdentifier[][] = [];
    for (let from = {}; pages.length < PAGES_AT_ONCE;) {
      const page = await this.s3.send(new ListObjectVersionsCommand({ Bucket: this.name, ...from }), deadline(60_000));
      const versions = [...(page.Versions ?? []), ...(page.DeleteMarkers ?? [])];
      if (versions.length > 0) pages.push(versions.map(({ Key, VersionId }) => ({ Key, VersionId })));
      if (!page.IsTruncated) break;
      from = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
    }
    return pages;
  }

  /** What S3 was too busy for is listed again. */
  private async removeVersions(Objects: ObjectIdentifier[]): Promise<void> {
    const command = new DeleteObjectsCommand({ Bucket: this.name, Delete: { Objects, Quiet: true } });
    const { Errors = [] } = await this.s3.send(command, deadline(60_000));
    const refused = Errors.find(({ Code }) => Code !== 'SlowDown' && Code !== 'InternalError');
    if (refused) throw new Error(`Cannot delete ${this.url(refused.Key ?? '')}: ${refused.Message}`);
  }

  url(key: string): string {
    return `s3://${this.name}/${key}`;
  }

  /** S3's own errors say what they are about. That of a broken connection is one word. */
  private async list(input: ListObjectsV2CommandInput): Promise<ListObjectsV2CommandOutput> {
    try {
      return await this.s3.send(new ListObjectsV2Command(input), deadline());
    } catch (cause) {
      if (cause instanceof S3ServiceException) throw cause;
      throw new Error(`Cannot list ${this.url(input.Prefix ?? '')}`, { cause });
    }
  }

  private async putIf(key: string, value: object, condition: Condition): Promise<boolean> {
    try {
      await this.put(key, value, condition);
      return true;
    } catch (error) {
      if (hasErrorName(error, 'PreconditionFailed', 'NoSuchKey')) return false;
      throw error;
    }
  }

  private async put(key: string, value: object, condition: Condition): Promise<void> {
    const object = { Bucket: this.name, Key: key, Body: JSON.stringify(value), ContentType: 'application/json' };
    await this.s3.send(retriedOnConflict(new PutObjectCommand({ ...object, ...condition })), deadline());
  }
}

interface Condition {
  readonly IfMatch?: string;
  readonly IfNoneMatch?: string;
}
