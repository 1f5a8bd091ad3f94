import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { until } from '../sandbox/until';
import type { Account } from './account';

const PATIENCE_MS = 20 * 60_000;
const POLL_MS = 5_000;

export function untilHealthy(
  account: Account,
  also: (status: ClusterStatus) => unknown = () => true,
): Promise<ClusterStatus> {
  const probe = async () => {
    const status = await account.status();
    const isAtRest = status.health === 'healthy' && status.waitingFor.length === 0;
    assert(isAtRest && also(status), `It is ${status.health}: ${status.waitingFor.join('; ')}`);
    return status;
  };
  return until('the cluster to be healthy', probe, PATIENCE_MS, POLL_MS);
}

/** Writes for a few seconds, and returns the keys that etcd acknowledged. */
export async function writeSomeKeys(account: Account, prefix: string): Promise<string[]> {
  const keys = await account.askClient<string[]>({ action: 'write', prefix });
  assert(keys.length > 0, 'No write was acknowledged');
  return keys;
}

/** One list for each of the three members. */
export async function keysOnEachMember(account: Account, prefix: string): Promise<string[][]> {
  const lists = await account.askClient<string[][]>({ action: 'list', prefix });
  assert.equal(lists.length, 3, 'The DNS name should give three addresses');
  return lists;
}

/** Keeps writing while `work` runs, and then finds each acknowledged key on every member. */
export async function losingNoWrite(account: Account, work: () => Promise<void>): Promise<void> {
  const prefix = `${randomUUID().slice(0, 8)}/`;
  const acknowledged: string[] = [];
  let isWorking = true;
  const keepWriting = async () => {
    for (let round = 0; isWorking; round++) {
      acknowledged.push(...(await account.askClient<string[]>({ action: 'write', prefix: `${prefix}${round}/` })));
    }
  };
  // A deploy must end before a failure of the writer is acted on: a stack that is being updated cannot be deleted.
  const outcomes = await Promise.allSettled([work().finally(() => (isWorking = false)), keepWriting()]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;

  assert(acknowledged.length > 0, 'No write was acknowledged, so none could be lost');
  await untilHealthy(account);
  for (const keys of await keysOnEachMember(account, prefix)) {
    const present = new Set(keys);
    const lost = acknowledged.filter((key) => !present.has(key));
    assert.equal(lost.length, 0, `${lost.length} acknowledged writes were lost, such as ${lost[0]}`);
  }
  console.log(`Every member has all ${acknowledged.length} acknowledged writes.`);
}
