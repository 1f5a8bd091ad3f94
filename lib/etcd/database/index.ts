import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'protobufjs';
import { versionOf, type Access, type Leases } from '../../model/history/roster';
import { inSlices } from '../../os/in-slices';
import type { WatchEvent } from '../grpc/data-protocol';
import type { Entry } from './bolt-layout';
import { BoltFile, DamagedDatabaseError, entriesOf, readBolt } from './bolt-reader';
import { replaceBuckets, spliceBucket } from './bolt-writer';
import { changesIn, compactedIn, entriesFor, KEY_BUCKET, revisionIn, revisionOf, type StoredChange } from './revisions';

export { BusyDatabaseError } from './bolt-reader';

const LEASE = parse('syntax = "proto3"; message Lease { int64 id = 1; int64 ttl = 2; }').root.lookupType('Lease');

/**
 * etcd's database, in a data directory or as a plain snapshot, for what its API does not give or take: password hashes,
 * the changes that no watch shows, and a lease's time. A running etcd's may be read, and lags by up to 100 ms.
 */
export class Database {
  static inDataDirectory(directory: string): Database {
    return new Database(join(directory, 'member', 'snap', 'db'));
  }

  constructor(private readonly path: string) {}

  /** Both as of one commit. Users and roles are read only if they may differ from `known`. */
  read(known?: Access): { revision: number; access: Access } {
    return readBolt(this.path, (file) => ({ revision: revisionIn(file), access: accessIn(file, known) }));
  }

  /** Every revision from `compacted` to `revision` is in it. */
  reach(): { revision: number; compacted: number } {
    return readBolt(this.path, (file) => ({ revision: revisionIn(file), compacted: compactedIn(file) }));
  }

  /** The last that it holds a change for, which is what etcdutl raises. A compaction can leave it below the cluster's. */
  lastStoredRevision(): number {
    const last = readBolt(this.path, (file) => file.lastKey(KEY_BUCKET));
    return last ? revisionOf(last) : 0;
  }

  /** In order, each only until the next. Only for a file that no etcd has open. */
  async *changes(signal: AbortSignal): AsyncGenerator<StoredChange> {
    const handle = await open(this.path);
    try {
      yield* inSlices(changesIn(new BoltFile(handle.fd)), signal);
    } finally {
      await handle.close();
    }
  }

  leases(): Leases {
    return new Map(
      readBolt(this.path, (file) => [...file.leaves('lease')])
        .flatMap(entriesOf)
        .map(leaseOf),
    );
  }

  /** The version, such as `3.5.0`, at which the cluster that wrote it ran. */
  clusterVersion(): string | undefined {
    return readBolt(this.path, (file) => file.get('cluster', 'clusterVersion')?.toString());
  }

  replaceAccess({ enabled, revision, users, roles }: Access): Promise<void> {
    const entries = (stored: Access['users']): Entry[] =>
      stored.map(([key, value]) => ({ key: Buffer.from(key, 'base64'), value: Buffer.from(value, 'base64') }));
    const auth = [
      { key: Buffer.from('authEnabled'), value: Buffer.of(Number(enabled)) },
      { key: Buffer.from('authRevision'), value: bigEndian(revision) },
    ];
    return replaceBuckets(this.path, { auth, authUsers: entries(users), authRoles: entries(roles) });
  }

  /** A key whose lease is left out would never expire. */
  replaceLeases(leases: Leases): Promise<void> {
    const lease = [...leases].map(([id, ttl]) => ({
      key: bigEndian(id),
      value: Buffer.from(LEASE.encode(LEASE.fromObject({ id, ttl })).finish()),
    }));
    return replaceBuckets(this.path, { lease });
  }

  /** Drops the revisions after `last`, and adds these, which must follow on from it. */
  rewriteRevisions(last: number, added: AsyncIterable<readonly WatchEvent[]>, signal: AbortSignal): Promise<void> {
    async function* entries(): AsyncGenerator<Entry[]> {
      for await (const changes of added) yield entriesFor(changes);
    }
    return spliceBucket(this.path, KEY_BUCKET, (key) => revisionOf(key) <= last, entries(), signal);
  }
}

function accessIn(file: BoltFile, known?: Access): Access {
  const enabled = file.get('auth', 'authEnabled')?.[0] === 1;
  const revision = Number(file.get('auth', 'authRevision')?.readBigUInt64BE() ?? 0);
  if (known && versionOf(known) === versionOf({ enabled, revision })) return known;
  const stored = (bucket: string): Access['users'] =>
    file.entries(bucket).map(({ key, value }) => [key.toString('base64'), value.toString('base64')]);
  return { enabled, revision, users: stored('authUsers'), roles: stored('authRoles') };
}

function leaseOf({ key, value }: Entry): [id: string, seconds: number] {
  try {
    return [key.readBigInt64BE().toString(), Number((LEASE.decode(value) as { ttl?: unknown }).ttl)];
  } catch {
    throw new DamagedDatabaseError('a lease cannot be read');
  }
}

function bigEndian(number: number | string): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(number));
  return bytes;
}
