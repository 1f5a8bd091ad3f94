import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { EC2 } from '@aws-sdk/client-ec2';
import { REGION } from '../account';
import type { Cloud } from '../cloud';
import type { Instance } from '../ec2/compute';
import { OPERATOR } from '../front/principals';
import type { Readings } from '../readings';
import { Regions } from '../regions';
import { processTier } from '../tiers/process';
import { until } from '../until';
import { viewStack, type StackView } from '../views';

const started: Cloud[] = [];

/** For the sandbox's own tests: an account whose machines run nothing, and which needs neither MinIO nor moto. */
export class TestAccount {
  readonly cfn: CloudFormation;
  readonly ec2: EC2;

  static async start(readings?: Partial<Readings>): Promise<TestAccount> {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    const executables = { node24: process.execPath, minio: 'unused', motoServer: 'unused' };
    const cloud = await new Regions(executables).add(REGION, processTier({ boot: () => undefined }), readings);
    started.push(cloud);
    return new TestAccount(cloud);
  }

  static async stopAll(): Promise<void> {
    await Promise.all(started.splice(0).map((cloud) => cloud.regions.stop()));
  }

  private constructor(readonly cloud: Cloud) {
    const config = { ...cloud.clientConfig(OPERATOR), maxAttempts: 1 };
    this.cfn = new CloudFormation(config);
    this.ec2 = new EC2(config);
  }

  /** Starts a create or an update. */
  async begin(Resources: object, sections: object = {}, StackName = 'S'): Promise<void> {
    const input = { StackName, TemplateBody: JSON.stringify({ Resources, ...sections }) };
    await (this.cloud.cloudFormation.find(StackName) ? this.cfn.updateStack(input) : this.cfn.createStack(input));
  }

  /** Gives the status that the stack ends in. */
  async deploy(resources: object, sections?: object, name?: string): Promise<string> {
    await this.begin(resources, sections, name);
    return this.settled(name);
  }

  async destroy(StackName = 'S'): Promise<string> {
    await this.cfn.deleteStack({ StackName });
    return this.settled(StackName);
  }

  async settled(name = 'S'): Promise<string> {
    await until(`${name} to settle`, () => !this.stack(name).status.endsWith('IN_PROGRESS'), 20_000);
    return this.stack(name).status;
  }

  stack(name = 'S'): StackView {
    return viewStack(this.cloud.cloudFormation.stacks.findLast((stack) => stack.name === name)!);
  }

  physicalId(logicalId: string): string {
    return this.stack().resources.find((resource) => resource.logicalId === logicalId)!.physicalId!;
  }

  /** One line for each event: logical id, status and reason. */
  events(name = 'S'): string[] {
    return this.stack(name).events.map(({ logicalId, status, reason }) => [logicalId, status, reason].join(' ').trim());
  }

  async signal(LogicalResourceId: string, UniqueId: string, Status: 'SUCCESS' | 'FAILURE' = 'SUCCESS'): Promise<void> {
    await this.cfn.signalResource({ StackName: 'S', LogicalResourceId, UniqueId, Status });
  }

  instances(): Instance[] {
    return [...this.cloud.compute.instances.values()];
  }

  /** Waits for the instance at that place in launch order to run. */
  instance(index: number): Promise<Instance> {
    return until(
      `instance ${index}`,
      () => this.instances()[index]?.state === 'running' && this.instances()[index],
      20_000,
    );
  }
}

export function topic(properties: object = {}, attributes: object = {}): object {
  return { Type: 'AWS::SNS::Topic', Properties: properties, ...attributes };
}

export function waitCondition(attributes: object = {}, Timeout = 'PT1H'): object {
  return { Type: 'AWS::CloudFormation::WaitCondition', CreationPolicy: { ResourceSignal: { Timeout } }, ...attributes };
}

/** A resource whose creation fails at once. */
export function failing(attributes: object = {}): object {
  return { Type: 'AWS::EC2::Volume', Properties: { AvailabilityZone: 'nowhere', Size: 1 }, ...attributes };
}
