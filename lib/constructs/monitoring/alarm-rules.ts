import { Duration, Token } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import {
  COPY_IS_BEHIND_AFTER_SECONDS,
  copyAgeMetric,
  DIMENSION,
  logIsBehindAfterSeconds,
  NAMESPACE,
  STANDBY_IS_BEHIND_AFTER_SECONDS,
} from '../../model/monitoring/metrics';
import type { DesiredCluster } from '../../model/state/spec';
import type { EtcdClusterBase } from '../cluster/etcd-cluster-base';
import { invalid, secondsWithin } from '../common/validation';
import type { BoundCopy } from '../snapshot/copies';
import type { AlarmName, COPY_ALARM_ADVICE } from './alarm-advice';
import type { AlarmThresholds } from './options';

/** What the alarms are made to fit. */
export interface Watched {
  readonly request: Pick<DesiredCluster, 'members' | 'snapshots' | 'drillEverySeconds' | 'standby'>;
  readonly startTimeout: Duration;
  readonly memberLifetime: Duration;
  readonly renewal: lambda.IFunction;
  readonly pruner?: lambda.IFunction;
  readonly copies: readonly BoundCopy[];
}

/** It goes off when every point for this many minutes is past the limit, or missing. */
export type AlarmRule = {
  readonly metric: cloudwatch.Metric | cloudwatch.MathExpression;
  readonly minutes: number;
} & ({ readonly above: number } | { readonly below: number });

const [MINUTE, HOUR, DAY] = [60, 3_600, 86_400];

/** An alarm is left out where the cluster lacks what it watches. */
export function alarmRules(
  cluster: EtcdClusterBase,
  {
    request: { members, snapshots, drillEverySeconds, standby },
    startTimeout,
    memberLifetime,
    renewal,
    pruner,
  }: Watched,
  thresholds: AlarmThresholds = {},
): Record<AlarmName, AlarmRule | undefined> {
  const limits = checkThresholds(cluster, thresholds);
  const rollMinutes = minutesToRoll(members.length, startTimeout);
  // A lone member is down, and reports nothing, while its machine is replaced.
  const lasting = (minutes: number): number => (members.length === 1 ? Math.max(minutes, rollMinutes) : minutes);
  const above = (metric: cloudwatch.Metric, limit: number, minutes = 15): AlarmRule => ({
    metric,
    above: limit,
    minutes: lasting(minutes),
  });
  const below = (metric: cloudwatch.Metric, limit: number, minutes = 15): AlarmRule => ({
    metric,
    below: limit,
    minutes: lasting(minutes),
  });
  const { everySeconds, changeLogSeconds } = snapshots;

  return {
    NoQuorum: below(cluster.metricHasQuorum(), 1, 3),
    MemberDown: above(cluster.metricMemberDownTime(), startTimeout.toSeconds(), 3),
    AgentSilent: below(cluster.metricAgentsReporting(), 99, rollMinutes),
    NeedsAttention: above(cluster.metricProblems(), 0),
    SnapshotOld: above(cluster.metricSnapshotAge(), 2 * everySeconds + 15 * MINUTE, 10),
    // Another member stands in after two delays, or after four.
    ChangeLogBehind: changeLogSeconds
      ? above(cluster.metricChangeLogAge(), logIsBehindAfterSeconds(changeLogSeconds), 10)
      : undefined,
    StandbyBehind:
      standby && above(cluster.metricStandbyLag(), standby.delaySeconds + STANDBY_IS_BEHIND_AFTER_SECONDS, 10),
    DrillFailed: drillEverySeconds ? above(cluster.metricDrillFailed(), 0) : undefined,
    // Drills make way for deploys and restores.
    DrillOverdue: drillEverySeconds ? above(cluster.metricDrillAge(), drillEverySeconds + 6 * HOUR) : undefined,
    QuotaHigh: above(cluster.metricQuotaUsed(), limits.quotaPercent),
    DiskHigh: above(cluster.metricDiskUsed(), limits.diskPercent),
    FsyncSlow: above(cluster.metricFsyncLatency(), limits.fsyncMs, 10),
    NoSpace: above(cluster.metricNoSpace(), 0, 3),
    Corrupt: above(cluster.metricCorrupt(), 0, 3),
    // Members renew with a third of the lifetime left.
    CertificateExpiring: below(cluster.metricCertificateDaysLeft(), Math.min(30, memberLifetime.toSeconds() / DAY / 6)),
    AuthorityExpiring: below(cluster.metricAuthorityDaysLeft(), limits.authorityDays),
    VersionDrift: above(cluster.metricVersionDrift(), 0),
    PrunerFailing: pruner && noSuccessOf(pruner, 'pruner'),
    RenewalFailing: noSuccessOf(renewal, 'renewal'),
  };
}

export interface CopyRule {
  readonly copy: string;
  readonly name: keyof typeof COPY_ALARM_ADVICE;
  readonly rule: AlarmRule;
}

export function copyRules(cluster: string, { request: { members }, startTimeout, copies }: Watched): CopyRule[] {
  const minutes = Math.max(10, members.length === 1 ? minutesToRoll(1, startTimeout) : 0);
  return copies.flatMap(({ config: { name: copy }, pruner }): CopyRule[] => {
    const metric = new cloudwatch.Metric({
      namespace: NAMESPACE,
      metricName: copyAgeMetric(copy),
      dimensionsMap: { [DIMENSION]: cluster },
      statistic: 'Maximum',
      period: Duration.minutes(1),
    });
    const behind: CopyRule = {
      copy,
      name: 'CopyBehind',
      rule: { metric, above: COPY_IS_BEHIND_AFTER_SECONDS, minutes },
    };
    return pruner ? [behind, { copy, name: 'PrunerFailing', rule: noSuccessOf(pruner, 'pruner') }] : [behind];
  });
}

/** The longest that a deploy that succeeds can take over replacing every machine. */
function minutesToRoll(members: number, startTimeout: Duration): number {
  return Math.ceil((members * startTimeout.toSeconds()) / MINUTE) + 5;
}

/** Successes and not errors, so that an hourly function that is no longer run counts as failing too. */
function noSuccessOf(hourly: lambda.IFunction, name: string): AlarmRule {
  const metric = new cloudwatch.MathExpression({
    label: `Successful runs of the ${name} function`,
    expression: `${name}Runs - ${name}Errors`,
    usingMetrics: { [`${name}Runs`]: hourly.metricInvocations(), [`${name}Errors`]: hourly.metricErrors() },
    period: Duration.hours(1),
  });
  return { metric, below: 1, minutes: 3 * 60 };
}

function checkThresholds(
  cluster: EtcdClusterBase,
  given: AlarmThresholds,
): Record<'quotaPercent' | 'diskPercent' | 'fsyncMs' | 'authorityDays', number> {
  const prop = (name: keyof AlarmThresholds): string => `monitoring.thresholds.${name}`;
  const percent = (name: 'quotaPercent' | 'diskPercent'): number => {
    const value = given[name] ?? 80;
    if (Token.isUnresolved(value) || (value >= 1 && value <= 99)) return value;
    throw invalid(cluster, prop(name), value, 'Give a percentage from 1 to 99, such as 80.');
  };
  const { fsyncLatency = Duration.millis(100), authorityExpiry = Duration.days(90) } = given;
  const fsyncMs = fsyncLatency.isUnresolved() ? NaN : fsyncLatency.toMilliseconds({ integral: false });
  if (!(fsyncMs >= 1 && fsyncMs <= 8_000)) {
    const fix = 'Give a fixed time from 1 ms to 8 seconds, which is as far as etcd measures.';
    throw invalid(cluster, prop('fsyncLatency'), fsyncLatency.toHumanString(), fix);
  }
  const range = { least: Duration.days(1), most: Duration.days(730) };
  return {
    quotaPercent: percent('quotaPercent'),
    diskPercent: percent('diskPercent'),
    fsyncMs,
    authorityDays: secondsWithin(cluster, prop('authorityExpiry'), authorityExpiry, range) / DAY,
  };
}
