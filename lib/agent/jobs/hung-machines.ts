import { silentAmong, type Holder } from '../../model/upkeep/hung-machines';
import type { Node } from '../node';
import type { Result, Terms } from './tools';

export async function findSilent(
  { instance, state, self }: Node,
  { members }: Terms<'findSilent'>,
): Result<'findSilent'> {
  const holders: Holder[] = [];
  for (const { name, volumeId } of members) {
    const instanceId = await instance.holderOf(volumeId);
    if (instanceId) holders.push({ member: name, instanceId });
  }
  return silentAmong(holders, await state.readReports([self, ...members]), self.name);
}

export async function terminate({ instance, log }: Node, { holder }: Terms<'terminate'>): Result<'terminate'> {
  log.write(
    'error',
    `terminating ${holder.instanceId}, which has the volume of ${holder.member} and gives no sign of life`,
  );
  await instance.terminateByForce(holder.instanceId);
}
