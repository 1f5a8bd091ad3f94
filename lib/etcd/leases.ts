import { status, type ServiceError } from '@grpc/grpc-js';
import { isRefusal, type ClusterConnection } from './grpc/cluster-connection';
import { EtcdError } from './grpc/connection';
import { DATA_METHODS, type DataMessages } from './grpc/data-protocol';

const RENEW_DEADLINE_MS = 10_000;
export const LEASE_NOT_FOUND = /lease not found/;

export interface LeaseTime {
  readonly grantedSeconds: number;
  /** Rounded down. */
  readonly secondsLeft: number;
  /** Its time is up and it has not been revoked, which lasts under a fence. */
  readonly hasRunOut: boolean;
}

/** As etcdctl shows it. */
export function showLease(id: string): string {
  return BigInt(id).toString(16);
}

/** Undefined if the lease is gone. */
export async function leaseTime(cluster: ClusterConnection, id: string): Promise<LeaseTime | undefined> {
  try {
    const { ttl, grantedTtl } = await cluster.call(DATA_METHODS.leaseTime, { id, keys: false });
    const grantedSeconds = Number(grantedTtl);
    // Just after an election a member can report centuries, and one that is about to revoke it less than nothing.
    const secondsLeft = Math.max(0, Math.min(Number(ttl), grantedSeconds));
    return grantedSeconds > 0 ? { grantedSeconds, secondsLeft, hasRunOut: Number(ttl) < 0 } : undefined;
  } catch (error) {
    // etcd 3.1 answers so.
    if (isRefusal(error, LEASE_NOT_FOUND)) return undefined;
    throw error;
  }
}

/** False if a lease with this id was there already. */
export async function grantLease(cluster: ClusterConnection, id: string, seconds: number): Promise<boolean> {
  try {
    await cluster.call(DATA_METHODS.grant, { id, ttl: seconds });
    return true;
  } catch (error) {
    if (isRefusal(error, /lease already exists/)) return false;
    throw error;
  }
}

/** Undefined before etcd 3.3, which cannot list them. */
export async function listLeases(cluster: ClusterConnection): Promise<string[] | undefined> {
  try {
    return (await cluster.call(DATA_METHODS.leases, {})).leases.map(({ id }) => id);
  } catch (error) {
    if (error instanceof EtcdError && error.code === status.UNIMPLEMENTED) return undefined;
    throw error;
  }
}

/** Starts each lease's time again, and gives the seconds that each now has: 0 if it is gone. */
export async function renewLeases(cluster: ClusterConnection, ids: readonly string[]): Promise<Map<string, number>> {
  const renewed = new Map<string, number>();
  if (ids.length === 0) return renewed;
  const { path, encode, decode } = DATA_METHODS.keepAlive;
  return cluster.attempt(async (connection) => {
    const [metadata, deadline] = [await connection.metadata(), Date.now() + RENEW_DEADLINE_MS + ids.length];
    const stream = connection.grpc.makeBidiStreamRequest(path, encode, decode, metadata, { deadline });
    for (const id of ids) stream.write({ id });
    stream.end();
    try {
      for await (const { id, ttl } of stream as AsyncIterable<DataMessages['LeaseTime']>) {
        renewed.set(id, Math.max(0, Number(ttl)));
      }
    } catch (error) {
      const { code, details } = error as ServiceError;
      // An expired token is cured by a new connection, as a lost member is.
      throw new EtcdError({ code: code === status.UNAUTHENTICATED ? status.UNAVAILABLE : code, details });
    }
    return renewed;
  });
}
