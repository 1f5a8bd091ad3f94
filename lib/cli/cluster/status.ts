import { isBusy } from '../../model/deploy/stack-status';
import { endpointOf, FENCE_MARK } from '../../model/layout';
import { isCopying } from '../../model/replication/copy';
import type { Point } from '../../model/history/windows';
import { isStandby } from '../../model/standby/role';
import type { Drill } from '../../model/state/drill';
import { healthOf, risksToWrites, type HealthSources } from '../../model/state/health';
import { seedAmong, type ClusterRecord } from '../../model/state/record';
import { conditionOf, freshStatus, unhealthyMembers, type MemberStatus, type Reports } from '../../model/state/status';
import { describeRoll, driftOf } from '../../model/upgrades/roll';
import type { DeployStanding } from './deploy-progress';
import { nextSteps } from './next-steps';
import { standbyRow, standbyWaits } from './standby-status';
import type { ClusterStatus, DrillRow, FollowingRow, MemberRow, SnapshotRow } from './status-shape';

export interface StatusSources extends HealthSources {
  readonly stack: { readonly name: string; readonly status: string };
  readonly deploy?: DeployStanding;
  /** For the next commands. */
  readonly awsFlags?: readonly string[];
  readonly lastSnapshot?: SnapshotRow;
  readonly lastLogged?: Point;
  readonly drill?: { readonly value: Drill; readonly ageSeconds: number };
  /** Why the snapshots could not be listed. */
  readonly snapshotProblem?: string;
}

export function clusterStatus(sources: StatusSources): ClusterStatus {
  const { stack, spec, record, reports, drill } = sources;
  const names = spec.members.map((member) => member.name);
  const unhealthy = new Map(unhealthyMembers(names, reports).map(({ name, reason }) => [name, reason]));
  const members = spec.members.map(({ name, address, zone }): MemberRow => {
    const status = freshStatus(reports, name);
    const silent = !status || (status.phase === 'serving' && unhealthy.has(name));
    const etcd = silent ? undefined : status.etcd;
    return {
      name,
      address,
      zone,
      instanceId: status?.instanceId ?? null,
      state: silent ? 'unreachable' : status.phase,
      role: etcd ? roleOf(etcd) : null,
      version: etcd?.version ?? null,
      revision: etcd?.revision ?? null,
      databaseBytes: etcd?.databaseBytes ?? null,
      reportAgeSeconds: reports.get(name)?.ageSeconds ?? null,
    };
  });
  const revisions = members.flatMap((member) => member.revision ?? []);
  const sizes = members.flatMap((member) => member.databaseBytes ?? []);
  // Just after an election, the old leader's report may still stand.
  const [leader] = members
    .filter((member) => member.role === 'leader')
    .sort((a, b) => Number(a.reportAgeSeconds) - Number(b.reportAgeSeconds));

  const waitingFor = names.flatMap((name) => {
    const status = freshStatus(reports, name);
    const condition =
      unhealthy.get(name) ?? (status?.waitingFor || status?.fault ? conditionOf(reports, name) : undefined);
    const risks = status ? risksToWrites(status, spec) : [];
    return [condition, ...risks, status?.upkeepProblem].flatMap((reason) => (reason ? `${name}: ${reason}` : []));
  });
  // A member may still be on data that has been replaced, whose fence is no fault.
  const current = names
    .flatMap((name) => freshStatus(reports, name)?.etcd ?? [])
    .filter(({ clusterId }) => !record || clusterId === record.generation?.clusterId);
  const alarms = new Set(current.flatMap((etcd) => etcd.alarms ?? []));
  if (alarms.has('NOSPACE')) waitingFor.push('the database is full and takes no writes: delete keys, or raise quota');
  const isFenced = record?.steppedDown ?? record?.fence?.switchover;
  if (alarms.has('CORRUPT') && !isFenced) waitingFor.push(...corruptionsIn(current, reports));
  if (record?.fence && !isFenced)
    waitingFor.push(`the ${record.fence.on} is fenced until a cutover ends, or a member lifts the fence`);
  const view = record && { members: spec.members, record, reports };
  if (view) waitingFor.push(...standbyWaits(view, spec));
  const losses = [sources.logLoss, ...names.map((name) => freshStatus(reports, name)?.changeLogLoss)];
  waitingFor.push(...new Set(losses.filter((loss) => loss !== undefined)));
  if (sources.snapshotProblem) waitingFor.push(`snapshots cannot be listed: ${sources.snapshotProblem}`);
  if (drill?.value.failure) waitingFor.push(`the last restore drill failed: ${drill.value.failure}`);

  const status = {
    stack: stack.name,
    stackStatus: stack.status,
    deploy: sources.deploy ?? null,
    cluster: spec.clusterName,
    endpoint: endpointOf(spec),
    health: healthOf(sources),
    clusterId: record?.generation?.clusterId ?? null,
    generation: record?.generation?.number ?? null,
    version: record?.version ?? null,
    change: record?.roll ? `${record.roll.undo ? 'undoing ' : ''}${describeRoll(record.roll)}` : null,
    drift: (record && !isBusy(stack.status) ? driftOf(spec, record) : undefined) ?? null,
    lastFailure: record?.abandoned?.reason ?? null,
    leader: leader?.name ?? null,
    revision: revisions.length > 0 ? Math.max(...revisions) : null,
    databaseBytes: sizes.length > 0 ? Math.max(...sizes) : null,
    quotaBytes: record?.settings.quotaBytes ?? null,
    members,
    lastSnapshot: sources.lastSnapshot ?? null,
    lastLogged: sources.lastLogged ?? null,
    following: record && isCopying(record) ? followingRow(record, reports) : null,
    standby: view && isStandby(view.record) ? standbyRow(view, spec) : null,
    notes: record?.generation?.origin?.notes ?? [],
    lastDrill: drill ? drillRow(drill.value, drill.ageSeconds) : null,
    waitingFor,
  };
  return { ...status, next: nextSteps(status, reports, sources.awsFlags ?? []) };
}

function corruptionsIn(current: readonly NonNullable<MemberStatus['etcd']>[], reports: Reports): string[] {
  const ids = [...new Set(current.flatMap(({ corruptIds = [] }) => corruptIds))];
  const describe = (id?: string): string => {
    const [name] = [...reports].find(([, { status }]) => id && status.etcd?.memberId === id) ?? [];
    if (name) return `etcd has raised CORRUPT for ${name}, and takes no writes: see Corrupt in the runbook`;
    return id?.startsWith(FENCE_MARK)
      ? 'cdk-etcd has fenced the cluster with a CORRUPT alarm, for a cutover or before deleting it'
      : 'etcd has raised CORRUPT and takes no writes: see Corrupt in the runbook';
  };
  return ids.length > 0 ? [...new Set(ids.map(describe))] : [describe()];
}

function followingRow(record: ClusterRecord, reports: Reports): FollowingRow {
  const { generation } = record;
  const seed = seedAmong(record.members, record);
  const reported = seed && freshStatus(reports, seed.name)?.copy;
  const copy = reported?.token === generation?.token ? reported : undefined;
  return {
    source: generation?.origin?.source ?? null,
    revision: copy?.revision ?? null,
    sourceRevision: copy?.sourceRevision ?? null,
    caughtUp: copy?.isCaughtUp === true && !copy.trouble,
  };
}

function drillRow({ location, keys, failure }: Drill, ageSeconds: number): DrillRow {
  return { location, ageSeconds, keys: keys ?? null, failure: failure ?? null };
}

function roleOf({ isLeader, isLearner }: { isLeader: boolean; isLearner: boolean }): MemberRow['role'] {
  if (isLearner) return 'learner';
  return isLeader ? 'leader' : 'follower';
}
