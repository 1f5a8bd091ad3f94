import { KMSClient } from '@aws-sdk/client-kms';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SSMClient } from '@aws-sdk/client-ssm';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { arn, zonesOf, type Region } from './account';
import type { Clock } from './clock';
import { CloudFormation } from './cloudformation/service';
import type { Resource } from './cloudformation/stack';
import { Compute } from './ec2/compute';
import type { Group } from './ec2/group';
import { Unmodelled, type Problems } from './errors';
import type { Backends } from './front/backends';
import { Front } from './front/front';
import { SANDBOX, type Credentials, type Principals } from './front/principals';
import type { LambdaFunction } from './lambda/function';
import { Parameters } from './parameters';
import { DEFAULT_READINGS, type Readings } from './readings';
import type { Regions } from './regions';
import type { Tier } from './tiers/tier';

export interface ClientConfig {
  readonly endpoint: string;
  readonly region: string;
  readonly credentials: Credentials;
}

/** One Region of the account: its parts, through which they find each other. */
export class Cloud {
  readonly directory = mkdtempSync(join(tmpdir(), 'sandbox-'));
  /** The account's clock. A timer that falls due while the Region is away fires when it is back. */
  readonly clock: Pick<Clock, 'now' | 'advance' | 'after'> = {
    now: () => this.regions.clock.now(),
    advance: (ms) => this.regions.clock.advance(ms),
    after: (ms, fire) => {
      let cancel: () => void;
      const arm = (delayMs: number): void => {
        cancel = this.regions.clock.after(delayMs, () => {
          if (!this.isAway) return fire();
          const rearm = () => arm(0);
          this.overdue.add(rearm);
          return (cancel = () => void this.overdue.delete(rearm));
        });
      };
      arm(ms);
      return () => cancel();
    },
  };
  readonly parameters = new Parameters(() => this.clients.ssm);
  readonly cloudFormation = new CloudFormation(this);
  readonly compute = new Compute(this);
  /** By name: a group of one for each machine that it should have. */
  readonly groups = new Map<string, Group[]>();
  /** By ARN. */
  readonly functions = new Map<string, LambdaFunction>();
  readonly lambdaOutput: string[] = [];
  /** Every resource that exists, those included that a stack has retained. */
  readonly resources = new Set<Resource>();
  readonly front: Front;
  readonly zones: string[];
  readonly problems: Problems;
  readonly principals: Principals;
  readonly readings: Readings;
  readonly backends: Backends;
  isAway = false;
  frontAddress!: string;
  clients!: { s3: S3Client; kms: KMSClient; secrets: SecretsManagerClient; ssm: SSMClient };
  private readonly overdue = new Set<() => void>();

  constructor(
    readonly regions: Regions,
    readonly region: Region,
    readonly tier: Tier,
    readings: Partial<Readings> = {},
  ) {
    this.readings = { ...DEFAULT_READINGS, ...readings };
    this.zones = zonesOf(region);
    this.problems = regions.problems;
    this.principals = regions.principals;
    this.backends = regions.backends;
    this.front = new Front(this);
  }

  async start(): Promise<void> {
    this.frontAddress = (await this.tier.start()).frontAddress;
    await this.front.start(this.frontAddress);
    const config = this.clientConfig(SANDBOX);
    this.clients = {
      s3: new S3Client(config),
      kms: new KMSClient(config),
      secrets: new SecretsManagerClient(config),
      ssm: new SSMClient(config),
    };
  }

  clientConfig(principal: string): ClientConfig {
    return { endpoint: this.front.url, region: this.region, credentials: this.principals.issue(principal) };
  }

  arn(service: string, resource: string): string {
    return arn(service, resource, this.region);
  }

  /** IAM is global, so its resources are found whichever Region's stack made them. */
  resourcesOfType(type: string): Resource[] {
    const clouds = type.startsWith('AWS::IAM::') ? this.regions.all() : [this];
    return clouds.flatMap(({ resources }) => [...resources].filter((resource) => resource.type === type));
  }

  findResource(type: string, physicalId: string): Resource | undefined {
    return this.resourcesOfType(type).find((resource) => resource.physicalId === physicalId);
  }

  /** Resolves once nothing runs here, to the function that ends the outage. */
  async takeAway(): Promise<() => Promise<void>> {
    if (this.isAway) throw new Error(`${this.region} is away already`);
    const busy = this.cloudFormation.stacks.find(({ status }) => /(?<!REVIEW)_IN_PROGRESS$/.test(status));
    if (busy) throw new Unmodelled(`the loss of a Region while its stack ${busy.name} is ${busy.status}`);
    const lone = [...this.compute.instances.values()].find((one) => !one.groupLogicalId && !one.terminated);
    this.isAway = true;
    this.front.dropRequests();
    await Promise.all([this.compute.cutPower(), ...[...this.functions.values()].map((lambda) => lambda.interrupt())]);

    let returning: Promise<void> | undefined;
    return async () => {
      if (lone) throw new Unmodelled(`the return of ${lone.instanceId}, which is in no Auto Scaling group`);
      await (returning ??= this.comeBack());
    };
  }

  /** Ends all that runs here. */
  async halt(): Promise<void> {
    this.cloudFormation.stop();
    try {
      await this.compute.stop();
      await this.tier.stop();
    } finally {
      await Promise.all([...this.functions.values()].map((lambda) => lambda.stop()));
    }
  }

  async close(): Promise<void> {
    await this.front.stop();
    for (const client of Object.values(this.clients)) client.destroy();
    await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }

  private async comeBack(): Promise<void> {
    this.isAway = false;
    for (const rearm of this.overdue) rearm();
    this.overdue.clear();
    const groups = [...this.groups.values()].flat();
    for (const group of groups) group.heal();
    await Promise.all(groups.map(({ current }) => current?.poweredOn));
  }
}
