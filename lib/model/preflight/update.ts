import { trustEachOther } from '../certificates/trust';
import { disturbsMembers, whyForbidden, whyQuotaTooSmall, whyUnready, type Change } from '../deploy/change-check';
import type { ProposedScope } from '../exports/scopes';
import type { Known } from '../known';
import type { ClusterRecord } from '../state/record';
import type { Spec } from '../state/spec';
import type { Reports } from '../state/status';
import { planFor } from '../upgrades/release-supply';
import { driftOf } from '../upgrades/roll';
import { compare, proposalsOf, type UnknownInput } from './compare';
import { lossesOf, type ExplainedLoss } from './losses';
import type { ClusterPreflight, DeployStep, Finding } from './report';
import { joinSteps, machineSteps, removalSteps, restartOrder, restartSteps, specAfter, volumeSteps } from './steps';
import type { TemplateCluster } from './template-clusters';

/** A deployed cluster as its buckets show it. */
export interface LiveCluster {
  readonly spec: Spec;
  readonly record: ClusterRecord | undefined;
  readonly reports: Reports;
  readonly health: string;
  readonly leader: string | null;
  readonly snapshotAgeSeconds: Known<number>;
}

export interface Update {
  readonly stackName: string;
  readonly old: TemplateCluster;
  readonly next: TemplateCluster;
  readonly live: LiveCluster;
  readonly scope: ProposedScope;
}

type Remark = Omit<Finding, 'cluster'>;

export interface Judgement extends Pick<ClusterPreflight, 'upgrade' | 'steps' | 'losses'> {
  readonly remarks: readonly Remark[];
}

/** On top of two intervals, for a snapshot that is still being taken. */
const SNAPSHOT_GRACE_SECONDS = 300;

const RESIZE_ALONE =
  'Make the volumes larger in a deploy of its own, by volumeSize or by quota. If the rest failed, the rollback could wait hours for EBS, and the volumes would stay large.';
const TRUST_OUTAGE = 'With skipStages all members restart at once, and clients must read the client secret again.';

/** What a deploy does to a cluster that is in both templates. */
export function judgeUpdate({ stackName, old, next, live, scope }: Update): Judgement {
  const { spec, record, reports } = live;
  const { before, after, unknown } = proposalsOf(old, next, spec, scope);
  const { allowDowngrade, skipStages } = next;
  const change: Change = { stackName, before, after, record, allowDowngrade, skipStages };
  const checkRuns = compare(old.check, next.check, scope).outcome !== 'same';
  const gateOpens = old.gate !== next.gate;

  const plan = planFor(after, (record ?? before).version, allowDowngrade);
  const hops = gateOpens && plan.ok ? plan.hops : [];
  const wanted = specAfter(spec, change, hops);
  const order = restartOrder(change, live.leader);
  const restarts = gateOpens && record ? restartSteps(wanted, record, order) : [];
  const unknownFlag = unknown.find(({ kind }) => kind === 'flag');
  if (gateOpens && unknownFlag && restarts.length === 0) {
    const reason = `${unknownFlag.subject} is known only at deploy`;
    restarts.push({ action: 'restart', members: order, certain: false, reason });
  }
  const disturbances = [
    ...machineSteps(old, next, scope),
    ...joinSteps(old, next),
    ...restarts,
    ...removalSteps(old, next),
  ];
  const resizes = volumeSteps(change);
  const losses = lossesOf(old, next, spec, scope);

  const forbidden = checkRuns ? (whyForbidden(change) ?? whyQuotaTooSmall(change, reports)) : undefined;
  const drift = gateOpens || !record ? undefined : driftOf(wanted, record);
  // Machines can also be replaced for a reason that the Check resource does not see, such as a new security group.
  const risk = disturbances.length > 0 && !next.allowUnhealthyChanges ? 'unsafe' : 'warning';
  const isGuarded = checkRuns && !next.allowUnhealthyChanges && disturbsMembers(change);
  const remarks = [
    ...remark('refused', 'forbidden', forbidden),
    ...healthRemarks(whyUnready(change, reports), isGuarded ? 'refused' : risk),
    ...snapshotRemarks(live, risk),
    ...unknown.flatMap(unknownRemarks),
    ...losses.flatMap(lossRemarks),
    ...remark('warning', 'drift', drift && `${drift} This deploy does not change that.`),
    ...remark('warning', 'resize', resizes.length > 0 && disturbances.length > 0 ? RESIZE_ALONE : undefined),
    ...downtimeRemarks(old, disturbances),
    ...remark('warning', 'downtime', skipStages && !trustEachOther(record ?? before, after) ? TRUST_OUTAGE : undefined),
  ];
  const upgrade =
    plan.ok && hops.length > 0 ? { from: plan.from, hops, pointOfNoReturn: plan.pointOfNoReturn ?? null } : null;
  return { upgrade, steps: [...resizes, ...disturbances], losses: losses.map(({ loss }) => loss), remarks };
}

export function remark(level: Finding['level'], id: string, message: string | undefined): Remark[] {
  return message ? [{ level, id, message }] : [];
}

function healthRemarks(complaint: string | undefined, level: Finding['level']): Remark[] {
  const fix = level === 'warning' ? '' : ' Mend it first, or set allowUnhealthyChanges if this deploy is the cure.';
  return remark(level, 'unhealthy', complaint && `The cluster is not healthy: ${complaint}.${fix}`);
}

function snapshotRemarks({ spec, snapshotAgeSeconds: age }: LiveCluster, level: 'unsafe' | 'warning'): Remark[] {
  if (age.state === 'unknown') {
    return remark(level === 'unsafe' ? 'unknown' : level, 'snapshot', `Snapshots cannot be listed: ${age.reason}`);
  }
  const limit = 2 * spec.snapshots.everySeconds + SNAPSHOT_GRACE_SECONDS;
  if (age.state === 'present' && age.value <= limit) return [];
  const problem = age.state === 'absent' ? 'There is no snapshot' : 'The last snapshot is overdue';
  return remark(
    level,
    'snapshot',
    `${problem}. See why with cdk-etcd status, and take one with cdk-etcd snapshot save.`,
  );
}

function unknownRemarks({ kind, subject, reason }: UnknownInput): Remark[] {
  const outcome = kind === 'flag' ? 'It is checked then.' : 'The deploy may be refused if it has changed.';
  return remark('unknown', 'unknown-value', `Only a deploy can tell ${subject}: ${reason}. ${outcome}`);
}

/** A member that leaves takes its volume and address with it by design. */
function lossRemarks({ loss: { member, kind, fate }, reason }: ExplainedLoss): Remark[] {
  if (fate === 'deleted') return [];
  return fate === 'replaced'
    ? remark('unsafe', 'replacement', `The ${kind} of ${member} would be replaced: ${reason}. Put the logical id back.`)
    : remark('unknown', 'replacement', `The ${kind} of ${member} may be replaced: ${reason}.`);
}

function downtimeRemarks(old: TemplateCluster, steps: readonly DeployStep[]): Remark[] {
  // Machines are replaced before new members join, and restarts come after.
  const isAlone = ({ action, members }: DeployStep): boolean =>
    (action === 'replace-machine' && old.members.length === 1) || (action === 'restart' && members.length === 1);
  return steps.some(isAlone)
    ? remark('warning', 'downtime', 'A cluster of one is down while its member restarts or its machine is replaced.')
    : [];
}
