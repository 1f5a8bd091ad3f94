import { callMoto } from '../front/backends';
import { physicalName, type Context, type ResourceTypes } from './type';

const DAY_SECONDS = 86_400;

/** Log groups live in moto. Alarms and dashboards are checked and recorded, and nothing evaluates them. */
export const cloudWatchTypes: ResourceTypes = {
  'AWS::Logs::LogGroup': {
    properties: 'LogGroupName RetentionInDays KmsKeyId LogGroupClass Tags',
    replacedBy: 'LogGroupName',
    async create(context) {
      const name = physicalName(context, context.properties.LogGroupName);
      await callLogs(context, 'CreateLogGroup', name);
      return { physicalId: name, attributes: { Arn: context.cloud.arn('logs', `log-group:${name}:*`) } };
    },
    delete: (context) => callLogs(context, 'DeleteLogGroup', context.resource.physicalId!),
  },

  'AWS::CloudWatch::Alarm': {
    properties: [
      'AlarmName AlarmDescription AlarmActions OKActions InsufficientDataActions ActionsEnabled Tags',
      'Namespace MetricName Dimensions Statistic ExtendedStatistic Period Unit Metrics',
      'ComparisonOperator Threshold EvaluationPeriods DatapointsToAlarm TreatMissingData WarmUpConfiguration',
    ].join(' '),
    replacedBy: 'AlarmName',
    create(context) {
      checkAlarm(context);
      const name = physicalName(context, context.properties.AlarmName, 255);
      return { physicalId: name, attributes: { Arn: context.cloud.arn('cloudwatch', `alarm:${name}`) } };
    },
    update: checkAlarm,
  },

  'AWS::CloudWatch::Dashboard': {
    properties: 'DashboardName DashboardBody Tags',
    replacedBy: 'DashboardName',
    create(context) {
      checkDashboard(context);
      return { physicalId: physicalName(context, context.properties.DashboardName, 255) };
    },
    update: checkDashboard,
  },
};

async function callLogs({ cloud }: Context, action: string, logGroupName: string): Promise<void> {
  const response = await callMoto(
    await cloud.backends.moto(),
    'logs',
    `Logs_20140328.${action}`,
    { logGroupName },
    cloud.region,
  );
  if (!response.ok) throw new Error(await response.text());
}

function checkAlarm({ properties }: Context): void {
  const { AlarmDescription = '', EvaluationPeriods, Metrics = [] } = properties;
  const period = properties.Period ?? Metrics.find((query: any) => query.MetricStat)?.MetricStat.Period;
  if (AlarmDescription.length > 1024) throw new Error('AlarmDescription must have length less than or equal to 1024');
  if (period * EvaluationPeriods > (period < 3600 ? 1 : 7) * DAY_SECONDS) {
    throw new Error('Metrics cannot be checked across more than a day, or a week for periods of an hour or more');
  }
}

function checkDashboard({ properties }: Context): void {
  if (!Array.isArray(JSON.parse(properties.DashboardBody).widgets)) throw new Error('The dashboard body is invalid');
}
