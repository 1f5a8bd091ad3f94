import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { bucketOf } from './clients';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ member: z.string(), volumeId: z.string() });

const LEAVING_PATIENCE_MS = 10 * 60_000;

/** CloudFormation deletes this before the member's machine, which gives the agents time to take it out of etcd. */
export async function handleMembership(event: ResourceEvent): Promise<ResourceResult> {
  const { member, volumeId } = Properties.parse(event.ResourceProperties);
  const result = { physicalId: volumeId };
  if (event.RequestType !== 'Delete') return result;

  const state = new StateStore(bucketOf(event.ResourceProperties));
  const spec = await retry(() => state.readSpec());
  // The spec would have dropped this member first, unless the whole cluster is going.
  if (!spec || spec.members.some((wanted) => wanted.volumeId === volumeId)) return result;

  await retry(() => state.announceDeparture(volumeId, member));
  const complaint = await lastingComplaint(async () => {
    const record = (await state.readRecord())?.value;
    if (!record) return 'the record is missing';
    return record.members.some((each) => each.volumeId === volumeId) ? 'the others have not removed it' : undefined;
  }, LEAVING_PATIENCE_MS);
  if (complaint) throw new Error(`${member} is still a member of etcd: ${complaint}. Run cdk-etcd status to see why.`);
  return result;
}
