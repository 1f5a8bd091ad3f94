import type { Alarm, EtcdClient } from './client';

/** The id is `cdk-etcd` in ASCII. No member has it, which tells a fence from a real finding of corruption. */
const FENCE: Alarm = { memberId: '63646b2d65746364', kind: 'CORRUPT' };

/**
 * Stops the whole cluster's writes, deletes and lease expiries, and returns the revision at which it stands. Reads,
 * watches and snapshots go on, and so do changes to users and roles. The fence survives restarts, and travels in a
 * snapshot. Before etcd 3.6 a NOSPACE alarm that comes or goes displaces it, so read the revision again at the end.
 * There too, until a member restarts, it lets any client change users and roles: with auth on, shut clients out first.
 */
export async function raiseFence(client: EtcdClient): Promise<number> {
  await client.setAlarm('raise', FENCE);
  return client.quorumRead();
}

/** Other alarms stay. A fence that was displaced must be lifted before it can be raised again. */
export function liftFence(client: EtcdClient): Promise<void> {
  return client.setAlarm('disarm', FENCE);
}
