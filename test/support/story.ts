import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, type EtcdClusterProps } from '../../lib';
import type { ClusterStatus } from '../../lib/cli/cluster-status';
import { ACCOUNT, REGION, Sandbox, type CdkResult, type InstanceView } from '../sandbox';
import type { Tier } from '../sandbox/tiers/tier';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { startMirror, type Mirror } from '../sandbox/tools/mirror';
import { deploy } from './deploy';
import { EtcdAccess, statusOf, untilStatus } from './etcd-access';
import { memberTier } from './member-tier';
import { ContinuousWriter } from './writer';

export const STACK = 'Main';
const CHAPTER_TIMEOUT_MS = 6 * 60_000;

export interface StoryOptions {
  readonly tier?: () => Tier;
  readonly etcd?: 'default' | '3.4';
}

/** A scenario about one cluster, `Etcd` in the stack `Main`, told in chapters that build on each other. */
export class Story {
  sandbox!: Sandbox;
  tier!: Tier;
  build!: EtcdBuild;
  version!: EtcdVersion;
  private mirror!: Mirror;
  private readonly writers: ContinuousWriter[] = [];
  private failedChapter?: string;

  constructor(options: StoryOptions = {}) {
    beforeAll(async () => {
      this.tier = options.tier?.() ?? (await memberTier());
      this.sandbox = await Sandbox.start({ tier: this.tier });
      this.mirror = await startMirror();
      this.build = (await ensureTools()).etcd[options.etcd ?? 'default'];
      this.version = await this.publish(this.build);
    }, CHAPTER_TIMEOUT_MS);
    afterAll(async () => {
      await Promise.all(this.writers.map((writer) => writer.stop()));
      await Promise.all([this.sandbox?.stop(), this.mirror?.stop()]);
    }, CHAPTER_TIMEOUT_MS);
  }

  /** A test. If it fails, it prints what the stack and the machines logged, and the rest fail at once. */
  chapter(title: string, body: () => Promise<void>): void {
    const told = async () => {
      if (this.failedChapter) throw new Error(`This builds on "${this.failedChapter}", which failed`);
      this.failedChapter = title;
      await body().catch(async (error) => {
        process.stderr.write(await this.diagnostics());
        throw error;
      });
      this.failedChapter = undefined;
    };
    test(title, told, CHAPTER_TIMEOUT_MS);
  }

  async publish(build: EtcdBuild): Promise<EtcdVersion> {
    const { version, sha256 } = await this.mirror.publish(build);
    return EtcdVersion.of(version, { sha256, mirror: this.mirror.url });
  }

  addClusterTo(stack: Stack, props: Partial<EtcdClusterProps> = {}): EtcdCluster {
    return new EtcdCluster(stack, 'Etcd', { vpc: new Vpc(stack, 'Vpc'), version: this.version, ...props });
  }

  tryDeploy(props?: Partial<EtcdClusterProps>): Promise<CdkResult> {
    const env = { account: ACCOUNT, region: REGION };
    return deploy(this.sandbox, (app) => this.addClusterTo(new Stack(app, STACK, { env }), props));
  }

  async deploy(props?: Partial<EtcdClusterProps>): Promise<void> {
    succeeded(await this.tryDeploy(props));
  }

  etcd(): Promise<EtcdAccess> {
    return EtcdAccess.open(this.sandbox, `${STACK}-Etcd`);
  }

  async startWriting(): Promise<ContinuousWriter> {
    const writer = new ContinuousWriter(await this.etcd());
    this.writers.push(writer);
    return writer;
  }

  status(): Promise<ClusterStatus> {
    return statusOf(this.sandbox, STACK);
  }

  untilStatus(what: string, holds: (status: ClusterStatus) => unknown): Promise<ClusterStatus> {
    return untilStatus(this.sandbox, STACK, what, holds);
  }

  stackStatus(): string | undefined {
    return this.sandbox.stack(STACK)?.status;
  }

  machines(): InstanceView[] {
    return this.sandbox.instances().filter(({ state }) => state === 'running');
  }

  machineOf(member: string): InstanceView {
    const [group, index] = member.split('-');
    return this.machines().findLast(({ tags }) => tags.Name?.endsWith(`Group-${group}/Member${index}`))!;
  }

  private async diagnostics(): Promise<string> {
    const events = this.sandbox.stack(STACK)?.events.slice(-30) ?? [];
    const sections = [events.map((event) => Object.values(event).join(' ')).join('\n'), this.sandbox.lambdaLogs()];
    for (const { instanceId, machine } of this.sandbox.instances().slice(-6)) {
      const lines = (await machine.log()).split('\n').filter((line) => !line.includes('"caller":'));
      sections.push(`${instanceId}\n${lines.slice(-25).join('\n')}`);
    }
    return `${sections.join('\n\n')}\n`;
  }
}

/** Returns the CLI's output, or fails with the end of it. */
export function succeeded({ code, output }: CdkResult): string {
  if (code !== 0) throw new Error(`cdk exited with ${code}:\n${output.slice(-3000)}`);
  return output;
}
