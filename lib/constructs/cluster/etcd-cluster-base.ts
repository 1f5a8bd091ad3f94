import { Duration, Resource, type IResource, type ResourceProps } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { PORTS } from '../../model/layout';
import { DIMENSION, METRICS, NAMESPACE, type MetricName } from '../../model/monitoring/metrics';
import { invalid } from '../common/validation';
import type { EtcdClusterGrants } from './grants';

/**
 * What a client needs of an etcd cluster, whether this app defines it or not.
 *
 * Each metric has a point a minute, and by default the statistic that finds the worst member.
 */
export interface IEtcdCluster extends IResource, ec2.IConnectable {
  /** The URL for clients: `https://<dnsName>:2379`. */
  readonly endpoint: string;
  /** JSON with `ca`, `cert` and `key`, each in PEM. */
  readonly clientSecret: secretsmanager.ISecret;
  /** The permissions that the cluster can give. */
  readonly grants: EtcdClusterGrants;
  /** The value of the `Cluster` dimension of its metrics: `<stack>/<cluster>`. */
  readonly metricDimension: string;

  /** Lets Prometheus read `http://<member>:2381/metrics`. The port serves that and health checks, and none of the data. */
  allowMetricsFrom(peer: ec2.IConnectable): void;

  /** One of the metrics that have a method of their own, by its name: `metric('QuotaUsed')`. */
  metric(metricName: string, options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** 1 while any member can read through a quorum, and otherwise 0. */
  metricHasQuorum(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Seconds for which the member that has been down longest has been down. */
  metricMemberDownTime(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** The percentage of members whose agents report. It is a sum, so each further minute of `period` adds 100. */
  metricAgentsReporting(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** How many things a member needs a person for. `cdk-etcd status` names them. */
  metricProblems(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Seconds since the newest snapshot was stored. */
  metricSnapshotAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Seconds for which the oldest write that is not in the change log has waited. It is 0 in an idle cluster. */
  metricChangeLogAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Seconds since the last restore drill. */
  metricDrillAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** 1 if the last restore drill failed, and otherwise 0. */
  metricDrillFailed(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** The largest database file, as a percentage of the quota. */
  metricQuotaUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** The percentage that is used of the fullest data volume. */
  metricDiskUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Milliseconds: the 99th percentile of flushes of etcd's log in a minute, on the slowest member. */
  metricFsyncLatency(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** 1 while etcd has its NOSPACE alarm raised, and otherwise 0. */
  metricNoSpace(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** 1 while etcd has its CORRUPT alarm raised, and otherwise 0. */
  metricCorrupt(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Days until the first of the members' certificates expires. */
  metricCertificateDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Days until the first of the CAs behind those certificates expires. */
  metricAuthorityDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** 1 if the cluster runs another version, or other settings, than the template names, with no deploy under way. */
  metricVersionDrift(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
  /** Seconds for which the primary's backups have had a write that the standby lacks. 0 while this cluster is the primary. */
  metricStandbyLag(options?: cloudwatch.MetricOptions): cloudwatch.Metric;
}

/** What a defined and an imported cluster share. Refer to either as `IEtcdCluster`, and do not extend this. */
export abstract class EtcdClusterBase extends Resource implements IEtcdCluster {
  public abstract readonly endpoint: string;
  public abstract readonly clientSecret: secretsmanager.ISecret;
  public abstract readonly grants: EtcdClusterGrants;
  public abstract readonly connections: ec2.Connections;
  public abstract readonly metricDimension: string;

  protected constructor(scope: Construct, id: string, props?: ResourceProps) {
    super(scope, id, props);
  }

  public allowMetricsFrom(peer: ec2.IConnectable): void {
    this.connections.allowFrom(peer, ec2.Port.tcp(PORTS.metrics), "etcd's metrics");
  }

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
      account: this.env.account === this.stack.account ? undefined : this.env.account,
      region: this.env.region === this.stack.region ? undefined : this.env.region,
    })
      .with(options ?? {})
      .attachTo(this);
  }

  public metricHasQuorum(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('HasQuorum', options);
  }

  public metricMemberDownTime(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('MemberDownTime', options);
  }

  public metricAgentsReporting(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('AgentsReporting', options);
  }

  public metricProblems(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Problems', options);
  }

  public metricSnapshotAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('SnapshotAge', options);
  }

  public metricChangeLogAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('ChangeLogAge', options);
  }

  public metricDrillAge(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DrillAge', options);
  }

  public metricDrillFailed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DrillFailed', options);
  }

  public metricQuotaUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('QuotaUsed', options);
  }

  public metricDiskUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('DiskUsed', options);
  }

  public metricFsyncLatency(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('FsyncLatency', options);
  }

  public metricNoSpace(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('NoSpace', options);
  }

  public metricCorrupt(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('Corrupt', options);
  }

  public metricCertificateDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('CertificateDaysLeft', options);
  }

  public metricAuthorityDaysLeft(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('AuthorityDaysLeft', options);
  }

  public metricVersionDrift(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('VersionDrift', options);
  }

  public metricStandbyLag(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.metric('StandbyLag', options);
  }
}
