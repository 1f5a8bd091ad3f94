import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { ClusterRecord } from './record';
import { Request } from './spec';

/** What a deploy is about to ask for, as far as that is known before any launch template is touched. */
export const Proposal = Request.pick({ version: true, releases: true, settings: true }).extend({
  members: z.array(
    z.object({
      name: z.string(),
      address: z.string(),
      volumeId: z.string(),
      /** Changes when the member's machine would be replaced. */
      machine: z.string(),
    }),
  ),
});
export type Proposal = z.infer<typeof Proposal>;

/** Why an update must not go ahead, whatever the cluster's health. */
export function whyForbidden(before: Proposal, after: Proposal, record: ClusterRecord | undefined): string | undefined {
  const running = record ?? before;
  if (after.version !== running.version) {
    return `The cluster runs etcd ${running.version}, and cdk-etcd cannot change that in place. Set version back to ${running.version}.`;
  }
  if (!isDeepStrictEqual(after.settings, running.settings)) {
    return `cdk-etcd cannot change the quota of a running cluster. Set quota back to ${running.settings.quotaBytes} bytes.`;
  }
  for (const member of after.members) {
    const old = before.members.find(({ name }) => name === member.name);
    if (old && (old.address !== member.address || old.volumeId !== member.volumeId)) {
      return `Member ${member.name} would lose its address or its volume, because its subnet changed. Put vpcSubnets back, or add a node group with a new name.`;
    }
  }
  if (!record && disturbsMembers(before, after)) {
    return 'record.json is missing from the state bucket, so members cannot change. Restore its last version.';
  }
  return undefined;
}

/** Whether an update replaces a machine, or adds or removes a member. */
export function disturbsMembers(before: Proposal, after: Proposal): boolean {
  const machines = (proposal: Proposal): string[] =>
    proposal.members.map((member) => `${member.name} ${member.machine}`).sort();
  return !isDeepStrictEqual(machines(before), machines(after));
}
