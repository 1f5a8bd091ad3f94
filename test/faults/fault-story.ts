import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdClusterProps } from '../../lib';
import type { ClusterStatus, SnapshotRow } from '../../lib/cli/cluster/status-shape';
import { until, type Call, type Fault } from '../sandbox';
import { hostTier, type Flow, type HostMachine, type HostTier, type Partition } from '../sandbox/tiers/host';
import type { EtcdAccess } from '../support/etcd-access';
import { Story, MEMBERS } from '../support/story';
import { longestGapMs, signsOfSplit, type Answer } from './history';
import { Witness } from './witness';

export { MEMBERS };
export const MOUNT_POINT = '/var/lib/cdk-etcd';
export const PATIENCE_MS = 180_000;
const LONGEST_PAUSE_MS = 5_000;

export const isMember = ({ principal }: Call) => principal.includes('MemberRole');

/** A story of three members on the host tier, whose clients write from its first chapter to its last. */
export class FaultStory extends Story {
  declare tier: HostTier;
  client!: EtcdAccess;
  witness!: Witness;
  private readonly hardware = new Map<string, { address: string; volumeId: string }>();
  /** By instance: how much its agent had logged when the chapter began. */
  private readonly logMarks = new Map<string, number>();
  /** What operators have been told that they lose. */
  private readonly writtenOff: { clusterId: string; afterRevision: number }[] = [];
  private stranded?: { address: string; clusterId: string };

  constructor(props: Partial<EtcdClusterProps> = {}) {
    super({ tier: hostTier });
    this.chapter('three members form a cluster', () => this.keepingJournals(() => this.form(props)));
  }

  override async stop(): Promise<void> {
    await this.witness?.stop();
    await super.stop();
  }

  /** A chapter that must end healed, with no split, and with exactly those writes lost that were written off. */
  fault(title: string, body: () => Promise<void>): void {
    this.chapter(title, () =>
      this.keepingJournals(async () => {
        await this.markLogs();
        const beganMs = performance.now();
        await body();
        await this.untilHealed();
        this.printFigures(title, beganMs);
        this.expectNoSplit();
        for (const member of MEMBERS) await this.expectNoOtherLossAt(member);
      }),
    );
  }

  /** From now on the cluster must lack all of that cluster's writes after this revision. Returns how many they are. */
  writeOff(clusterId: string, afterRevision: number): number {
    this.writtenOff.push({ clusterId, afterRevision });
    return this.witness.writes.filter((each) => each.clusterId === clusterId && each.revision > afterRevision).length;
  }

  /** A member that nobody could tell of a restore may answer for the old cluster, though never a write. */
  allowStaleAnswers(member: string, clusterId: string): void {
    this.stranded = { address: this.addressOf(member), clusterId };
  }

  addressOf(member: string): string {
    return this.hardware.get(member)!.address;
  }

  volumeOf(member: string): string {
    return this.hardware.get(member)!.volumeId;
  }

  /** Members listen on their own address, and connect from their machine's. */
  addressesOf(members: readonly string[]): string[] {
    return members.flatMap((member) => [this.addressOf(member), this.machineOf(member).address]);
  }

  hostOf(member: string): HostMachine {
    return this.machineOf(member).machine as HostMachine;
  }

  /** Runs a script as root on a member's machine, and fails if it does. */
  async inside(member: string, script: string): Promise<string> {
    const { code, output } = await this.hostOf(member).exec(['bash', '-ec', script]);
    if (code !== 0) throw new Error(`On ${member}, '${script}' exited with ${code}: ${output}`);
    return output.trim();
  }

  /** 0 if etcd is not running. */
  etcdPids(members: readonly string[] = MEMBERS): Promise<string[]> {
    return Promise.all(members.map((member) => this.inside(member, 'systemctl show -P MainPID cdk-etcd-server')));
  }

  /** What the agent on a member's current machine has logged in this chapter. */
  async logOf(member: string): Promise<string> {
    return (await this.wholeLogOf(member)).slice(this.logMarks.get(this.machineOf(member).instanceId));
  }

  async untilLogged(member: string, pattern: string | RegExp): Promise<void> {
    await this.eventually(`${member} to log ${pattern}`, async () => (await this.logOf(member)).match(pattern));
  }

  /** As one member's etcd has it, with or without a quorum. */
  async viewAt(member: string): Promise<{ clusterId: string; revision: number; isLeader: boolean }> {
    const text = await this.client.etcdctl(['endpoint', 'status', '--write-out=fields'], [this.addressOf(member)]);
    const field = (name: string) => BigInt(new RegExp(`^"${name}" : (\\d+)`, 'm').exec(text)![1]!);
    const isLeader = field('Leader') === field('MemberID');
    return { clusterId: field('ClusterID').toString(16), revision: Number(field('Revision')), isLeader };
  }

  /** The leader, then the followers. */
  ranks(): Promise<[string, string, string]> {
    return this.eventually('one leader', async () => {
      const views = await Promise.all(MEMBERS.map((member) => this.viewAt(member)));
      const leaders = MEMBERS.filter((_, index) => views[index]!.isLeader);
      return leaders.length === 1 && ([...leaders, ...allBut(leaders[0]!)] as [string, string, string]);
    });
  }

  /** Waits until each of these members has acknowledged so many new writes. */
  async untilWritesThrough(members: readonly string[], count = 10): Promise<void> {
    const sinceMs = performance.now();
    const hasTakenThem = (member: string) => this.acknowledgedSince(sinceMs, [member]) >= count;
    await until(`${count} writes through ${members}`, () => members.every(hasTakenThem), PATIENCE_MS);
  }

  acknowledgedSince(sinceMs: number, members: readonly string[] = MEMBERS): number {
    const addresses = members.map((member) => this.addressOf(member));
    return this.witness.writesSince(sinceMs, addresses).length;
  }

  /** Waits until every agent has looked at the state bucket so many more times: what it would do, it has done. */
  async untilRounds(rounds: number): Promise<void> {
    const from = this.sandbox.calls.length;
    const isRound = (call: Call) => isMember(call) && call.path.endsWith('/record.json') && call.method === 'GET';
    const have = () => this.sandbox.calls.slice(from).filter(isRound).length >= rounds * MEMBERS.length;
    await until(`${rounds} rounds`, have, PATIENCE_MS);
  }

  override async untilStatus(what: string, holds: (status: ClusterStatus) => unknown): Promise<ClusterStatus> {
    return this.eventually(what, async () => {
      const status = await this.status();
      if (!holds(status)) throw new Error(JSON.stringify(status));
      return status;
    });
  }

  /** Waits until `cdk-etcd status` has such a line about each of these members. */
  async untilReported(members: readonly string[], text: string): Promise<void> {
    await this.untilStatus(`${members} to report '${text}'`, ({ waitingFor }) =>
      members.every((member) => waitingFor.some((line) => line.startsWith(`${member}: `) && line.includes(text))),
    );
  }

  /** Cuts the power of these members' machines at once. Their groups launch new ones. */
  async cutPower(members: readonly string[]): Promise<void> {
    await Promise.all(members.map((member) => this.sandbox.kill(this.machineOf(member).instanceId)));
  }

  /** The same, and their volumes come back as they were when new. */
  async cutPowerAndWipe(members: readonly string[]): Promise<void> {
    const volumes = this.sandbox.volumes().filter(({ volumeId }) => members.some((m) => this.volumeOf(m) === volumeId));
    const releases = volumes.map(({ volumeId }) => this.sandbox.delayDetachment(volumeId));
    await this.cutPower(members);
    for (const { volumeId, sizeGiB } of volumes) {
      await this.tier.deleteVolume(volumeId);
      await this.tier.createVolume({ volumeId, sizeGiB, encrypted: true });
    }
    for (const release of releases) release();
  }

  /** As if someone had deleted them. The rest of each volume stays, and so does the machine. */
  async deleteDataDirectories(members: readonly string[]): Promise<void> {
    const onEach = (script: string) => Promise.all(members.map((member) => this.inside(member, script)));
    await onEach(`systemctl stop cdk-etcd-agent cdk-etcd-server; rm -r ${MOUNT_POINT}/data`);
    await onEach('systemctl start cdk-etcd-agent');
  }

  /** Waits until each member has said why it waits, and sees that no etcd runs on any of them some rounds later. */
  async expectWaiting(members: readonly string[], reason: string | RegExp): Promise<void> {
    for (const member of members) await this.untilLogged(member, reason);
    await this.untilRounds(3);
    expect(await this.etcdPids(members)).toEqual(members.map(() => '0'));
    for (const member of members) expect(await this.logOf(member)).not.toMatch(/seeding|starting etcd/);
  }

  async reboot(members: readonly string[]): Promise<void> {
    await Promise.all(members.map((member) => this.hostOf(member).reboot()));
  }

  /** Both directions between these members and the rest. Clients and AWS still reach all of them. */
  flowsAround(members: readonly string[]): Flow[] {
    const [near, far] = [this.addressesOf(members), this.addressesOf(allBut(...members))];
    return [
      { from: near, to: far },
      { from: far, to: near },
    ];
  }

  /** From these members to every AWS service. Instance metadata is on another port, and stays in reach. */
  flowToAws(members: readonly string[]): Flow {
    const { hostname, port } = new URL(this.sandbox.clientConfig.endpoint);
    return { from: this.addressesOf(members), to: [hostname], ports: [Number(port)] };
  }

  async untilNewSnapshot(): Promise<SnapshotRow> {
    const revision = this.witness.writes.at(-1)!.revision;
    const isNew = ({ lastSnapshot }: ClusterStatus) => lastSnapshot && lastSnapshot.revision > revision;
    return (await this.untilStatus('a new snapshot', isNew)).lastSnapshot!;
  }

  /** Heals a partition, each of whose flows must have met a packet. */
  async heal(partition: Partition): Promise<void> {
    expect(await partition.dropped()).not.toContain(0);
    await partition.heal();
  }

  /** Fails the members' requests that match. The function that it returns ends that, and requires that some did. */
  failMembers(match: (call: Call) => boolean, fault: Fault): () => void {
    let failed = 0;
    const resume = this.sandbox.failRequests((call) => isMember(call) && match(call) && ++failed > 0, fault);
    return () => {
      resume();
      expect(failed).toBeGreaterThan(0);
    };
  }

  /** For a probe that starts processes. It rests for longer than it works, since the machines need the cores. */
  eventually<T>(what: string, probe: () => Promise<T>): ReturnType<typeof until<T>> {
    let pauseMs = 0;
    const slowly = async () => {
      await sleep(pauseMs);
      const beganMs = performance.now();
      return probe().finally(() => (pauseMs = Math.min(2 * (performance.now() - beganMs), LONGEST_PAUSE_MS)));
    };
    return until(what, slowly, PATIENCE_MS);
  }

  /** Reports outlive their machines, so health counts only once the current ones report it. */
  async untilHealed(): Promise<void> {
    await this.untilWritesThrough(MEMBERS);
    await this.untilStatus(
      'health',
      ({ health, waitingFor, members }) =>
        health === 'healthy' &&
        waitingFor.length === 0 &&
        members.every(({ name, instanceId }) => instanceId === this.machineOf(name).instanceId),
    );
    expect(await this.client.members()).toMatchObject(MEMBERS.map((name) => ({ name, isLearner: false })));
  }

  private async form(props: Partial<EtcdClusterProps>): Promise<void> {
    await this.deploy(props);
    for (const member of MEMBERS) {
      const { interfaceAddresses, volumeIds } = this.machineOf(member);
      this.hardware.set(member, { address: interfaceAddresses[0]!, volumeId: volumeIds[0]! });
    }
    this.client = await this.etcd();
    this.witness = new Witness(this.client);
    // A drill that a fault interrupts is a story of its own.
    await this.untilStatus('the first drill', ({ lastDrill }) => lastDrill);
    await this.untilHealed();
  }

  private expectNoSplit(): void {
    const { writes, sightings } = this.witness;
    const counts = ({ address, clusterId }: Answer) =>
      address !== this.stranded?.address || clusterId !== this.stranded.clusterId;
    expect(signsOfSplit({ writes, sightings: sightings.filter(counts) })).toEqual([]);
  }

  private async expectNoOtherLossAt(member: string): Promise<void> {
    const expected = this.witness.writes.filter((write) =>
      this.writtenOff.some(
        ({ clusterId, afterRevision }) => write.clusterId === clusterId && write.revision > afterRevision,
      ),
    );
    const lost = await this.witness.lostAt(this.addressOf(member));
    expect(lost.map(({ revision }) => revision)).toEqual(expected.map(({ revision }) => revision));
  }

  private wholeLogOf(member: string): Promise<string> {
    return this.inside(member, 'journalctl --unit=cdk-etcd-agent --output=cat');
  }

  private async markLogs(): Promise<void> {
    for (const member of MEMBERS) {
      this.logMarks.set(this.machineOf(member).instanceId, (await this.wholeLogOf(member)).length);
    }
  }

  private printFigures(title: string, beganMs: number): void {
    const nowMs = performance.now();
    const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
    const gap = longestGapMs(this.witness.writes, beganMs, nowMs);
    const figures = `${this.acknowledgedSince(beganMs)} writes in ${seconds(nowMs - beganMs)}, none for ${seconds(gap)}`;
    process.stderr.write(`${title}: ${figures}\n`);
  }

  /** The last lines, which a chapter prints, are often too few to explain a failure here. */
  private async keepingJournals(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const directory = mkdtempSync(join(tmpdir(), 'cdk-etcd-faults-'));
      for (const [index, { instanceId, machine }] of this.sandbox.instances().entries()) {
        writeFileSync(join(directory, `${index}-${instanceId}.log`), await machine.log());
      }
      process.stderr.write(`The machines' journals are in ${directory}\n`);
      throw error;
    }
  }
}

export function allBut(...members: string[]): string[] {
  return MEMBERS.filter((member) => !members.includes(member));
}
