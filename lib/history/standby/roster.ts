// The users, roles and leases of a running etcd, as its file has them.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { readAuth } from '../../etcd/auth';
import { changeAuth } from '../../etcd/auth-changes';
import type { Database } from '../../etcd/database';
import { BusyDatabaseError } from '../../etcd/database/bolt-reader';
import { decodeAccess } from '../../etcd/database/stored-auth';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { listLeases } from '../../etcd/leases';
import type { Leases } from '../../model/history/roster';
import { changesToMatch, type StoredAuth } from '../../model/standby/access-mirror';

const LOOK_EVERY_MS = 30;
/** etcd commits to its file ten times a second. */
const COMMITS_WITHIN_MS = 10_000;

/** One member's etcd, and the file that it writes. */
export interface OwnEtcd {
  readonly cluster: ClusterConnection;
  readonly database: Database;
}

/** With every change that had been acknowledged before this call. 3.4 tells no auth revision, so there it may lag by a commit. */
export async function currentAuth({ cluster, database }: OwnEtcd, signal: AbortSignal): Promise<StoredAuth> {
  return untilCommitted(signal, async () => {
    const { enabled, revision } = await readAuth(cluster, () => false);
    const { access } = database.read();
    return access.enabled === enabled && access.revision === (revision ?? access.revision)
      ? decodeAccess(access)
      : undefined;
  });
}

/** For a fenced etcd, whose leases stand still. */
export async function currentLeases({ cluster, database }: OwnEtcd, signal: AbortSignal): Promise<Leases> {
  const ids = (await listLeases(cluster)) ?? [];
  return untilCommitted(signal, () => {
    const leases = database.leases();
    return leases.size === ids.length && ids.every((id) => leases.has(id)) ? leases : undefined;
  });
}

export async function mirrorAuth(own: OwnEtcd, wanted: StoredAuth, signal: AbortSignal): Promise<void> {
  for (const change of changesToMatch(await currentAuth(own, signal), wanted)) {
    signal.throwIfAborted();
    // etcd adds a user only with a password, and its hash can be set afterwards.
    const password = change.kind === 'addUser' && wanted.hashes.has(change.user) ? randomUUID() : undefined;
    await changeAuth(own.cluster, change, password);
  }
}

async function untilCommitted<T>(signal: AbortSignal, look: () => Promise<T | undefined> | T | undefined): Promise<T> {
  for (const giveUpAtMs = performance.now() + COMMITS_WITHIN_MS; performance.now() < giveUpAtMs;) {
    try {
      const found = await look();
      if (found !== undefined) return found;
    } catch (error) {
      if (!(error instanceof BusyDatabaseError)) throw error;
    }
    await sleep(LOOK_EVERY_MS, undefined, { signal });
  }
  throw new Error("etcd's file does not show its users, roles and leases");
}
