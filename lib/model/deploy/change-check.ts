import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { whyStageSkipped } from '../certificates/trust';
import { whyFlagsRefused } from '../flags/extra-flags';
import { isCopying } from '../replication/copy';
import { isRestoring, type ClusterRecord } from '../state/record';
import { DesiredCluster } from '../state/spec';
import { freshStatus, unhealthyMembers, type Reports } from '../state/status';
import { planFor } from '../upgrades/release-supply';
import { describeRoll } from '../upgrades/roll';
import { refusesDowngrade, type UpgradeRefusal } from '../upgrades/upgrade-path';
import { minorOf, whyShunned } from '../upgrades/version';

/** What a deploy is about to ask for, as far as that is known before any of a member's resources is touched. */
export const Proposal = DesiredCluster.pick({
  dnsName: true,
  version: true,
  releases: true,
  releaseSite: true,
  settings: true,
}).extend({
  members: z.array(
    z.object({
      name: z.string(),
      subnetId: z.string(),
      volumeGiB: z.coerce.number(),
      volumeKeyArn: z.string().optional(),
      /** Changes when the member's machine would be replaced. */
      machine: z.string(),
    }),
  ),
});
export type Proposal = z.infer<typeof Proposal>;

/** An update, and the cluster that it would meet. */
export interface Change {
  readonly stackName: string;
  readonly before: Proposal;
  readonly after: Proposal;
  readonly record: ClusterRecord | undefined;
  readonly allowDowngrade: boolean;
  readonly skipStages?: boolean;
}

export function whyCreationForbidden({ version }: Pick<Proposal, 'version'>): string | undefined {
  const shunned = whyShunned(version);
  return shunned && `${shunned.reason} ${shunned.fix}`;
}

/** Why an update must not go ahead, whatever the cluster's health. */
export function whyForbidden(change: Change): string | undefined {
  const { before, after, record } = change;
  if (after.dnsName !== before.dnsName) {
    return `A new dnsName would cut off every client that uses the old one. Set it back to ${before.dnsName}.`;
  }
  if (!record && disturbsMembers(change)) {
    return 'record.json is missing from the state bucket, so members cannot change. Restore its last version.';
  }
  return whyVersionForbidden(change) ?? whyTrustForbidden(change) ?? whyMembersForbidden(change);
}

/** Clients are at the last template's stage, and members at the record's, which a failed rollback may have left apart. */
function whyTrustForbidden({ before, after, record, skipStages }: Change): string | undefined {
  const stages = skipStages ? [] : [record, record?.roll?.to, before];
  return stages.map((stage) => stage && whyStageSkipped(stage, after)).find(Boolean);
}

function whyVersionForbidden(change: Change): string | undefined {
  const { before, after, record, allowDowngrade } = change;
  const running = (record ?? before).version;
  const plan = planFor(after, running, allowDowngrade);
  if (!plan.ok) return explain(plan, change);
  if (plan.hops.length > 0 && !isDeepStrictEqual(architecturesOf(before), architecturesOf(after))) {
    return `Old and new machines would each need both versions of etcd. Change the architecture and the version in separate deploys, and for now set version to ${running}.`;
  }
  return whyFlagsRefused(after.settings.extraFlags, [after.version, ...plan.hops.map(({ version }) => version)]);
}

function explain(refusal: UpgradeRefusal, { record, after, stackName }: Change): string {
  const pinned = record?.lastSnapshots?.filter(({ version }) => minorOf(version) === minorOf(after.version)).at(-1);
  if (!refusesDowngrade(refusal) || !pinned) return `${refusal.reason} ${refusal.fix}`;
  const restore = `cdk-etcd restore ${stackName} --snapshot ${pinned.location} --etcd-version ${pinned.version}`;
  const optIn = refusal.code === 'downgrade-not-allowed' ? ', or set upgrades.allowDowngrade' : '';
  return `${refusal.reason} Set version to ${record?.version}${optIn}. Or lose every write since the upgrade: ${restore}`;
}

function architecturesOf({ releases }: Proposal): string[] {
  return [...new Set(releases.map(({ architecture }) => architecture))].sort();
}

function whyMembersForbidden(change: Change): string | undefined {
  const { before, after } = change;
  // Members that leave do so only after the gate.
  const voters = new Set([...before.members, ...after.members].map(({ name }) => name));
  if (voters.size === 2 && restartsEtcd(change)) {
    return 'Of two members neither can restart and leave a quorum. Replace the member in one deploy, and change the version or settings in another.';
  }
  for (const member of after.members) {
    const old = before.members.find(({ name }) => name === member.name) ?? member;
    if (member.subnetId !== old.subnetId) {
      return `Member ${member.name} cannot move from ${old.subnetId} to ${member.subnetId}. Put vpcSubnets back, or give the node group a new name to replace its members.`;
    }
    if (member.volumeKeyArn !== old.volumeKeyArn) {
      return `The volume of ${member.name} cannot change its key. Put volumeEncryptionKey back, or give the node group a new name to replace its members.`;
    }
    if (member.volumeGiB < old.volumeGiB) {
      return `The volume of ${member.name} cannot shrink. Set volumeSize back to ${old.volumeGiB} GiB, or give the node group a new name to replace its members.`;
    }
  }
  return undefined;
}

type Difference = Pick<Change, 'before' | 'after' | 'record'>;

function restartsEtcd({ before, after, record }: Difference): boolean {
  const running = record ?? before;
  return running.version !== after.version || !isDeepStrictEqual(running.settings, after.settings);
}

/** Whether an update restarts etcd, replaces a machine, or adds or removes a member. */
export function disturbsMembers(change: Difference): boolean {
  const machines = (proposal: Proposal): string[] =>
    proposal.members.map((member) => `${member.name} ${member.machine}`).sort();
  return restartsEtcd(change) || !isDeepStrictEqual(machines(change.before), machines(change.after));
}

/** Why the cluster is in no state for an update that disturbs members. The user may overrule this. */
export function whyUnready({ before, record }: Change, reports: Reports): string | undefined {
  if (record && isRestoring(record)) return 'a restore is under way';
  if (record && isCopying(record)) return 'it is a copy that awaits cdk-etcd cutover';
  if (record?.promotion ?? record?.fence?.switchover) return 'a switchover is under way';
  if (record?.roll) return `${describeRoll(record.roll)} has yet to be finished or undone`;
  const names = before.members.map(({ name }) => name);
  const unhealthy = unhealthyMembers(names, reports).map(({ name, reason }) => `${name}: ${reason}`);
  return unhealthy.join('; ') || undefined;
}

/** A quota below the database's size would stop all writes. */
export function whyQuotaTooSmall({ before, after, record }: Change, reports: Reports): string | undefined {
  const largest = Math.max(
    0,
    ...before.members.map(({ name }) => freshStatus(reports, name)?.etcd?.databaseBytes ?? 0),
  );
  const { quotaBytes } = after.settings;
  return quotaBytes < (record ?? before).settings.quotaBytes && quotaBytes <= largest
    ? `The database has ${largest} bytes, so a quota of ${quotaBytes} would stop all writes. Compact and defragment first.`
    : undefined;
}
