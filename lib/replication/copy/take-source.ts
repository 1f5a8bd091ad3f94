import { readAuth } from '../../etcd/auth';
import { EtcdClient } from '../../etcd/client';
import { ClusterConnection, isRefusal } from '../../etcd/grpc/cluster-connection';
import { withScratchEtcd, type ScratchEtcd } from '../../etcd/programs/scratch-etcd';
import { PermanentError } from '../../model/errors';
import type { SourceCluster } from '../../model/replication/source-cluster';
import { minorOf } from '../../model/upgrades/version';
import type { Checked } from '../../snapshots/digest';
import { saveEtcdSnapshot } from '../../snapshots/etcd-snapshot';
import type { Through } from '../../snapshots/source';
import { migrate } from '../migrate/migration';
import { v2Path, v2Source } from '../migrate/source';

const STATUS_DEADLINE_MS = 10_000;

export interface Destination {
  readonly file: string;
  /** Of the cluster that will run on it. */
  readonly version: string;
  readonly quotaBytes: number;
  /** Gives what the snapshot passes through, once its size is known. */
  readonly through: (totalBytes: number) => Through;
}

/** Saves a source's snapshot, having first checked all that would make the copy fail later. It holds `revision` at least. */
export async function snapshotSource(
  source: ClusterConnection,
  to: Destination,
): Promise<Checked & { revision: number }> {
  const client = new EtcdClient(await source.attempt(({ target }) => Promise.resolve(target)));
  try {
    const { version, databaseBytes, revision } = await client.status(STATUS_DEADLINE_MS);
    if (minorOf(version) < 1) throw new PermanentError(`The source runs etcd ${version}. A copy needs 3.1 or later.`);
    if (minorOf(version) > minorOf(to.version)) {
      throw new PermanentError(
        `etcd ${to.version} must not run on a copy of ${version}. Set version to that or later.`,
      );
    }
    if (databaseBytes >= to.quotaBytes) {
      throw new PermanentError(
        `The source has ${databaseBytes} bytes, and the quota is ${to.quotaBytes}. Raise quota.`,
      );
    }
    await readAuth(source);
    return { ...(await saveEtcdSnapshot(client, to.file, to.through(databaseBytes))), revision };
  } catch (cause) {
    if (!isRefusal(cause, /permission denied/)) throw cause;
    throw new PermanentError("Cannot read the source: its user must have etcd's root role", { cause });
  } finally {
    client.close();
  }
}

export interface Converted extends Checked {
  /** v2's index. Its clients took that for a revision. */
  readonly index: number;
  readonly notes: readonly string[];
}

/** Saves a source's v2 keys as a v3 snapshot, by way of an etcd on an empty directory. */
export function convertV2(
  source: ClusterConnection,
  { prefix, hidden }: NonNullable<SourceCluster['v2']>,
  to: ScratchEtcd & { readonly file: string; readonly say: (phase: string, done: number, total?: number) => void },
): Promise<Converted> {
  return withScratchEtcd({ ...to, isWrittenTo: true }, async (client) => {
    const target = new ClusterConnection([client.connection.target], { name: 'the new cluster' });
    try {
      const { revision, notes } = await migrate(v2Source(source, v2Path(prefix), hidden.map(v2Path)), target, {
        overwrite: false,
        deleteOthers: false,
        statePrefix: '/',
        onProgress: ({ phase, done, total }) => to.say(`${phase}ing its v2 keys`, done, total),
      });
      return { ...(await saveEtcdSnapshot(client, to.file)), index: revision, notes };
    } finally {
      target.close();
    }
  });
}
