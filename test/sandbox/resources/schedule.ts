import { randomUUID } from 'node:crypto';
import { ACCOUNT } from '../account';
import type { Cloud } from '../cloud';
import type { Properties, Resource } from '../cloudformation/stack';
import { requireKnownKeys, Unmodelled } from '../errors';
import { nameIn, physicalName, type Context, type ResourceTypes } from './type';

const UNIT_MS: Record<string, number> = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const cancelTimer = new WeakMap<Resource, () => void>();

export const scheduleTypes: ResourceTypes = {
  'AWS::Events::Rule': {
    properties: 'Name Description ScheduleExpression State Targets Tags',
    replacedBy: 'Name',
    create(context) {
      const name = physicalName(context, context.properties.Name);
      schedule(context);
      return { physicalId: name, attributes: { Arn: context.cloud.arn('events', `rule/${name}`) } };
    },
    update: schedule,
    delete: ({ resource }) => cancelTimer.get(resource)?.(),
  },
};

function schedule({ cloud, resource, properties }: Context): void {
  const periodMs = parseRate(properties.ScheduleExpression);
  const targets: Properties[] = properties.Targets ?? [];
  for (const target of targets) {
    requireKnownKeys("a rule's target", target, ['Id', 'Arn', 'Input', 'InputTransformer']);
    if (!target.Arn.startsWith('arn:aws:lambda:')) throw new Unmodelled(`the rule target ${target.Arn}`);
    // A malformed input is refused now, not when the rule first fires.
    inputFor(target, scheduledEvent(cloud, ''));
  }
  cancelTimer.get(resource)?.();
  if (properties.State === 'DISABLED') return;

  const arm = () => cancelTimer.set(resource, cloud.clock.after(periodMs, fire));
  async function fire(): Promise<void> {
    arm();
    const event = scheduledEvent(cloud, resource.attributes.Arn);
    const allowed = targets.filter((target) => mayInvoke(cloud, resource.attributes.Arn, target.Arn));
    await Promise.all(allowed.map((target) => cloud.functions.get(target.Arn)?.deliver(inputFor(target, event))));
  }
  arm();
}

function parseRate(expression: string): number {
  if (!String(expression).startsWith('rate(')) throw new Unmodelled(`the schedule ${expression}`);
  const [, count, unit = '', plural] = /^rate\(([1-9]\d*) (minute|hour|day)(s?)\)$/.exec(expression) ?? [];
  if (!count || (count === '1') === (plural === 's')) throw new Error('Parameter ScheduleExpression is not valid.');
  return Number(count) * UNIT_MS[unit]!;
}

function scheduledEvent(cloud: Cloud, ruleArn: string): Properties {
  return {
    version: '0',
    id: randomUUID(),
    'detail-type': 'Scheduled Event',
    source: 'aws.events',
    account: ACCOUNT,
    region: cloud.region,
    time: cloud.clock.now().toISOString().replace(/\.\d+/, ''),
    resources: [ruleArn],
    detail: {},
  };
}

function inputFor({ Input, InputTransformer }: Properties, event: Properties): unknown {
  if (!InputTransformer) return Input === undefined ? event : JSON.parse(Input);
  const paths: Record<string, string> = InputTransformer.InputPathsMap ?? {};
  const fill = (text: string, format: (value: string) => string) =>
    text.replace(/<([\w-]+)>/g, (placeholder, name) => {
      if (!paths[name]) return placeholder;
      const value = event[paths[name].replace(/^\$\./, '')];
      if (typeof value !== 'string') throw new Unmodelled(`the input path ${paths[name]}`);
      return format(value);
    });
  // EventBridge adds quotes to a value only outside a string. The split leaves strings at the odd places.
  const parts = (InputTransformer.InputTemplate as string).split(/("(?:[^"\\]|\\.)*")/);
  return JSON.parse(parts.map((part, index) => fill(part, index % 2 === 1 ? String : JSON.stringify)).join(''));
}

function mayInvoke(cloud: Cloud, ruleArn: string, functionArn: string): boolean {
  return cloud
    .resourcesOfType('AWS::Lambda::Permission')
    .some(
      ({ properties: { Action, Principal, FunctionName, SourceArn = ruleArn } }) =>
        Action === 'lambda:InvokeFunction' &&
        Principal === 'events.amazonaws.com' &&
        nameIn(FunctionName) === nameIn(functionArn) &&
        SourceArn === ruleArn,
    );
}
