import type { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { RESOURCE_TYPES } from '../../lib/model/layout';
import { ACCOUNT, arn, REGION } from '../sandbox/account';
import { evaluate, type Scope } from '../sandbox/cloudformation/intrinsics';
import type { Call } from '../sandbox/front/front';
import { isAllowed } from '../sandbox/iam/evaluate';
import type { Described, Inventory } from '../sandbox/iam/inventory';
import { needsOf } from '../sandbox/iam/needs';
import { callerOf } from '../sandbox/resources/iam';
import { tagMap } from '../sandbox/resources/type';

/** A call with no caller yet. */
export type Attempt = Pick<Call, 'service' | 'action'> & Partial<Pick<Call, 'path' | 'input' | 'headers'>>;

const ARNS: Record<string, (name: string) => string> = {
  'AWS::IAM::Role': (name) => arn('iam', `role/${name}`),
  'AWS::KMS::Key': (name) => arn('kms', `key/${name}`),
  'AWS::Logs::LogGroup': (name) => arn('logs', `log-group:${name}:*`),
  'AWS::S3::Bucket': (name) => `arn:aws:s3:::${name}`,
};

/** A stack as IAM would see it once deployed. Each group stands for its one instance. */
export class TemplateAccount implements Inventory {
  private readonly resources = new Map<string, Described>();
  private readonly id: string;

  constructor(private readonly stack: Stack) {
    this.id = arn('cloudformation', `stack/${stack.stackName}/id`);
    const definitions = Object.entries<any>(Template.fromStack(stack).toJSON().Resources);
    for (const [logicalId, { Type: type }] of definitions) {
      const name = logicalId.toLowerCase();
      const physicalId = type === 'AWS::SecretsManager::Secret' ? arn('secretsmanager', `secret:${name}-AbCdEf`) : name;
      const attributes = { Arn: ARNS[type]?.(name) ?? arn('other', name) };
      this.resources.set(logicalId, { type, physicalId, attributes, properties: {} });
    }
    // A client's resource takes its secret's ARN for an id.
    for (const [logicalId, { Type, Properties }] of definitions) {
      if (Type === RESOURCE_TYPES.client)
        this.resources.get(logicalId)!.physicalId = evaluate(Properties.client.secretArn, this.scope());
    }
    for (const [logicalId, { Properties = {} }] of definitions) {
      this.resources.get(logicalId)!.properties = evaluate(Properties, this.scope());
    }
    for (const policy of this.resourcesOfType('AWS::S3::BucketPolicy')) policy.physicalId = policy.properties.Bucket;
  }

  /** A part of a template, as it would be in this stack. */
  evaluate(expression: unknown): unknown {
    return evaluate(expression, this.scope());
  }

  resourcesOfType(type: string): Described[] {
    return [...this.resources.values()].filter((resource) => resource.type === type);
  }

  stackId(nameOrId: string): string | undefined {
    return [this.id, this.stack.stackName].includes(nameOrId) ? this.id : undefined;
  }

  instanceTags(instanceId: string): Record<string, string> {
    const group = [...this.resources.values()].find(({ physicalId }) => physicalId === instanceId);
    return tagMap(group?.properties.Tags.filter(({ PropagateAtLaunch }: any) => PropagateAtLaunch));
  }

  /** The physical id of a resource, by its logical id without the hash. */
  physicalId(name: string): string {
    const found = [...this.resources].find(([logicalId]) => logicalId.slice(0, -8) === name);
    if (!found) throw new Error(`The stack has no ${name}`);
    return found[1].physicalId!;
  }

  /** The names of all the roles. */
  roles(): string[] {
    const roles = [...this.resources].filter(([, { type }]) => type === 'AWS::IAM::Role');
    return roles.map(([logicalId]) => logicalId.slice(0, -8));
  }

  /** The actions that IAM would refuse the role for this call. None means that it goes through. */
  async refused(role: string, attempt: Attempt): Promise<string[]> {
    const principal = this.physicalId(role);
    const refused: string[] = [];
    for (const need of needsOf(this, { principal, method: '', path: '/', input: {}, headers: {}, ...attempt })) {
      if (!(await isAllowed(callerOf(this, principal), need))) refused.push(need.action);
    }
    return refused;
  }

  /** Which of the stack's roles can make this call. */
  async whoMay(attempt: Attempt): Promise<string[]> {
    const allowed: string[] = [];
    for (const role of this.roles()) if ((await this.refused(role, attempt)).length === 0) allowed.push(role);
    return allowed.sort();
  }

  private scope(): Scope {
    const pseudo: Record<string, string> = {
      'AWS::AccountId': ACCOUNT,
      'AWS::Partition': 'aws',
      'AWS::Region': REGION,
      'AWS::StackId': this.id,
    };
    return {
      ref: (name) => this.resources.get(name)?.physicalId ?? pseudo[name] ?? name,
      attribute: (logicalId, name) => this.resources.get(logicalId)!.attributes[name] ?? name,
      condition: () => true,
      importValue: (name) => name,
      mappings: {},
    };
  }
}
