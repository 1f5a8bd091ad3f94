import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import { Peer } from 'aws-cdk-lib/aws-ec2';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { InitialData, type MonitoringOptions } from '../../lib';
import { ALARM_ADVICE } from '../../lib/constructs/monitoring/alarm-advice';
import { situationOf } from '../../lib/model/agent/decide/situation';
import { downSince, observedFigures, reportingShare, type DownSince } from '../../lib/model/monitoring/figures';
import { embeddedMetrics, METRICS } from '../../lib/model/monitoring/metrics';
import { identity, member, observation, present, record, spec, status } from '../model/examples';
import { alarmsOf, breaches, extractPoints, seriesNamedIn, textOf, widgetsOf } from '../support/cloudwatch';
import { ENV, newCluster, templateOf } from '../support/synth';

// Only a standby has every alarm.
const { stack, cluster } = newCluster({ initialData: InitialData.standbyOf('s3://vault/etcd') });
cluster.allowMetricsFrom(Peer.ipv4('10.9.0.0/16'));
const template = Template.fromStack(stack);
const alarms = alarmsOf(template.toJSON());
const doc = (name: string) => readFileSync(join(__dirname, '../../docs', name), 'utf8');
const monitoringOf = (of: Template) =>
  Object.values<any>(of.findResources('Custom::EtcdSpec'))[0].Properties.request.monitoring;

describe('by default', () => {
  test('every alarm goes to the topic, fires on missing data, and is quiet while the cluster is new', () => {
    expect(Object.keys(alarms)).toEqual(Object.keys(ALARM_ADVICE));
    expect(cluster.alarms.map(({ node }) => node.id)).toEqual(Object.keys(alarms));
    template.allResources('AWS::CloudWatch::Alarm', {
      Properties: {
        AlarmActions: [stack.resolve(cluster.alarmTopic!.topicArn)],
        OKActions: Match.absent(),
        TreatMissingData: 'breaching',
        WarmUpConfiguration: { OnlyStartEvaluatingAfterWarmUpPeriodEnds: true },
      },
      DependsOn: Match.arrayWith(Object.keys(template.findResources('AWS::Route53::RecordSet'))),
    });
    for (const { Period = 3600, EvaluationPeriods, WarmUpConfiguration } of Object.values(alarms)) {
      expect(WarmUpConfiguration.WarmUpPeriodDurationInMinutes * 60).toBeGreaterThan(Period * EvaluationPeriods);
    }
  });

  test("the topic's policy lets this account's alarms publish", () => {
    const statement = {
      Effect: 'Allow',
      Action: 'sns:Publish',
      Principal: { Service: 'cloudwatch.amazonaws.com' },
      Condition: { StringEquals: { 'aws:SourceAccount': '123456789012' } },
    };
    template.hasResourceProperties('AWS::SNS::TopicPolicy', {
      PolicyDocument: { Statement: Match.arrayWith([Match.objectLike(statement)]) },
    });
  });

  test('every command in a description names the cluster and its Region', () => {
    const commands = Object.values(alarms).flatMap(({ AlarmDescription }) => AlarmDescription.match(/`cdk-etcd .*?`/g));
    expect(commands.filter((command) => !/ Main\/Etcd .*--region us-east-1`$/.test(command))).toEqual([]);
    expect(commands).toContain('`cdk-etcd member replace Main/Etcd MEMBER --region us-east-1`');
    expect(commands).toContain('`cdk-etcd status Main/Etcd --json --region us-east-1`');
  });

  test("the longest name of a stack leaves every description within CloudWatch's limit", () => {
    const long = templateOf(
      { initialData: InitialData.standbyOf('s3://vault/etcd') },
      { env: ENV, stackName: 'S'.repeat(128) },
    );
    for (const { AlarmDescription } of Object.values(alarmsOf(long.toJSON()))) {
      expect(AlarmDescription).toContain(`cdk-etcd status ${'S'.repeat(128)}/Etcd --region us-east-1`);
      expect(AlarmDescription.length).toBeLessThanOrEqual(1024);
    }
  });

  test('the runbook has one entry for each alarm, which starts as its description does', () => {
    const [, ...entries] = doc('runbook.md').split(/^### /m);
    expect(entries.map((entry) => entry.split('\n')[0])).toEqual(Object.keys(alarms));
    for (const [name, advice = ''] of entries.map((entry) => entry.split('\n\n'))) {
      const { AlarmDescription } = alarms[name!];
      const plain = AlarmDescription.replace(/ Main\/Etcd( MEMBER)?(?= --)| --region us-east-1/g, '');
      expect(plain).toContain(`etcd Main/Etcd: ${advice.replaceAll('\n', ' ').trim()} Missing data`);
      expect(AlarmDescription).toContain(`\`cdk-etcd status Main/Etcd --region us-east-1\`, and see ${name} in`);
      expect(AlarmDescription.length).toBeLessThanOrEqual(1024);
    }
  });

  test('a cluster that is no standby lacks only the alarm on its lag', () => {
    const names = newCluster().cluster.alarms.map(({ node }) => node.id);
    expect(names).toEqual(Object.keys(ALARM_ADVICE).filter((name) => name !== 'StandbyBehind'));
  });

  test('every metric has a method, an alarm, a graph and a row in the docs', () => {
    const names = Object.keys(METRICS).sort();
    const series = names.map((name) => `cdk-etcd ${name} Cluster Main/Etcd`);
    expect(seriesNamedIn(template.toJSON())).toEqual({ alarms: series, graphs: series });
    for (const name of names) {
      expect((cluster as any)[`metric${name}`]().toMetricConfig()).toEqual(cluster.metric(name).toMetricConfig());
      expect(doc('monitoring.md')).toContain(`| \`${name}\``);
    }
  });

  test('the dashboard shows every alarm, and reads the log group', () => {
    const widgets = widgetsOf(template.toJSON());
    expect(widgets[0].properties.alarms).toHaveLength(cluster.alarms.length);
    const group = textOf(monitoringOf(template).logGroup);
    const queries = widgets.filter(({ type }) => type === 'log').map(({ properties }) => properties.query);
    const start = `SOURCE '${group}' | filter @logStream like /^Main\\/Etcd\\/.+\\/(`;
    expect(queries).toEqual(Array(2).fill(expect.stringContaining(start)));
  });

  test('the log group keeps a month, and outlives the stack', () => {
    expect(template.toJSON().Resources[monitoringOf(template).logGroup.Ref]).toMatchObject({
      Properties: { RetentionInDays: 30 },
      DeletionPolicy: 'Retain',
    });
  });
});

test('allowMetricsFrom opens that port alone', () => {
  template.hasResourceProperties('AWS::EC2::SecurityGroup', {
    SecurityGroupIngress: [Match.objectLike({ CidrIp: '10.9.0.0/16', FromPort: 2381, ToPort: 2381 })],
  });
});

test('a metric takes options, and a wrong name is answered with the right ones', () => {
  expect(cluster.metricQuotaUsed({ period: Duration.minutes(5), statistic: 'Average' })).toMatchObject({
    period: Duration.minutes(5),
    statistic: 'Average',
    dimensions: { Cluster: 'Main/Etcd' },
  });
  expect(() => cluster.metric('quotaUsed')).toThrow(/Main\/Etcd: metricName is 'quotaUsed'. Give one of .*QuotaUsed/);
});

test("the user's topic, log group and thresholds are used, and the topic's policy is left alone", () => {
  const own = templateOf((scope) => ({
    snapshots: { every: Duration.hours(1), changeLog: { enabled: false }, prune: false },
    restoreDrill: { enabled: false },
    monitoring: {
      alarmTopic: new Topic(scope, 'Pager'),
      logGroup: LogGroup.fromLogGroupName(scope, 'Logs', '/platform/etcd'),
      thresholds: { quotaPercent: 60, fsyncLatency: Duration.millis(25), authorityExpiry: Duration.days(180) },
    },
  }));
  own.resourceCountIs('AWS::SNS::Topic', 1);
  own.resourceCountIs('AWS::SNS::TopicPolicy', 0);
  expect(monitoringOf(own)).toEqual({ logGroup: '/platform/etcd', cluster: 'Main/Etcd' });
  const set = alarmsOf(own.toJSON());
  expect(set).toMatchObject({
    QuotaHigh: { Threshold: 60, AlarmActions: [{ Ref: expect.stringMatching(/^Pager/) }] },
    DiskHigh: { Threshold: 80 },
    FsyncSlow: { Threshold: 25 },
    AuthorityExpiring: { Threshold: 180 },
    SnapshotOld: { Threshold: 8100 },
  });
  // Their metrics would be missing for ever.
  const gone = Object.keys(alarms).filter((name) => !(name in set));
  expect(gone).toEqual(['ChangeLogBehind', 'StandbyBehind', 'DrillFailed', 'DrillOverdue', 'PrunerFailing']);
  const { alarms: watched, graphs } = seriesNamedIn(own.toJSON());
  expect(graphs).toEqual(watched);
});

test('alarms and the dashboard can be turned off, and logs stay', () => {
  const bare = templateOf({ monitoring: { alarms: false, dashboard: false, logRetention: RetentionDays.ONE_YEAR } });
  for (const type of ['CloudWatch::Alarm', 'CloudWatch::Dashboard', 'SNS::Topic'])
    bare.resourceCountIs(`AWS::${type}`, 0);
  expect(bare.toJSON().Resources[monitoringOf(bare).logGroup.Ref].Properties.RetentionInDays).toBe(365);
});

test.each<[MonitoringOptions, RegExp]>([
  [{ thresholds: { quotaPercent: 0.8 } }, /thresholds.quotaPercent is 0.8. Give a percentage from 1 to 99/],
  [{ thresholds: { diskPercent: 100 } }, /thresholds.diskPercent is 100/],
  [{ thresholds: { fsyncLatency: Duration.seconds(100) } }, /fsyncLatency is .* from 1 ms to 8 seconds/],
  [{ thresholds: { authorityExpiry: Duration.hours(1) } }, /authorityExpiry is '1 hour'/],
  [{ alarms: false, alarmTopic: cluster.alarmTopic }, /alarmTopic is 'set beside alarms: false'/],
  [{ logGroup: cluster.logGroup, logRetention: RetentionDays.ONE_DAY }, /logRetention is 'set beside logGroup'/],
])('bad options are refused (%#)', (monitoring, message) => {
  expect(() => newCluster({ monitoring })).toThrow(message);
});

describe('over two hours', () => {
  const WATCHED = ['NoQuorum', 'MemberDown', 'AgentSilent', 'VersionDrift', 'QuotaHigh'];
  const alarmsFor = new Map([[3, alarms]]);
  type State = 'up' | 'machine gone' | 'etcd down' | 'agent dead';

  /** The alarms that go off, given what each member's agent would report. Every missing minute counts against them. */
  function pages(size: number, stateOf: (index: number, minute: number) => State, deployMinutes = 0) {
    const set = alarmsFor.get(size) ?? alarmsOf(templateOf({ nodeGroups: [{ name: 'a', members: size }] }).toJSON());
    alarmsFor.set(size, set);
    const indexes = [...Array(size).keys()];
    const enrolled = record({ members: indexes.map((index) => ({ ...identity(index), joined: true })) });
    const seen = new Map<number, DownSince>();
    const runs = new Map(WATCHED.map((name) => [name, 0]));
    const fired = new Set<string>();
    for (let minute = 0; minute < 120; minute++) {
      const [nowMs, states] = [minute * 60_000, indexes.map((index) => stateOf(index, minute))];
      const healthy = states.map((state) => state === 'up' || state === 'agent dead');
      const hasQuorum = healthy.filter(Boolean).length > size / 2;
      const wanted = { ...spec(indexes), ...(minute < deployMinutes && { version: '3.6.14' }) };
      const points = indexes.flatMap((index) => {
        if (states[index] === 'machine gone' || states[index] === 'agent dead') {
          seen.delete(index);
          return [];
        }
        const situation = situationOf(
          observation({
            spec: present(wanted),
            record: present(enrolled),
            machinesSettled: minute >= deployMinutes,
            members: hasQuorum ? indexes.map((each) => member(each, { healthy: healthy[each] })) : undefined,
            ...(!healthy[index] && { local: undefined }),
          }),
        )!;
        const down = downSince(seen.get(index) ?? new Map(), situation, nowMs);
        seen.set(index, down);
        const AgentsReporting = reportingShare(wanted, `a-${index}`);
        const figures = { AgentsReporting, ...observedFigures(situation, status(index), down, nowMs) };
        return extractPoints(embeddedMetrics('Main/Etcd', { timestamp: nowMs + 1, figures, details: {} }));
      });
      for (const [name, run] of runs) {
        runs.set(name, breaches(set[name], points) ? run + 1 : 0);
        if (runs.get(name)! >= set[name].EvaluationPeriods) fired.add(name);
      }
    }
    return [...fired].sort();
  }

  test.each([1, 3, 7])('a deploy that takes nearly startTimeout over each of %i machines pages nobody', (size) => {
    const rolling = (index: number, minute: number) => (Math.floor(minute / 9) === index + 1 ? 'machine gone' : 'up');
    expect(pages(size, rolling, 9 * (size + 1))).toEqual([]);
  });

  test.each<[string, (index: number) => State, string[]]>([
    ['an etcd that stays down', (index) => (index === 1 ? 'etcd down' : 'up'), ['MemberDown']],
    ['an agent that stays dead', (index) => (index === 1 ? 'agent dead' : 'up'), ['AgentSilent']],
    ['a lost majority', (index) => (index > 0 ? 'etcd down' : 'up'), ['MemberDown', 'NoQuorum']],
    ['silence', () => 'machine gone', [...WATCHED].sort()],
  ])('%s pages', (_, stateOf, expected) => {
    expect(pages(3, (index, minute) => (minute < 10 ? 'up' : stateOf(index)))).toEqual(expected);
  });
});
