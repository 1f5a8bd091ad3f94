import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { AlarmName } from './alarm-advice';
import type { AlarmRule, CopyRule } from './alarm-rules';

interface Props {
  /** As the metrics name it. */
  readonly cluster: string;
  readonly rules: Record<AlarmName, AlarmRule | undefined>;
  readonly copies: readonly CopyRule[];
  readonly alarms: cloudwatch.IAlarm[];
  readonly logGroup: logs.ILogGroup;
}

const FULL_WIDTH = 24;
const GRAPH_WIDTH = 6;

/** Each graph shows what its alarms watch. */
const GRAPHS: readonly (readonly [string, ...AlarmName[]])[] = [
  ['Quorum', 'NoQuorum'],
  ['Longest that a member has been down (s)', 'MemberDown'],
  ['Agents reporting (%)', 'AgentSilent'],
  ['Trouble', 'NeedsAttention', 'NoSpace', 'Corrupt', 'DrillFailed', 'VersionDrift'],
  ['Quota used (%)', 'QuotaHigh'],
  ['Disk used (%)', 'DiskHigh'],
  ['fsync, p99 (ms)', 'FsyncSlow'],
  ['Certificates (days left)', 'CertificateExpiring', 'AuthorityExpiring'],
  ['Snapshot age (s)', 'SnapshotOld'],
  ['Oldest unshipped write (s)', 'ChangeLogBehind'],
  ['Standby lag (s)', 'StandbyBehind'],
  ['Drill age (s)', 'DrillOverdue'],
  ['Hourly jobs', 'PrunerFailing', 'RenewalFailing'],
];

const MEMBER_COLUMNS = 'instanceId phase version isLeader QuotaUsed DiskUsed FsyncLatency membersDown problem';

export function addDashboard(
  scope: Construct,
  { cluster, rules, copies, alarms, logGroup }: Props,
): cloudwatch.Dashboard {
  const graphs = GRAPHS.flatMap(([title, ...names]) => {
    const shown = names.flatMap((name) => rules[name] ?? []);
    return shown.length > 0 ? graphOf(title, shown) : [];
  });
  const lags = copies.flatMap(({ name, rule }) => (name === 'CopyBehind' ? rule : []));
  if (lags.length > 0) graphs.push(graphOf('Copies behind (s)', lags));
  const table = (title: string, source: string, ...queryLines: string[]): cloudwatch.IWidget =>
    new cloudwatch.LogQueryWidget({
      title,
      width: FULL_WIDTH,
      logGroupNames: [logGroup.logGroupName],
      // The group may be shared with other clusters.
      queryLines: [`filter @logStream like /${`^${cluster}/.+/(${source})$`.replaceAll('/', '\\/')}/`, ...queryLines],
    });
  const members = table(
    'Members',
    'metrics',
    `fields @timestamp, member, ${MEMBER_COLUMNS.replaceAll(' ', ', ')}`,
    'sort @timestamp desc',
    'dedup member',
  );
  const warnings = table(
    'Warnings and errors',
    'agent|etcd',
    'filter level in ["warn", "error", "panic", "fatal"]',
    'fields @timestamp, @logStream, level, coalesce(message, msg) as text, error',
    'sort @timestamp desc',
    'limit 100',
  );
  const states = new cloudwatch.AlarmStatusWidget({ title: `etcd ${cluster}`, alarms, width: FULL_WIDTH, height: 4 });
  return new cloudwatch.Dashboard(scope, 'Dashboard', {
    // Or a wide range of time would sum AgentsReporting over several minutes.
    periodOverride: cloudwatch.PeriodOverride.INHERIT,
    widgets: [...(alarms.length > 0 ? [[states]] : []), [members], graphs, [warnings]],
  });
}

function graphOf(title: string, rules: AlarmRule[]): cloudwatch.IWidget {
  const limits = [...new Set(rules.map((rule) => ('above' in rule ? rule.above : rule.below)))];
  return new cloudwatch.GraphWidget({
    title,
    width: GRAPH_WIDTH,
    left: rules.map(({ metric }) => metric),
    leftYAxis: { min: 0, showUnits: false },
    // A line at 0 or 1 would only hide the metric's own.
    leftAnnotations: limits.filter((value) => value !== 0 && value !== 1).map((value) => ({ value, label: 'Alarm' })),
  });
}
