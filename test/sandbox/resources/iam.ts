import { arn, randomHex } from '../account';
import type { Caller } from '../iam/evaluate';
import { resourceIn, type Inventory } from '../iam/inventory';
import { physicalName, type Context, type ResourceTypes } from './type';

export interface PolicyDocument {
  readonly Version?: string;
  readonly Statement: any[];
}

const LARGEST_INLINE_POLICIES = 10_240;

/** Policies refuse no call. `Audit` checks the calls against them. */
export const iamTypes: ResourceTypes = {
  'AWS::IAM::Role': {
    properties: `RoleName Path AssumeRolePolicyDocument Policies ManagedPolicyArns Description MaxSessionDuration
      PermissionsBoundary Tags`,
    replacedBy: 'RoleName Path',
    create(context) {
      const name = physicalName(context, context.properties.RoleName);
      const Arn = arn('iam', `role${context.properties.Path ?? '/'}${name}`);
      return { physicalId: name, attributes: { Arn, RoleId: `AROA${randomHex(17).toUpperCase()}` } };
    },
  },

  'AWS::IAM::Policy': {
    properties: 'PolicyName PolicyDocument Roles',
    create(context) {
      checkInlineSize(context);
      return { physicalId: physicalName(context) };
    },
    update: checkInlineSize,
  },

  'AWS::IAM::ManagedPolicy': {
    properties: 'ManagedPolicyName Path Description PolicyDocument Roles',
    replacedBy: 'ManagedPolicyName Path Description',
    create(context) {
      const PolicyArn = arn('iam', `policy/${physicalName(context, context.properties.ManagedPolicyName)}`);
      return { physicalId: PolicyArn, attributes: { PolicyArn } };
    },
  },

  'AWS::IAM::InstanceProfile': {
    properties: 'InstanceProfileName Path Roles',
    replacedBy: 'InstanceProfileName Path',
    create(context) {
      const name = physicalName(context, context.properties.InstanceProfileName, 128);
      return { physicalId: name, attributes: { Arn: arn('iam', `instance-profile/${name}`) } };
    },
  },
};

/** The documents of AWS's own managed policies are not known, and so are left out. */
export function callerOf(inventory: Inventory, roleName: string): Caller {
  const role = resourceIn(inventory, 'AWS::IAM::Role', roleName);
  if (!role) throw new Error(`The role with name ${roleName} cannot be found.`);
  const { Policies = [], ManagedPolicyArns = [] } = role.properties;
  const attached = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy']
    .flatMap((type) => inventory.resourcesOfType(type))
    .filter(
      ({ physicalId, properties }) => properties.Roles?.includes(roleName) || ManagedPolicyArns.includes(physicalId),
    )
    .map(({ properties }) => properties);
  return { roleArn: role.attributes.Arn, policies: [...Policies, ...attached].map((policy) => policy.PolicyDocument) };
}

/** The quota is on the sum of a role's inline policies. */
function checkInlineSize({ cloud, resource, properties }: Context): void {
  const policies = [...new Set([...cloud.resourcesOfType('AWS::IAM::Policy'), resource])].map((one) => one.properties);
  for (const roleName of properties.Roles ?? []) {
    const embedded = cloud.findResource('AWS::IAM::Role', roleName)?.properties.Policies ?? [];
    const inline = [...embedded, ...policies.filter(({ Roles }) => Roles?.includes(roleName))];
    if (inline.map((policy) => JSON.stringify(policy.PolicyDocument)).join('').length > LARGEST_INLINE_POLICIES) {
      throw new Error(`Maximum policy size of ${LARGEST_INLINE_POLICIES} bytes exceeded for role ${roleName}`);
    }
  }
}
