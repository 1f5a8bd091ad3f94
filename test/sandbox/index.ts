import { join } from 'node:path';
import { assetBucketOf, REGION, type Region } from './account';
import { CdkCli, type CdkOptions, type CdkResult } from './cdk';
import type { Clock } from './clock';
import type { ClientConfig, Cloud } from './cloud';
import { createInMinio } from './front/backends';
import type { Call, Fault } from './front/front';
import { OPERATOR } from './front/principals';
import type { Audit } from './iam/audit';
import type { Readings } from './readings';
import { Regions } from './regions';
import { resolveName } from './resources/dns';
import type { Tier } from './tiers/tier';
import { ensureTools } from './tools';
import { viewInstance, viewStack, viewVolume, type InstanceView, type StackView, type VolumeView } from './views';

export { ACCOUNT, REGION, ZONES_CONTEXT } from './account';
export { processTier } from './tiers/process';
export { until } from './until';
export type { Call, CdkOptions, CdkResult, Fault, InstanceView, Readings, Region, StackView, VolumeView };

export interface SandboxOptions {
  readonly tier: Tier;
  readonly readings?: Partial<Readings>;
}

/**
 * A Region of a bootstrapped AWS account on this computer, to which the real CDK CLI can deploy. See docs/dev/sandbox.md.
 * `clock`, `unmodelled`, `audit` and `stop` are the whole account's.
 */
export class Sandbox {
  readonly region: Region;
  /** Points the CDK CLI and the AWS SDK at the sandbox, and at nothing else. */
  readonly env: Readonly<Record<string, string>>;
  /** For SDK clients in this process. */
  readonly clientConfig: ClientConfig;
  /** Scratch space, which `stop` removes. */
  readonly directory: string;
  readonly clock: Pick<Clock, 'now' | 'advance'>;
  /** Every request signed for this Region so far, oldest first. */
  readonly calls: readonly Call[];
  /** All that the sandbox was asked for and does not model. `stop` throws unless this is empty. */
  readonly unmodelled: string[];
  /** Checks the calls of roles against their policies. `stop` throws if IAM would have refused one. */
  readonly audit: Audit;
  /** A test may change these between deploys. */
  readonly readings: { -readonly [Name in keyof Readings]: Readings[Name] };
  private readonly cli: CdkCli;

  static async start({ tier, readings }: SandboxOptions): Promise<Sandbox> {
    const cloud = await new Regions(await ensureTools()).add(REGION, tier, readings);
    // Not awaited: they come up while the app is synthesised, and a request that needs one waits for it.
    void Promise.allSettled([cloud.backends.minio(), cloud.backends.moto()]);
    return new Sandbox(cloud, { sandboxes: new Map() });
  }

  private constructor(
    private readonly cloud: Cloud,
    private readonly account: { readonly sandboxes: Map<Region, Sandbox>; stopping?: Promise<void> },
  ) {
    account.sandboxes.set(cloud.region, this);
    this.region = cloud.region;
    this.clientConfig = cloud.clientConfig(OPERATOR);
    this.directory = cloud.directory;
    this.clock = cloud.clock;
    this.readings = cloud.readings;
    this.calls = cloud.front.calls;
    this.audit = cloud.regions.audit;
    this.unmodelled = cloud.problems.unmodelled;
    const { endpoint, region, credentials } = this.clientConfig;
    this.env = {
      AWS_ENDPOINT_URL: endpoint,
      AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: endpoint,
      AWS_REGION: region,
      AWS_DEFAULT_REGION: region,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
      CDK_HOME: join(this.directory, 'cdk-home'),
    };
    this.cli = new CdkCli(this.env, this.directory);
  }

  /** Opens another Region, bootstrapped too. It needs a tier of its own. */
  async addRegion(region: Region, { tier, readings }: SandboxOptions): Promise<Sandbox> {
    const { regions, backends } = this.cloud;
    const added = new Sandbox(await regions.add(region, tier, readings), this.account);
    const response = await createInMinio(await backends.minio(), assetBucketOf(region));
    if (!response.ok) throw new Error(`Cannot bootstrap ${region}: ${await response.text()}`);
    return added;
  }

  /** The first Region, or one that has been added. */
  inRegion(region: Region): Sandbox {
    const sandbox = this.account.sandboxes.get(region);
    if (!sandbox) throw new Error(`${region} has not been added to the sandbox`);
    return sandbox;
  }

  /**
   * An outage of this whole Region: its machines lose power, its functions and schedules stop, and every request to it
   * is reset. The function that it returns ends the outage. Stores and volumes are intact, and groups launch anew.
   */
  takeAway(): Promise<() => Promise<void>> {
    return this.cloud.takeAway();
  }

  cdk(args: readonly string[], options?: CdkOptions): Promise<CdkResult> {
    return this.cli.run(args, options);
  }

  /** As `clientConfig`, with a role's credentials. */
  clientConfigOf(roleName: string): ClientConfig {
    return this.cloud.clientConfig(roleName);
  }

  /** In launch order, terminated ones included. One is listed once its machine is powered on. */
  instances(): InstanceView[] {
    const { compute } = this.cloud;
    return [...compute.instances.values()].filter(({ machine }) => machine).map((one) => viewInstance(one, compute));
  }

  /** In order of creation, deleted ones included. */
  volumes(): VolumeView[] {
    return [...this.cloud.compute.volumes.values()].map(viewVolume);
  }

  /** A hardware failure. The instance's group replaces it. */
  kill(instanceId: string): Promise<void> {
    return this.cloud.compute.terminate(this.cloud.compute.instance(instanceId), 'powerOff');
  }

  /** The same, but it stays `shutting-down`, with its attachments, until it is terminated by force. */
  killAndStick(instanceId: string): void {
    this.cloud.compute.killAndStick(this.cloud.compute.instance(instanceId));
  }

  /** Keeps a volume or an interface `detaching` after its instance has gone, until the returned function is called. */
  delayDetachment(volumeIdOrAddress: string): () => void {
    return this.cloud.compute.delayDetachment(volumeIdOrAddress);
  }

  async reboot(instanceId: string): Promise<void> {
    await (await this.cloud.compute.instance(instanceId).poweredOn).reboot();
  }

  /** The latest stack of that name, even if it has been deleted. */
  stack(name: string): StackView | undefined {
    const stack = this.cloud.cloudFormation.stacks.findLast((candidate) => candidate.name === name);
    return stack && viewStack(stack);
  }

  exports(): Record<string, string> {
    return Object.fromEntries(this.cloud.cloudFormation.exports.list().map(({ name, value }) => [name, value]));
  }

  /** Makes matching requests to this Region fail, until the function that it returns is called. */
  failRequests(match: (call: Call) => boolean, fault: Fault): () => void {
    return this.cloud.front.failRequests(match, fault);
  }

  /** Matching requests to S3 are never answered, until the function that it returns is called. */
  holdRequests(match: (call: Call) => boolean): () => void {
    return this.cloud.front.holdRequests(match);
  }

  /** The addresses that Route 53 holds for a name. */
  resolve(dnsName: string): string[] {
    return resolveName(this.cloud, dnsName);
  }

  /** Sets a public parameter, as AWS does when it releases an image. */
  publishImage(parameterName: string, amiId: string): void {
    this.cloud.parameters.builtIn.set(parameterName, amiId);
  }

  /** All that Lambda functions have printed, each line led by the function's logical id. */
  lambdaLogs(): string {
    return this.cloud.lambdaOutput.join('\n');
  }

  stop(): Promise<void> {
    return (this.account.stopping ??= Promise.all([...this.account.sandboxes.values()].map(({ cli }) => cli.stop()))
      .finally(() => this.cloud.regions.stop())
      .then(() => this.audit.throwIfAnyDenied()));
  }
}
