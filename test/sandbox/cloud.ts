import { KMSClient } from '@aws-sdk/client-kms';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SSMClient } from '@aws-sdk/client-ssm';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { REGION } from './account';
import { Clock } from './clock';
import { CloudFormation } from './cloudformation/service';
import type { Resource } from './cloudformation/stack';
import { Compute } from './ec2/compute';
import type { Group } from './ec2/group';
import { Problems } from './errors';
import { Backends, type Executables } from './front/backends';
import { Front } from './front/front';
import { Principals, SANDBOX, type Credentials } from './front/principals';
import type { LambdaFunction } from './lambda/function';
import { Parameters } from './parameters';
import { DEFAULT_READINGS, type Readings } from './readings';
import type { Tier } from './tiers/tier';

export interface ClientConfig {
  readonly endpoint: string;
  readonly region: string;
  readonly credentials: Credentials;
}

/** One account in one region: the parts of the sandbox, through which they find each other. */
export class Cloud {
  readonly directory = mkdtempSync(join(tmpdir(), 'sandbox-'));
  readonly problems = new Problems();
  readonly clock = new Clock((error) => this.problems.fault(error));
  readonly principals = new Principals();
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
  readonly front = new Front(this);
  readonly readings: Readings;
  readonly backends: Backends;
  frontAddress!: string;
  clients!: { s3: S3Client; kms: KMSClient; secrets: SecretsManagerClient; ssm: SSMClient };

  constructor(
    readonly tier: Tier,
    readonly executables: Executables,
    readings: Partial<Readings> = {},
  ) {
    this.readings = { ...DEFAULT_READINGS, ...readings };
    this.backends = new Backends(executables, this.directory);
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
    return { endpoint: this.front.url, region: REGION, credentials: this.principals.issue(principal) };
  }

  resourcesOfType(type: string): Resource[] {
    return [...this.resources].filter((resource) => resource.type === type);
  }

  findResource(type: string, physicalId: string): Resource | undefined {
    return this.resourcesOfType(type).find((resource) => resource.physicalId === physicalId);
  }

  async stop(): Promise<void> {
    this.clock.stop();
    this.cloudFormation.stop();
    try {
      await this.compute.stop();
      await this.tier.stop();
    } finally {
      await Promise.all([...this.functions.values()].map((lambda) => lambda.stop()));
      await Promise.all([this.front.stop(), this.backends.stop()]);
      for (const client of Object.values(this.clients)) client.destroy();
      await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
    }
    this.problems.throwIfAny();
  }
}
