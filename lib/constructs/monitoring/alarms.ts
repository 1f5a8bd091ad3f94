import { Stack, Token } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { Construct, type IDependable } from 'constructs';
import { ALARM_ADVICE, COPY_ALARM_ADVICE, withCluster, type AlarmName } from './alarm-advice';
import type { AlarmRule, CopyRule } from './alarm-rules';

interface Props {
  /** As the metrics name it. */
  readonly cluster: string;
  readonly rules: Record<AlarmName, AlarmRule | undefined>;
  readonly copies: readonly CopyRule[];
  readonly topic?: sns.ITopic;
  readonly ready: IDependable;
}

interface Entry {
  readonly id: string;
  readonly rule: AlarmRule;
  readonly advice: string;
  readonly page: string;
}

/** Time for the first points to pass through CloudWatch Logs, and for a schedule's first run. */
const WARM_UP_MARGIN_MINUTES = 10;
const LONGEST_DESCRIPTION = 1024;

/** One alarm for each rule, and the topic that they go to. */
export class ClusterAlarms extends Construct {
  public readonly topic: sns.ITopic;
  public readonly alarms: cloudwatch.Alarm[] = [];

  constructor(scope: Construct, id: string, { cluster, rules, copies, topic, ready }: Props) {
    super(scope, id);
    this.topic = topic ?? this.newTopic();
    const own = (Object.keys(ALARM_ADVICE) as AlarmName[]).flatMap((name): Entry | [] => {
      const rule = rules[name];
      return rule ? { id: name, rule, advice: ALARM_ADVICE[name], page: `${name} in cdk-etcd's docs/runbook.md` } : [];
    });
    const ofCopies = copies.map(({ copy, name, rule }): Entry => {
      const advice = `This is about the copy ${copy}. ${COPY_ALARM_ADVICE[name]}`;
      return { id: `${name}-${copy}`, rule, advice, page: "cdk-etcd's docs/standby.md" };
    });
    for (const entry of [...own, ...ofCopies]) {
      const alarm = this.newAlarm(cluster, entry);
      // No action on OK: every new alarm would send one.
      alarm.addAlarmAction(new SnsAction(this.topic));
      // So they are created last and deleted first, and a first deploy that fails never has any.
      alarm.node.addDependency(ready);
      this.alarms.push(alarm);
    }
  }

  private newAlarm(cluster: string, entry: Entry): cloudwatch.Alarm {
    const { id, rule } = entry;
    const { GREATER_THAN_THRESHOLD, LESS_THAN_THRESHOLD } = cloudwatch.ComparisonOperator;
    const alarm = new cloudwatch.Alarm(this, id, {
      alarmDescription: this.describe(cluster, entry),
      metric: rule.metric,
      threshold: 'above' in rule ? rule.above : rule.below,
      comparisonOperator: 'above' in rule ? GREATER_THAN_THRESHOLD : LESS_THAN_THRESHOLD,
      evaluationPeriods: rule.minutes / rule.metric.period.toMinutes(),
      treatMissingData: cloudwatch.TreatMissingData.BREACHING,
    });
    // A new alarm looks back, to when there were no points or the cluster was forming.
    // An override, because the lowest CDK that we support does not know the property.
    (alarm.node.defaultChild as cloudwatch.CfnAlarm).addPropertyOverride('WarmUpConfiguration', {
      WarmUpPeriodDurationInMinutes: rule.minutes + WARM_UP_MARGIN_MINUTES,
      OnlyStartEvaluatingAfterWarmUpPeriodEnds: true,
    });
    return alarm;
  }

  /** A long name, or one that only a deploy can tell, goes into just the first command to run. */
  private describe(cluster: string, { advice, page }: Entry): string {
    const complete = (text: string): string => withCluster(text, cluster, Stack.of(this).region);
    const rest = complete(`Missing data sets this off too. Start with \`cdk-etcd status\`, and see ${page}.`);
    const full = `etcd ${cluster}: ${complete(advice)} ${rest}`;
    return full.length <= LONGEST_DESCRIPTION && !Token.isUnresolved(cluster)
      ? full
      : `etcd ${cluster}: ${advice} ${rest}`;
  }

  private newTopic(): sns.Topic {
    const topic = new sns.Topic(this, 'Topic', { enforceSSL: true });
    // Any policy replaces the default one, which is what lets alarms publish.
    topic.addToResourcePolicy(
      new iam.PolicyStatement({
        principals: [new iam.ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    return topic;
  }
}
