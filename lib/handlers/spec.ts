import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { messageOf } from '../model/errors';
import { firstRecord } from '../model/record';
import { Request, SPEC_FORMAT } from '../model/spec';
import { bucketOf, isPartOfRollback } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ request: Request });

/** Tells the agents what the template asks for. */
export async function handleSpec(event: ResourceEvent): Promise<ResourceResult> {
  const state = new StateStore(bucketOf(event.ResourceProperties));
  const { request } = Properties.parse(event.ResourceProperties);
  const spec = { ...request, format: SPEC_FORMAT, stackId: event.StackId, attempt: event.RequestId };
  try {
    if (event.RequestType === 'Create') await retry(() => state.createRecord(firstRecord(request)));
    await (event.RequestType === 'Delete' ? logLastReports(state, request) : retry(() => state.writeSpec(spec)));
  } catch (error) {
    // A delete or a rollback must finish whatever happens.
    if (event.RequestType !== 'Delete' && !(await isPartOfRollback(event))) throw error;
    console.error(JSON.stringify({ ignored: messageOf(error) }));
  }
  return { physicalId: state.bucket.name };
}

/** When a first deploy fails, the state bucket goes with it. This function's log stays, and has the reasons in full. */
async function logLastReports(state: StateStore, { members }: Request): Promise<void> {
  for (const { status } of (await state.readReports(members)).values()) {
    console.log(JSON.stringify({ lastStatus: status }));
  }
}
