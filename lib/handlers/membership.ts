import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { messageOf } from '../model/errors';
import { bucketOf } from './clients';
import { awaitClosing } from './closing';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ member: z.string(), volumeId: z.string() });

const LEAVING_PATIENCE_MS = 10 * 60_000;
/** Counted from the handler's start, and well inside Lambda's limit. */
const CLOSING_PATIENCE_MS = 12 * 60_000;

/**
 * CloudFormation deletes this before the member's machine, which gives the agents time to take it out of etcd or, if the
 * whole cluster is going, to save its last writes.
 */
export async function handleMembership(event: ResourceEvent): Promise<ResourceResult> {
  const { member, volumeId } = Properties.parse(event.ResourceProperties);
  const result = { physicalId: volumeId };
  if (event.RequestType !== 'Delete') return result;

  const giveUpAtMs = performance.now() + CLOSING_PATIENCE_MS;
  const state = new StateStore(bucketOf(event.ResourceProperties));
  const spec = await retry(() => state.readSpec());
  if (!spec) return result;

  const announce = (): Promise<void> => retry(() => state.announceDeparture(volumeId, member));
  // The spec would have dropped this member first, unless the whole cluster is going or a rollback could not write it.
  if (spec.members.some((wanted) => wanted.volumeId === volumeId)) {
    await announce().catch((error: unknown) => console.error(JSON.stringify({ ignored: messageOf(error) })));
  } else {
    await announce();
    if ((await awaitLeaving(state, member, volumeId)) === 'left') return result;
  }
  await awaitClosing(state, giveUpAtMs);
  return result;
}

/** A stack whose rollback failed may be deleted with members that the spec has dropped. Nobody removes those. */
async function awaitLeaving(state: StateStore, member: string, volumeId: string): Promise<'left' | 'closing'> {
  let isClosing = false;
  const complaint = await lastingComplaint(async () => {
    const record = (await state.readRecord())?.value;
    if (!record) return 'the record is missing';
    if (!record.members.some((each) => each.volumeId === volumeId)) return undefined;
    isClosing = (await state.readSpec())?.closing !== undefined;
    return isClosing ? undefined : 'the others have not removed it';
  }, LEAVING_PATIENCE_MS);
  if (complaint) throw new Error(`${member} is still a member of etcd: ${complaint}. Run cdk-etcd status to see why.`);
  return isClosing ? 'closing' : 'left';
}
