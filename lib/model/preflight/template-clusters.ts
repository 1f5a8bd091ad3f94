import * as z from 'zod';
import { attempt, type Scope } from '../exports/evaluate';
import { isFields, own, type Fields, type Template } from '../exports/types';
import { RESOURCE_TYPES } from '../layout';
import { ARCHITECTURES } from '../upgrades/releases';

const logicalId = z.union([
  z.object({ Ref: z.string() }).transform(({ Ref }) => Ref),
  z.object({ 'Fn::GetAtt': z.tuple([z.string(), z.string()]) }).transform((call) => call['Fn::GetAtt'][0]),
]);
/** The logical id in a text that begins with a resource's value. */
const firstLogicalId = z
  .object({ 'Fn::Join': z.tuple([z.string(), z.tuple([logicalId], z.unknown())]) })
  .transform((call) => call['Fn::Join'][1][0]);
/** A value that may be a token. */
const expression = z.unknown().optional();

const CheckProperties = z.object({
  bucket: logicalId,
  allowUnhealthyChanges: z.boolean(),
  allowDowngrade: z.boolean().default(false),
  skipStages: z.boolean().default(false),
  proposal: z.object({
    dnsName: expression,
    version: z.string(),
    releases: z.array(z.object({ version: z.string(), architecture: z.enum(ARCHITECTURES) })),
    settings: z.looseObject({ extraFlags: z.record(z.string(), expression).optional() }),
    members: z.array(
      z.object({
        name: z.string(),
        subnetId: expression,
        volumeGiB: expression,
        volumeKeyArn: expression.optional(),
        machine: expression,
      }),
    ),
  }),
});

const SpecProperties = z.object({
  gate: z.string().optional(),
  request: z.object({
    clusterName: z.string(),
    members: z.array(
      z.object({
        name: z.string(),
        volumeId: logicalId,
        address: logicalId,
        launchVersion: logicalId.or(firstLogicalId),
      }),
    ),
  }),
});

export interface TemplateMember {
  readonly name: string;
  /** Logical ids. */
  readonly volume: string;
  readonly networkInterface: string;
  readonly launchData: Fields;
}

/** A cluster as a template holds it, with nothing evaluated. */
export interface TemplateCluster extends z.infer<typeof CheckProperties> {
  readonly name: string;
  /** All of the Check resource's properties. CloudFormation runs it only if they change. */
  readonly check: Fields;
  /** Agents join and restart only if this changes. */
  readonly gate?: string;
  /** In the order in which their machines are replaced. */
  readonly members: readonly TemplateMember[];
}

/** A cluster stays the same one for as long as `bucket`, the logical id of its state bucket, does. */
export function clustersIn(template: Template, scope?: Scope): TemplateCluster[] {
  const propertiesOf = (type: string): Fields[] =>
    Object.values(template.Resources ?? {})
      .filter(
        ({ Type, Condition }) => Type === type && (!Condition || attempt(() => scope?.condition(Condition)) !== false),
      )
      .map(({ Properties = {} }) => Properties);

  return propertiesOf(RESOURCE_TYPES.check).map((check) => {
    const checked = read(CheckProperties, check, RESOURCE_TYPES.check);
    const spec = propertiesOf(RESOURCE_TYPES.spec).find(
      ({ bucket }) => logicalId.safeParse(bucket).data === checked.bucket,
    );
    const { gate, request } = read(SpecProperties, spec, RESOURCE_TYPES.spec);
    const members = request.members.map(({ name, volumeId, address, launchVersion }): TemplateMember => {
      const launchData = own(template.Resources, launchVersion)?.Properties?.LaunchTemplateData;
      return { name, volume: volumeId, networkInterface: address, launchData: isFields(launchData) ? launchData : {} };
    });
    return { ...checked, name: request.clusterName, check, gate, members };
  });
}

function read<T>(schema: z.ZodType<T>, properties: unknown, type: string): T {
  const result = schema.safeParse(properties);
  if (result.success) return result.data;
  const where = result.error.issues[0]?.path.join('.') || 'its properties';
  throw new Error(
    `Cannot read ${where} of a ${type}. Use the cdk-etcd command of the release that synthesized the template.`,
  );
}
