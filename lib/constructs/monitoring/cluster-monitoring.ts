import { RemovalPolicy } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as logs from 'aws-cdk-lib/aws-logs';
import type * as sns from 'aws-cdk-lib/aws-sns';
import { Construct, type IDependable } from 'constructs';
import type { MonitoringConfig } from '../../model/monitoring/config';
import type { EtcdClusterBase } from '../cluster/etcd-cluster-base';
import { allow } from '../common/allow';
import { invalid } from '../common/validation';
import { alarmRules, copyRules, type Watched } from './alarm-rules';
import { ClusterAlarms } from './alarms';
import { addDashboard } from './dashboard';
import type { MonitoringOptions } from './options';

interface Watchers {
  readonly alarms: cloudwatch.Alarm[];
  readonly alarmTopic?: sns.ITopic;
  readonly dashboard?: cloudwatch.Dashboard;
}

/** The log group, which members need from their start, and what watches the cluster once it is ready. */
export class ClusterMonitoring extends Construct {
  public readonly logGroup: logs.ILogGroup;
  public readonly config: MonitoringConfig;

  constructor(
    private readonly cluster: EtcdClusterBase,
    id: string,
    private readonly options: MonitoringOptions,
    members: iam.IGrantable,
  ) {
    super(cluster, id);
    if (options.logGroup && options.logRetention) {
      throw invalid(cluster, 'monitoring.logRetention', 'set beside logGroup', 'Set it on your log group itself.');
    }
    if (options.alarms === false && options.alarmTopic) {
      throw invalid(cluster, 'monitoring.alarmTopic', 'set beside alarms: false', 'Leave out one of them.');
    }
    // Kept, because it says why a first deploy failed after the machines have gone.
    this.logGroup =
      options.logGroup ??
      new logs.LogGroup(this, 'Log', {
        retention: options.logRetention ?? logs.RetentionDays.ONE_MONTH,
        removalPolicy: RemovalPolicy.RETAIN,
      });
    allow(members, ['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logGroup.logGroupArn]);
    this.config = { logGroup: this.logGroup.logGroupName, cluster: cluster.metricDimension };
  }

  public watch(watched: Watched, ready: IDependable): Watchers {
    const { options, logGroup } = this;
    const { cluster } = this.config;
    const rules = alarmRules(this.cluster, watched, options.thresholds);
    const shared = { cluster, rules, copies: copyRules(cluster, watched) };
    const { alarms = [], topic } =
      options.alarms === false
        ? {}
        : new ClusterAlarms(this, 'Alarms', { ...shared, topic: options.alarmTopic, ready });
    const dashboard = options.dashboard === false ? undefined : addDashboard(this, { ...shared, alarms, logGroup });
    return { alarms, alarmTopic: topic, dashboard };
  }
}
