import * as z from 'zod';
import type { Sandbox } from '../sandbox';

const name = z.string().min(1).max(255);
const SIZES = ['Bytes', 'Kilobytes', 'Megabytes', 'Gigabytes', 'Terabytes'];
const UNITS = ['Seconds', 'Microseconds', 'Milliseconds', 'Percent', 'Count', 'Count/Second', 'None', ...SIZES];

/** From "Specification: Embedded metric format" in the CloudWatch User Guide, since moto extracts nothing. */
const Embedded = z.looseObject({
  _aws: z.strictObject({
    Timestamp: z.int().positive(),
    CloudWatchMetrics: z.array(
      z.strictObject({
        Namespace: name.refine((text) => !text.startsWith('AWS/')),
        Dimensions: z.array(z.array(name).max(30)).min(1),
        Metrics: z.array(z.strictObject({ Name: name, Unit: z.enum(UNITS).optional() })).max(100),
      }),
    ),
  }),
});

export interface Point {
  /** The namespace, name and dimensions, which together identify a metric. */
  readonly series: string;
  readonly name: string;
  readonly timestamp: number;
  readonly value: number;
}

function seriesOf(namespace: string, metric: string, dimensions: readonly string[]): string {
  return [namespace, metric, ...dimensions].join(' ');
}

/** What CloudWatch would extract from a log event. It throws where CloudWatch would extract nothing. */
export function extractPoints(message: string): Point[] {
  const root = Embedded.parse(JSON.parse(message));
  const dimension = z.string().regex(/^[ -~]{1,1024}$/);
  return root._aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((keys) =>
      Metrics.map(({ Name }) => ({
        series: seriesOf(
          Namespace,
          Name,
          keys.flatMap((key) => [key, dimension.parse(root[key])]),
        ),
        name: Name,
        timestamp: root._aws.Timestamp,
        value: z.number().parse(root[Name]),
      })),
    ),
  );
}

/** Every message that members have sent to log streams whose names end like this. */
export function sentTo(sandbox: Sandbox, ending: string): string[] {
  return sandbox.calls
    .filter(({ action, input }) => action === 'PutLogEvents' && input.logStreamName.endsWith(ending))
    .flatMap(({ input }) => input.logEvents.map((event: any) => event.message));
}

/** With a placeholder for each reference. */
export function textOf(value: any): string {
  if (typeof value === 'string') return value;
  return value['Fn::Join']?.[1].map(textOf).join(value['Fn::Join'][0]) ?? `<${Object.values(value).flat().join('.')}>`;
}

function resourcesOf(template: any, type: string): [string, any][] {
  return Object.entries<any>(template.Resources).filter(([, { Type }]) => Type === type);
}

export function widgetsOf(template: any): any[] {
  return resourcesOf(template, 'AWS::CloudWatch::Dashboard').flatMap(
    ([, { Properties }]) => JSON.parse(textOf(Properties.DashboardBody)).widgets,
  );
}

/** The properties of each alarm, by its name in the runbook. */
export function alarmsOf(template: any): Record<string, any> {
  const alarms = resourcesOf(template, 'AWS::CloudWatch::Alarm');
  return Object.fromEntries(alarms.map(([id, { Properties }]) => [/Alarms(\w+).{8}$/.exec(id)![1], Properties]));
}

function seriesWatchedBy({ Namespace, MetricName, Dimensions }: any): string {
  return seriesOf(
    Namespace,
    MetricName,
    Dimensions.flatMap(({ Name, Value }: any) => [Name, textOf(Value)]),
  );
}

/** The series, other than AWS's own, that a template's alarms watch and its graphs show. */
export function seriesNamedIn(template: any): { alarms: string[]; graphs: string[] } {
  const watched = Object.values(alarmsOf(template))
    .flatMap((alarm) => alarm.Metrics?.flatMap((query: any) => query.MetricStat?.Metric ?? []) ?? alarm)
    .map(seriesWatchedBy);
  const shown = widgetsOf(template)
    .flatMap(({ properties }) => properties.metrics ?? [])
    .map((line) => line.filter((part: unknown) => typeof part === 'string').join(' '));
  const custom = (all: string[]) => [...new Set(all)].filter((series) => series && !series.startsWith('AWS/')).sort();
  return { alarms: custom(watched), graphs: custom(shown) };
}

const STATISTICS: Record<string, (values: number[]) => number> = {
  Maximum: (values) => Math.max(...values),
  Minimum: (values) => Math.min(...values),
  Sum: (values) => values.reduce((sum, value) => sum + value),
};

/** Whether an alarm counts one period against the cluster, given that period's points. */
export function breaches(alarm: any, points: readonly Point[]): boolean {
  const series = seriesWatchedBy(alarm);
  const values = points.filter((point) => point.series === series).map(({ value }) => value);
  if (values.length === 0) return alarm.TreatMissingData === 'breaching';
  const value = STATISTICS[alarm.Statistic]!(values);
  return { GreaterThanThreshold: value > alarm.Threshold, LessThanThreshold: value < alarm.Threshold }[
    alarm.ComparisonOperator as string
  ]!;
}
