import { Duration, Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { Construct } from 'constructs';
import { DIMENSION, METRICS, NAMESPACE, type MetricName } from '../model/monitoring/metrics';
import { clusterNameOf } from './cluster-settings';
import { invalid } from './validation';

/** The metrics of an `EtcdCluster`. Each has a point a minute, and by default the statistic that finds the worst member. */
export abstract class EtcdClusterMetrics extends Construct {
  /** The value of the metrics' dimension `Cluster`: `<stack name>/<this construct's path in the stack>`. */
  public get metricDimension(): string {
    return `${Stack.of(this).stackName}/${clusterNameOf(this)}`;
  }

  /** One of the metrics that have a method below, by its name: `metric('QuotaUsed')`. */
  public metric(metricName: string, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    if (!Object.hasOwn(METRICS, metricName)) {
      throw invalid(this, 'metricName', metricName, `Give one of ${Object.keys(METRICS).join(', ')}.`);
    }
    return new cloudwatch.Metric({
      namespace: NAMESPACE,
      metricName,
      dimensionsMap: { [DIMENSION]: this.metricDimension },
      statistic: METRICS[metricName as MetricName].statistic,
      period: Duration.minutes(1),
    })
      .with(options ?? {})
      .attachTo(this);
  }

  /** 1 while any member can read through a quorum, and otherwise 0. */
  public metricHasQuorum(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('HasQuorum', options);
  }

  /** Seconds for which the member that has been down longest has been down. */
  public metricMemberDownTime(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('MemberDownTime', options);
  }

  /** The percentage of members whose agents report. It is a sum, so each further minute of `period` adds 100. */
  public metricAgentsReporting(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('AgentsReporting', options);
  }

  /** How many things a member needs a person for. `cdk-etcd status` names them. */
  public metricProblems(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Problems', options);
  }

  /** Seconds since the newest snapshot was stored. */
  public metricSnapshotAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('SnapshotAge', options);
  }

  /** Seconds for which the oldest write that is not in the change log has waited. It is 0 in an idle cluster. */
  public metricChangeLogAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('ChangeLogAge', options);
  }

  /** Seconds since the last restore drill. */
  public metricDrillAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DrillAge', options);
  }

  /** 1 if the last restore drill failed, and otherwise 0. */
  public metricDrillFailed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DrillFailed', options);
  }

  /** The largest database file, as a percentage of the quota. */
  public metricQuotaUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('QuotaUsed', options);
  }

  /** The percentage that is used of the fullest data volume. */
  public metricDiskUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DiskUsed', options);
  }

  /** Milliseconds: the 99th percentile of flushes of etcd's log in a minute, on the slowest member. */
  public metricFsyncLatency(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('FsyncLatency', options);
  }

  /** 1 while etcd has its NOSPACE alarm raised, and otherwise 0. */
  public metricNoSpace(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('NoSpace', options);
  }

  /** 1 while etcd has its CORRUPT alarm raised, and otherwise 0. */
  public metricCorrupt(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Corrupt', options);
  }

  /** Days until the first of the members' certificates expires. */
  public metricCertificateDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('CertificateDaysLeft', options);
  }

  /** Days until the first of the CAs behind those certificates expires. */
  public metricAuthorityDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('AuthorityDaysLeft', options);
  }

  /** 1 if the cluster runs another version, or other settings, than the template names, with no deploy under way. */
  public metricVersionDrift(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('VersionDrift', options);
  }
}
