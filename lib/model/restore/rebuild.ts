import { isVoter, quorumWithout, type ClusterRecord, type EnrolledMember } from '../state/record';
import type { SpecMember } from '../state/spec';
import {
  canJoin,
  conditionOf,
  freshStatus,
  isAtHand,
  unhealthyMembers,
  type MemberStatus,
  type Reports,
} from '../state/status';
import { minorOf } from '../upgrades/version';

/** A cluster as an operator's command sees it. */
export interface ClusterView {
  readonly members: readonly SpecMember[];
  readonly record: ClusterRecord;
  readonly reports: Reports;
}

/** The highest revision that the current generation is known to have reached. Old reports count too. */
export function highestRevision({ record, reports }: ClusterView): number {
  const reported = [...reports.values()].map(({ status }) => status.lastRevision ?? 0);
  return Math.max(record.generation?.origin?.firstRevision ?? 0, ...reported);
}

export function requireMembers(record: ClusterView['record'], names: readonly string[]): void {
  const stranger = names.find((name) => !record.members.some((member) => member.name === name));
  if (stranger) {
    throw new Error(
      `${stranger} is not a member. The members are ${record.members.map(({ name }) => name).join(', ')}.`,
    );
  }
}

/**
 * The volumes of the members that an operator vouches are down. Throws if the members that cannot be fenced might
 * still be serving between them, since two clusters would then take writes.
 */
export function vouchedVolumes({ record, reports }: ClusterView, assumeDown: readonly string[]): string[] {
  requireMembers(record, assumeDown);
  const volumesOf = (holds: (name: string) => boolean): string[] =>
    record.members.filter(({ name }) => holds(name)).map(({ volumeId }) => volumeId);
  // One that can be fenced is fenced, whatever the operator believes.
  const vouched = volumesOf((name) => assumeDown.includes(name) && !isAtHand(reports, name));
  const loose = quorumWithout(record, [...vouched, ...volumesOf((name) => isAtHand(reports, name))]);
  if (loose.length === 0) return vouched;
  const names = loose.map(({ name }) => name).sort();
  const conditions = names.map((name) => `${name}: ${conditionOf(reports, name)}`).join('; ');
  throw new Error(
    `Too many members cannot be stopped, and might still be serving (${conditions}). Once you are sure that they are down, add --assume-down ${[...assumeDown, ...names].join(',')}.`,
  );
}

/** The members whose disks a recovery compares. Throws if there is nothing to recover, or nothing to do it from. */
export function disksToRecoverFrom(
  { members, record, reports }: ClusterView,
  without: readonly string[],
): EnrolledMember[] {
  requireMembers(record, without);
  const serving = members.find(({ name }) => freshStatus(reports, name)?.phase === 'serving');
  if (serving)
    throw new Error(`${serving.name} has a quorum, so there is nothing to recover. See cdk-etcd member replace.`);
  const survivors = record.members.filter(
    (member) => isVoter(member) && freshStatus(reports, member.name)?.hasData && !without.includes(member.name),
  );
  if (survivors.length === 0) throw new Error('No member that reports has data. Use cdk-etcd restore.');
  return survivors;
}

/** A member's last report outlives its machine, so the others' word counts too. */
export function unhealthyIn({ members, reports }: ClusterView): string[] {
  return unhealthyMembers(
    members.map(({ name }) => name),
    reports,
  ).map(({ name }) => name);
}

/** The member that is best placed for some work: a serving follower, so that the leader is spared. */
export function chooseWorker(
  view: ClusterView,
  qualifies: (status: MemberStatus) => boolean,
): { member: SpecMember; status: MemberStatus } | undefined {
  const { members, reports } = view;
  const unhealthy = unhealthyIn(view);
  const rank = ({ name, fault, etcd }: MemberStatus): number =>
    unhealthy.includes(name) ? 2 + Number(fault !== undefined) : Number(etcd?.isLeader ?? false);
  return members
    .flatMap((member) => {
      const status = freshStatus(reports, member.name);
      return status && qualifies(status) ? [{ member, status }] : [];
    })
    .sort((a, b) => rank(a.status) - rank(b.status))[0];
}

/** Whether a member serves the current generation to clients. */
export function servesClients({ record, reports }: ClusterView, member: string): boolean {
  const status = freshStatus(reports, member);
  return status?.acceptsClients === true && status.etcd?.clusterId === record.generation?.clusterId;
}

export function isServing(view: ClusterView): boolean {
  return view.members.some(({ name }) => servesClients(view, name));
}

/** Whether each quorum has a member whose data is at hand, so that one of those has every change that was committed. */
export function hasLatestDisk({ record, reports }: ClusterView): boolean {
  const holders = record.members.filter(({ name }) => freshStatus(reports, name)?.hasData);
  return (
    holders.length > 0 &&
    quorumWithout(
      record,
      holders.map(({ volumeId }) => volumeId),
    ).length === 0
  );
}

/** What the restore with this id is waiting for, or nothing once it is over. Throws if it has come to nothing. */
export function restoreWaitsFor(view: ClusterView, id: string, generationBefore: number): string | undefined {
  const { record, reports, members } = view;
  const { generation, restore, abandoned } = record;
  if (abandoned?.id === id) throw new Error(`Nothing was replaced: ${abandoned.reason}`);
  const conditions = (names: string[]): string =>
    names.map((name) => `${name}: ${conditionOf(reports, name)}`).join('; ');
  if (generation?.token !== id) {
    if (generation?.number !== generationBefore) throw new Error('Another restore has taken the place of this one.');
    if (restore?.id !== id) {
      const refusal = [...reports.values()].find(({ status }) => status.answer?.id === id)?.status.answer?.failure;
      if (refusal) throw new Error(`Nothing was replaced: ${refusal}`);
      return 'a member to begin';
    }
    const unfenced = record.members.filter(
      ({ volumeId }) => !restore.fenced.some((each) => each.volumeId === volumeId),
    );
    return `members to stop (${conditions(unfenced.map(({ name }) => name)) || 'all have'})`;
  }
  const names = members.map(({ name }) => name);
  const behind = names.filter((name) => !servesClients(view, name));
  const awaited = behind.length === names.length ? behind : behind.filter((name) => canJoin(reports, name));
  return awaited.length > 0 ? `the restored cluster to form (${conditions(awaited)})` : undefined;
}

/** etcd itself mostly serves a newer minor's snapshot, with no promise that it is safe. */
export function whyTooNew(location: string, writtenBy: string | undefined, version: string): string | undefined {
  return writtenBy !== undefined && minorOf(writtenBy) > minorOf(version)
    ? `etcd ${version} must not run on a snapshot from ${writtenBy}: ${location}`
    : undefined;
}

/** Of the cluster that has served clients last. */
export function liveClusterId({ record: { generation } }: ClusterView): string | undefined {
  return generation?.phase === 'live' ? generation.clusterId : undefined;
}
