import { createHash } from 'node:crypto';
import { FENCE_MARK } from '../model/layout';
import { NO_LEASE } from '../model/replication/migration';
import { isRefusal, type ClusterConnection } from './grpc/cluster-connection';
import { DATA_METHODS } from './grpc/data-protocol';
import { ALARM_ACTIONS, ALARM_KINDS, METHODS } from './grpc/protocol';
import { currentRevision } from './kv';
import { LEASE_NOT_FOUND } from './leases';

/**
 * etcd's CORRUPT alarm, under an id that no member has. It stops the whole cluster's writes, deletes and lease expiries.
 * Reads, watches, renewals and snapshots go on, and so do changes to users and roles. It survives restarts, and travels
 * in a snapshot. Before etcd 3.6 it also lets any client change users and roles, until a member restarts.
 */
export class Fence {
  private readonly alarm: { readonly memberId: string; readonly alarm: number };

  /** Each `name` is a fence of its own, so that lifting one late cannot lift the next. */
  constructor(
    private readonly cluster: ClusterConnection,
    name: string,
  ) {
    const hex = FENCE_MARK + createHash('sha256').update(name).digest('hex').slice(0, 8);
    this.alarm = { memberId: BigInt(`0x${hex}`).toString(), alarm: ALARM_KINDS.indexOf('CORRUPT') };
  }

  /** Returns the revision at which the cluster stands. */
  async raise(): Promise<number> {
    await this.cluster.call(METHODS.alarm, { ...this.alarm, action: ALARM_ACTIONS.raise });
    return currentRevision(this.cluster);
  }

  /** Before etcd 3.6 a NOSPACE alarm that comes or goes displaces it. It must then be lifted to be raised again. */
  async holdsAt(revision: number): Promise<boolean> {
    try {
      // The one write that changes nothing if it gets through.
      await this.cluster.call(DATA_METHODS.revoke, { id: NO_LEASE });
    } catch (error) {
      if (isRefusal(error, /corrupt cluster/)) return (await currentRevision(this.cluster)) === revision;
      if (!isRefusal(error, LEASE_NOT_FOUND)) throw error;
    }
    return false;
  }

  /** Whether the cluster has another fence of cdk-etcd's. */
  async hasRival(): Promise<boolean> {
    const { alarms } = await this.cluster.call(METHODS.alarm, { action: ALARM_ACTIONS.list });
    return alarms.some(
      ({ memberId }) => memberId !== this.alarm.memberId && BigInt(memberId).toString(16).startsWith(FENCE_MARK),
    );
  }

  /** Other alarms stay. */
  async lift(): Promise<void> {
    await this.cluster.call(METHODS.alarm, { ...this.alarm, action: ALARM_ACTIONS.disarm });
  }
}
