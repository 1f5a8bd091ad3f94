import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { disturbsMembers, Proposal, whyForbidden } from '../model/change-check';
import { unhealthyMembers } from '../model/status';
import { bucketOf, isPartOfRollback } from './clients';
import { copyRelease } from './copy-release';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ proposal: Proposal, allowUnhealthyChanges: z.stringbool() });

/** Long enough for the agents to notice that a member is back. */
const HEALTH_PATIENCE_MS = 10_000;

/** The first step of a deploy: refuses what is unsafe, and fetches what the rest will need. */
export async function handleChangeCheck(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'check' };
  if (event.RequestType === 'Delete' || (await isPartOfRollback(event))) return result;

  const state = new StateStore(bucketOf(event.ResourceProperties));
  const { proposal, allowUnhealthyChanges } = Properties.parse(event.ResourceProperties);
  if (event.RequestType === 'Update') {
    const before = Properties.parse(event.OldResourceProperties).proposal;
    const forbidden = whyForbidden(before, proposal, (await retry(() => state.readRecord()))?.value);
    if (forbidden) throw new Error(forbidden);
    if (!allowUnhealthyChanges && disturbsMembers(before, proposal)) await requireHealth(state, before);
  }
  await Promise.all(proposal.releases.map((release) => retry(() => copyRelease(release, state.bucket))));
  return result;
}

async function requireHealth(state: StateStore, { members }: Proposal): Promise<void> {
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
