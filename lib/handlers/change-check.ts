import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import {
  disturbsMembers,
  Proposal,
  whyCreationForbidden,
  whyForbidden,
  whyQuotaTooSmall,
  whyUnready,
  type Change,
} from '../model/deploy/change-check';
import { planFor, releasesFor } from '../model/upgrades/release-supply';
import { bucketOf, isPartOfRollback } from './clients';
import { copyRelease } from './copy-release';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({
  proposal: Proposal,
  allowUnhealthyChanges: z.stringbool(),
  allowDowngrade: z.stringbool().default(false),
  skipStages: z.stringbool().default(false),
  hasKey: z.stringbool().optional(),
});

/** Long enough for the agents to notice that a member is back. */
const HEALTH_PATIENCE_MS = 10_000;

/** The first step of a deploy: refuses what is unsafe, and fetches what the rest will need. */
export async function handleChangeCheck(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'check' };
  if (event.RequestType === 'Delete' || (await isPartOfRollback(event))) return result;

  const state = new StateStore(bucketOf(event.ResourceProperties));
  const { proposal, allowUnhealthyChanges, allowDowngrade, skipStages, hasKey } = Properties.parse(
    event.ResourceProperties,
  );
  let running = proposal.version;
  if (event.RequestType === 'Update') {
    const { proposal: before, hasKey: hadKey } = Properties.parse(event.OldResourceProperties);
    // A rollback would bring back roles that cannot read what this deploy had written under the key.
    if (hasKey && hadKey === undefined)
      throw new Error('Deploy this release of cdk-etcd first, and add encryptionKey in a second deploy.');
    const record = (await retry(() => state.readRecord()))?.value;
    const stackName = event.StackId.split('/')[1] ?? '';
    const change = { stackName, before, after: proposal, record, allowDowngrade, skipStages };
    const forbidden =
      whyForbidden(change) ?? whyQuotaTooSmall(change, await retry(() => state.readReports(before.members)));
    if (forbidden) throw new Error(forbidden);
    if (!allowUnhealthyChanges && disturbsMembers(change)) await requireHealth(state, change);
    running = (record ?? before).version;
  } else {
    const forbidden = whyCreationForbidden(proposal);
    if (forbidden) throw new Error(forbidden);
  }
  const plan = planFor(proposal, running, allowDowngrade);
  const releases = releasesFor(proposal, plan.ok ? plan.hops : []);
  await Promise.all(
    releases.map((release) =>
      retry(() => copyRelease(release, state.bucket)).catch((cause: unknown) => {
        if (release.version === proposal.version) throw cause;
        const use = 'on the way to that version, or to restore its snapshots';
        throw new Error(`etcd ${proposal.version} needs ${release.version} ${use}. See extraReleases`, { cause });
      }),
    ),
  );
  return result;
}

async function requireHealth(state: StateStore, change: Change): Promise<void> {
  const complaint = await lastingComplaint(async () => {
    const [record, reports] = await Promise.all([state.readRecord(), state.readReports(change.before.members)]);
    return whyUnready({ ...change, record: record?.value }, reports);
  }, HEALTH_PATIENCE_MS);
  if (complaint) {
    throw new Error(
      `The cluster is not healthy, so no member was touched. Mend it first, or set allowUnhealthyChanges if this deploy is the cure. ${complaint}`,
    );
  }
}
