import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CfnWaitCondition, Stack, type App } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, type EtcdClusterProps } from '../../lib';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { ACCOUNT, Sandbox, type Call, type CdkResult, type InstanceView, type Readings, type Region } from '../sandbox';
import type { ProcessTier } from '../sandbox/tiers/process';
import type { Tier } from '../sandbox/tiers/tier';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { startMirror, type Mirror } from '../sandbox/tools/mirror';
import { deploy, destroy, synthesize } from './deploy';
import { EtcdAccess, statusOf, untilStatus } from './etcd-access';
import { killListOf, memberTier } from './member-tier';
import { Operators } from './operators';
import { buildRelease, libraryOf, type Release } from './releases';
import { cdkEtcd, type Finished } from './run';
import { ContinuousWriter } from './writer';

export const STACK = 'Main';
export const MEMBERS = ['a-0', 'a-1', 'a-2'];

export type Props = Partial<EtcdClusterProps> | ((stack: Stack) => Partial<EtcdClusterProps>);

export interface RigOptions {
  readonly tier?: () => Tier;
  readonly etcd?: 'default' | '3.4';
  /** The commit of an earlier release, for `deployRelease`. */
  readonly release?: string;
}

/** A sandbox, and the means to deploy, use and break one cluster in it: `Etcd` in the stack `stackName`. */
export class ClusterRig {
  sandbox!: Sandbox;
  tier!: Tier;
  build!: EtcdBuild;
  version!: EtcdVersion;
  mirror!: Mirror;
  release?: Release;
  /** The mirror has no official release, and 3.4.23 needs a later one to restore. */
  private extraReleases!: EtcdVersion[];
  private options!: RigOptions;
  private operators = new Operators();
  private writers: ContinuousWriter[] = [];
  /** This one and those of the other Regions, which all hold the same list. */
  private rigs: ClusterRig[] = [this];

  constructor(readonly stackName = STACK) {}

  async start(options: RigOptions = {}): Promise<void> {
    this.options = options;
    this.release = options.release ? await buildRelease(options.release) : undefined;
    this.tier = await this.newTier();
    this.sandbox = await Sandbox.start({ tier: this.tier });
    this.operators.answerForCli(this.sandbox);
    this.mirror = await startMirror();
    const { etcd } = await ensureTools();
    this.build = etcd[options.etcd ?? 'default'];
    this.version = await this.publish(this.build);
    this.extraReleases = [await this.publish(etcd['3.5'])];
  }

  /** Adds a Region, and gives a rig for a cluster there, which stops with this one. Asked again, it gives the same. */
  async inRegion(region: Region, stackName = 'Standby'): Promise<ClusterRig> {
    const existing = this.rigs.find(({ sandbox }) => sandbox.region === region);
    if (existing) return existing;
    const { options, release, mirror, build, version, extraReleases, operators, writers, rigs } = this;
    const rig = new ClusterRig(stackName);
    Object.assign(rig, { options, release, mirror, build, version, extraReleases, operators, writers, rigs });
    rig.tier = await this.newTier();
    rig.sandbox = await this.sandbox.addRegion(region, { tier: rig.tier });
    rigs.push(rig);
    return rig;
  }

  private async newTier(): Promise<Tier> {
    return this.options.tier?.() ?? memberTier(this.release);
  }

  async stop(): Promise<void> {
    await Promise.all(this.writers.map((writer) => writer.stop()));
    await Promise.all([this.sandbox?.stop(), this.mirror?.stop()]);
  }

  async publish(build: EtcdBuild, versions = EtcdVersion): Promise<EtcdVersion> {
    const { version, sha256 } = await this.mirror.publish(build);
    return versions.of(version, { sha256, mirror: this.mirror.url });
  }

  addClusterTo(stack: Stack, props: Partial<EtcdClusterProps> = {}, Cluster = EtcdCluster): EtcdCluster {
    const { version, extraReleases } = this;
    const cluster = new Cluster(stack, 'Etcd', { vpc: new Vpc(stack, 'Vpc'), version, extraReleases, ...props });
    this.operators.addTo(cluster);
    return cluster;
  }

  /** Returns the cloud assembly's directory. */
  synthesize(props?: Props): string {
    return synthesize(this.sandbox, (app) => this.addStackTo(app, props));
  }

  /** `more` adds to the stack. */
  tryDeploy(props?: Props, more?: (cluster: EtcdCluster) => void): Promise<CdkResult> {
    return deploy(this.sandbox, (app) => {
      const cluster = this.addStackTo(app, props);
      more?.(cluster);
    });
  }

  private newStack(app: App): Stack {
    return new Stack(app, this.stackName, { env: { account: ACCOUNT, region: this.sandbox.region } });
  }

  private addStackTo(app: App, props?: Props): EtcdCluster {
    const stack = this.newStack(app);
    return this.addClusterTo(stack, typeof props === 'function' ? props(stack) : props);
  }

  async deploy(props?: Props): Promise<void> {
    succeeded(await this.tryDeploy(props));
  }

  /** As `deploy`, with the earlier release's constructs, handlers and agent. `props` can hold no class of today's. */
  async deployRelease(props: Partial<EtcdClusterProps>): Promise<void> {
    const library = libraryOf(this.release!);
    const version = await this.publish(this.build, library.EtcdVersion);
    const extraReleases = [await this.publish((await ensureTools()).etcd['3.5'], library.EtcdVersion)];
    const build = (app: App) =>
      this.addClusterTo(this.newStack(app), { version, extraReleases, ...props }, library.EtcdCluster);
    succeeded(await deploy(this.sandbox, build));
  }

  /** Deploys with a resource that fails once the cluster is ready, and sees the rollback through. */
  async deployAndFailAfterGate(
    props: Props,
    rollbackOrder: Readings['rollbackOrder'],
    more?: (cluster: EtcdCluster) => void,
  ): Promise<void> {
    this.sandbox.readings.rollbackOrder = rollbackOrder;
    const { output } = await this.tryDeploy(props, (cluster) => {
      more?.(cluster);
      const doomed = new CfnWaitCondition(Stack.of(cluster), 'Doomed');
      doomed.cfnOptions.creationPolicy = { resourceSignal: { timeout: 'PT1S' } };
      doomed.node.addDependency(cluster);
    });
    const firstFailure = /(CREATE|UPDATE)_FAILED.*/.exec(output)?.[0];
    if (!firstFailure?.includes('Doomed') || this.stackStatus() !== 'UPDATE_ROLLBACK_COMPLETE') {
      throw new Error(`The stack is ${this.stackStatus()}:\n${output.slice(-3000)}`);
    }
  }

  async destroy(): Promise<void> {
    succeeded(await destroy(this.sandbox, (app) => this.newStack(app)));
  }

  /** Runs the shipped CLI. */
  cli(...args: string[]): Promise<Finished> {
    return cdkEtcd(this.sandbox.env, ...args);
  }

  /** Runs the shipped CLI with `--json`, and fails unless it succeeds. */
  async json(...args: string[]): Promise<any> {
    const { code, stdout, stderr } = await this.cli(...args, '--json');
    if (code !== 0) throw new Error(`cdk-etcd ${args.join(' ')} exited with ${code}: ${stderr}${stdout}`);
    return JSON.parse(stdout);
  }

  /** A path for a file that goes with the sandbox. */
  file(name: string): string {
    return join(this.sandbox.directory, name);
  }

  /** A path on a member's volume, in the process tier. */
  onVolume(member: string, ...path: string[]): string {
    const [group, index] = member.split('-');
    const volume = this.sandbox
      .stack(this.stackName)!
      .resources.find((r) => r.logicalId.includes(`Group${group}Member${index}Volume`));
    return join((this.tier as ProcessTier).volumeDirectory(volume!.physicalId!), ...path);
  }

  /** Kills a member's machine, and keeps its volume from the next, until the function that it returns is called. */
  async takeOffline(member: string): Promise<() => void> {
    const { instanceId, volumeIds } = this.machineOf(member);
    const isAttachingIt = ({ action, input }: Call) =>
      action === 'AttachVolume' && JSON.stringify(input).includes(volumeIds[0]!);
    const resume = this.sandbox.failRequests(isAttachingIt, { status: 400, code: 'IncorrectState' });
    await this.sandbox.kill(instanceId);
    return resume;
  }

  /** In the process tier. Its machine starts another, and etcd runs on. */
  killAgent(member: string): void {
    process.kill(this.agentPid(member), 'SIGKILL');
  }

  agentPid(member: string): number {
    return this.pidIn(member, 'agent.pid');
  }

  etcdPid(member: string): number {
    return this.pidIn(member, 'etcd.child');
  }

  private pidIn(member: string, file: string): number {
    return Number(readFileSync(this.onVolume(member, '../..', this.machineOf(member).instanceId, file), 'utf8'));
  }

  /** The member that seeded the current generation, by what the first one's volume has seen. */
  seed(): string {
    const { record } = JSON.parse(readFileSync(this.onVolume('a-0', 'note.json'), 'utf8'));
    return record.members.find(({ volumeId }: any) => volumeId === record.generation.seedVolumeId).name;
  }

  /** While `work` runs, each agent is killed the first time that it takes each step. Returns those steps. */
  async killingAgentsAtEachStep(work: () => Promise<unknown>): Promise<string[]> {
    const file = killListOf(this.tier);
    writeFileSync(file, '');
    try {
      await work();
      return readFileSync(file, 'utf8').trim().split('\n');
    } finally {
      rmSync(file);
    }
  }

  etcd(): Promise<EtcdAccess> {
    return EtcdAccess.open(this.sandbox, `${this.stackName}-Etcd`);
  }

  async startWriting(): Promise<ContinuousWriter> {
    const writer = new ContinuousWriter(await this.etcd());
    this.writers.push(writer);
    return writer;
  }

  status(): Promise<ClusterStatus> {
    return statusOf(this.sandbox, this.stackName);
  }

  untilStatus(what: string, holds: (status: ClusterStatus) => unknown): Promise<ClusterStatus> {
    return untilStatus(this.sandbox, this.stackName, what, holds);
  }

  untilHealthy(): Promise<ClusterStatus> {
    return this.untilStatus('health', ({ health, waitingFor }) => health === 'healthy' && waitingFor.length === 0);
  }

  /** Every step that an agent has logged, in order, as `<member> <message>`. */
  async steps(): Promise<string[]> {
    const logs = await Promise.all(this.sandbox.instances().map(({ machine }) => machine.log()));
    const lines = logs.flatMap((log) => log.split('\n')).filter((line) => /^\{"time".*"topic":"step".*\}$/.test(line));
    return lines
      .sort()
      .map((line) => JSON.parse(line))
      .map(({ member, message }) => `${member} ${message}`);
  }

  async stepsDuring(work: () => Promise<unknown>, matching = /./): Promise<string[]> {
    const before = (await this.steps()).length;
    await work();
    return (await this.steps()).slice(before).filter((step) => matching.test(step));
  }

  stackStatus(): string | undefined {
    return this.sandbox.stack(this.stackName)?.status;
  }

  machines(): InstanceView[] {
    return this.sandbox.instances().filter(({ state }) => state === 'running');
  }

  machineOf(member: string): InstanceView {
    const [group, index] = member.split('-');
    return this.machines().findLast(({ tags }) => tags.Name?.endsWith(`Group-${group}/Member${index}`))!;
  }

  /** Of every Region's cluster. */
  async diagnostics(): Promise<string> {
    const titled = async (rig: ClusterRig) =>
      `${rig.stackName} in ${rig.sandbox.region}\n${await rig.ownDiagnostics()}`;
    return (await Promise.all(this.rigs.map(titled))).join('\n');
  }

  private async ownDiagnostics(): Promise<string> {
    const events = this.sandbox.stack(this.stackName)?.events.slice(-30) ?? [];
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
