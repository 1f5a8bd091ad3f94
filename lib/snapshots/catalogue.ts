import { Readable } from 'node:stream';
import * as z from 'zod';
import type { Bucket } from '../aws/bucket';
import { DigestCheck } from './digest';
import { seal, unseal, type SnapshotIdentity, type SnapshotRecipient } from './file-format';

export const Manifest = z.looseObject({
  format: z.number(),
  createdAt: z.iso.datetime(),
  clusterId: z.string(),
  generation: z.number(),
  /** The snapshot holds every write up to this revision. etcd's stream does not say exactly where it ends. */
  revision: z.number(),
  etcdVersion: z.string(),
  member: z.string(),
  /** The KMS key ARNs and age public keys that open it. */
  encryptedTo: z.array(z.string()),
  /** The size of the plain snapshot, and etcd's digest of it. */
  bytes: z.number(),
  sha256: z.string(),
});
export type Manifest = z.infer<typeof Manifest>;

export type SnapshotOrigin = Pick<
  Manifest,
  'createdAt' | 'clusterId' | 'generation' | 'revision' | 'etcdVersion' | 'member' | 'encryptedTo'
>;

export interface Snapshot {
  /** The key of the snapshot file. */
  readonly key: string;
  readonly manifest: Manifest;
}

const MANIFEST_FORMAT = 1;
const FILE_SUFFIX = '.db.zst.age';
const MANIFEST_SUFFIX = '.json';
const MANIFEST_NAME = /^\d{4}-\d{19}-\d{8}T\d{6}Z-[a-z0-9-]+\.json$/;

/** Fixed widths make S3's order the order of generation, then revision. Time only breaks ties. */
function stemOf({ generation, revision, createdAt, member }: SnapshotOrigin): string {
  const time = createdAt.replace(/[-:]|\.\d+/g, '');
  return [String(generation).padStart(4, '0'), String(revision).padStart(19, '0'), time, member].join('-');
}

function manifestKeyOf(fileKey: string): string {
  return fileKey.slice(0, -FILE_SUFFIX.length) + MANIFEST_SUFFIX;
}

export function isSnapshotKey(key: string): boolean {
  return key.endsWith(FILE_SUFFIX);
}

/** The snapshots below one prefix. A snapshot exists once its manifest does, and that is written last. */
export class Catalogue {
  constructor(
    readonly bucket: Bucket,
    readonly prefix: string,
  ) {}

  async publish(
    stream: AsyncIterable<Uint8Array>,
    recipients: readonly SnapshotRecipient[],
    origin: SnapshotOrigin,
  ): Promise<Snapshot> {
    const key = this.prefix + stemOf(origin) + FILE_SUFFIX;
    const check = new DigestCheck();
    await this.bucket.upload(key, Readable.from(await seal(check.verify(stream), recipients)));
    const manifest: Manifest = { format: MANIFEST_FORMAT, ...origin, ...check.result };
    await this.bucket.write(manifestKeyOf(key), manifest);
    return { key, manifest };
  }

  /** Newest first. */
  async list(): Promise<Snapshot[]> {
    const keys = await this.fileKeys();
    const snapshots: (Snapshot | undefined)[] = [];
    while (keys.length > 0) snapshots.push(...(await Promise.all(keys.splice(0, 32).map((key) => this.find(key)))));
    return snapshots.filter((snapshot) => snapshot !== undefined);
  }

  /** Given the newest that the caller knows of, it lists only what is newer. */
  async newest(known?: Snapshot): Promise<Snapshot | undefined> {
    const [key] = await this.fileKeys(known && manifestKeyOf(known.key));
    return key ? this.find(key) : known;
  }

  async find(key: string): Promise<Snapshot | undefined> {
    const stored = await this.bucket.read(manifestKeyOf(key), Manifest);
    return stored && { key, manifest: stored.value };
  }

  /** The plain etcd snapshot. It is whole only if the stream ends without an error. */
  async *read({ key, manifest }: Snapshot, identities: readonly SnapshotIdentity[]): AsyncGenerator<Uint8Array> {
    const check = new DigestCheck();
    const file = await this.bucket.download(key);
    try {
      yield* check.verify(unseal(file, identities));
    } finally {
      file.destroy();
    }
    if (check.result.sha256 !== manifest.sha256) throw new Error('it is not the snapshot that its manifest describes');
  }

  private async fileKeys(after?: string): Promise<string[]> {
    return (await this.bucket.keys(this.prefix, after))
      .filter((key) => MANIFEST_NAME.test(key.slice(this.prefix.length)))
      .map((key) => key.slice(0, -MANIFEST_SUFFIX.length) + FILE_SUFFIX)
      .reverse();
  }
}
