import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { disturbsMembers, whyForbidden } from '../model/change-check';
import { messageOf } from '../model/errors';
import { firstRecord } from '../model/record';
import { Request, SPEC_FORMAT } from '../model/spec';
import { isRollingBack } from '../model/stack-status';
import { unhealthyMembers } from '../model/status';
import { bucketOf, stacks } from './clients';
import { copyRelease } from './copy-release';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ request: Request, allowUnhealthyChanges: z.stringbool() });

/** Long enough for the agents to notice that a member is back. */
const HEALTH_PATIENCE_MS = 10_000;

/** The first step of a deploy: refuses what is unsafe, then tells the agents what the template asks for. */
export async function handleSpec(event: ResourceEvent): Promise<ResourceResult> {
  const state = new StateStore(bucketOf(event.ResourceProperties));
  const result = { physicalId: state.bucket.name };
  const { request, allowUnhealthyChanges } = Properties.parse(event.ResourceProperties);
  const publish = async (): Promise<void> => {
    await Promise.all(request.releases.map((release) => retry(() => copyRelease(release, state.bucket))));
    if (event.RequestType === 'Create') await retry(() => state.createRecord(firstRecord(request)));
    const spec = { ...request, format: SPEC_FORMAT, stackId: event.StackId, attempt: event.RequestId };
    await retry(() => state.writeSpec(spec));
  };

  if (event.RequestType === 'Delete') {
    await logLastReports(state, request).catch(logAndCarryOn);
  } else if (event.RequestType === 'Create') {
    await publish();
  } else if (isRollingBack(await retry(() => stacks.status(event.StackId)))) {
    await publish().catch(logAndCarryOn);
  } else {
    const before = Properties.parse(event.OldResourceProperties).request;
    const forbidden = whyForbidden(before, request, (await retry(() => state.readRecord()))?.value);
    if (forbidden) throw new Error(forbidden);
    if (!allowUnhealthyChanges && disturbsMembers(before, request)) await requireHealth(state, before);
    await publish();
  }
  return result;
}

async function requireHealth(state: StateStore, { members }: Request): Promise<void> {
  const names = members.map((member) => member.name);
  const complaint = await lastingComplaint(async () => {
    const unhealthy = unhealthyMembers(names, await state.readReports(members));
    return unhealthy.map(({ name, reason }) => `${name}: ${reason}`).join('; ') || undefined;
  }, HEALTH_PATIENCE_MS);
  if (complaint) {
    throw new Error(
      `The cluster is not healthy, so no member was touched. Mend it first, or set allowUnhealthyChanges if this deploy is the cure. ${complaint}`,
    );
  }
}

/** When a first deploy fails, the state bucket goes with it. This function's log stays, and has the reasons in full. */
async function logLastReports(state: StateStore, { members }: Request): Promise<void> {
  for (const { status } of (await state.readReports(members)).values())
    console.log(JSON.stringify({ lastStatus: status }));
}

/** A rollback or a delete must finish whatever happens. */
function logAndCarryOn(error: unknown): void {
  console.error(JSON.stringify({ ignored: messageOf(error) }));
}
