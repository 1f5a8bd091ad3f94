import { trustOf } from '../certificates/trust';
import { pemBlocks } from '../pem';
import type { ClusterView } from '../restore/rebuild';
import type { Spec } from '../state/spec';
import { freshStatus } from '../state/status';
import { ownPlace, showPlace } from './config';
import { followerIn, whyBehind } from './follower';
import { isInReserve, isStandby, primaryOf } from './role';

/** One stack's cluster, as `promote` sees it. */
export interface Side extends ClusterView {
  /** As the operator named it. */
  readonly name: string;
  readonly owner: string;
  readonly spec: Spec;
}

/** Why the one cannot take over from the other now. */
export function whyNoSwitchover(standby: Side, primary: Side): string | undefined {
  return whyNoPair(standby, primary) ?? whyUnsettled(standby) ?? whyUnsettled(primary) ?? whyUnready(standby, primary);
}

function whyNoPair(standby: Side, primary: Side): string | undefined {
  const { standby: place } = standby.spec;
  if (standby.record.steppedDown && place) return `${standby.name} has yet to become a standby. See cdk-etcd status.`;
  if (!isStandby(standby.record) || !place)
    return `${standby.name} is no standby. Give it initialData: InitialData.standbyOf(...) once it has stepped down.`;
  if (isInReserve(primary.record) || primary.record.generation?.phase !== 'live')
    return `${primary.name} is not open to clients, so it has nothing to hand over.`;
  if (!ownPlace(primary.spec.snapshots, place) || primaryOf(standby.record)?.owner !== primary.owner)
    return `${standby.name} follows ${showPlace(place)}, and those are not the backups of ${primary.name}.`;
  return primary.spec.snapshots.changeLogSeconds === undefined
    ? `${primary.name} has no change log, so its last writes cannot reach the standby. Turn snapshots.changeLog on.`
    : undefined;
}

function whyUnsettled({ name, members, record, reports }: Side): string | undefined {
  if (record.fence ?? record.promotion) return `An earlier switchover has yet to end on ${name}. See cdk-etcd status.`;
  if (record.restore ?? record.roll) return `A restore, an upgrade or a change of settings is under way on ${name}.`;
  const statuses = members.flatMap((member) => freshStatus(reports, member.name) ?? []);
  if (!statuses.some(({ phase }) => phase === 'serving')) return `No member of ${name} has a quorum.`;
  const alarm = statuses.flatMap(({ etcd }) => etcd?.alarms ?? [])[0];
  if (alarm) return `${name} has the alarm ${alarm} raised. Clear that first.`;
  return statuses.every(({ canHandOver }) => canHandOver)
    ? undefined
    : `The members of ${name} run an earlier release. Deploy this one first.`;
}

function whyUnready(standby: Side, primary: Side): string | undefined {
  if (standby.record.generation?.origin?.sourceClusterId !== primary.record.generation?.clusterId)
    return `${primary.name} has been restored, and ${standby.name} has yet to start again from that.`;
  const { members, record, reports } = standby;
  const silent = members.find(
    ({ name, volumeId }) => record.generation?.followers?.includes(volumeId) && !freshStatus(reports, name),
  );
  if (silent)
    return `${silent.name} of ${standby.name} was applying the change log, and does not report. Bring it back first.`;
  const report = followerIn(standby)?.report;
  const behind = whyBehind(report, Infinity);
  return behind && `${standby.name} is not ready: ${behind}`;
}

/** The revision at which the one took over from the other, if it has. */
export function switchedAt(standby: ClusterView, primary: ClusterView, owner: string): number | undefined {
  const { generation } = standby.record;
  const hasHandedOver = primaryOf(primary.record)?.owner === owner && isInReserve(primary.record);
  return hasHandedOver && !isInReserve(standby.record) ? generation?.cutover?.revision : undefined;
}

/** Whether each side trusts the CA that signs for the other, so that a client's files suit both. */
export function takesSameClients(one: Spec, other: Spec): boolean {
  const admittedBy = ({ issuers = [] }: Spec, names: readonly string[]): string[] =>
    issuers
      .filter(({ name }) => names.includes(name))
      .flatMap(({ admitted }) => pemBlocks(admitted).map(({ text }) => text));
  const trusts = (truster: Spec, other: Spec): boolean => {
    const [signer = ''] = admittedBy(other, [trustOf(other).signer]);
    return admittedBy(truster, trustOf(truster).trusted).includes(signer);
  };
  return trusts(one, other) && trusts(other, one);
}
