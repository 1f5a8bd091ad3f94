import { randomUUID } from 'node:crypto';
import { exitReason } from '../../etcd/programs/exit-reason';
import { offerAccess } from '../../history/handed-access';
import type { Disk, EtcdStatus, Observation, Service } from '../../model/agent/decide/observation';
import { mayBeginFence } from '../../model/agent/decide/restore';
import { planOf, type Plan } from '../../model/agent/decide/situation';
import { lookUp, valueOf } from '../../model/known';
import type { VolumeNote } from '../../model/machine/volume-note';
import { isRestoring, type OfferedAccess } from '../../model/state/record';
import { canJoin } from '../../model/state/status';
import { etcdCommand, haveSameAddresses } from '../act/etcd-command';
import { accessOnDisk } from '../act/kept-access';
import type { Node } from '../node';
import type { DeployWatch } from './deploy-watch';

/** One exit may be bad luck. This many with no answer in between are not. */
const CRASHES_IN_A_ROW = 2;

type EtcdView = Pick<Observation, 'local' | 'members' | 'answeringPeers' | 'rivals' | 'hasAlarms' | 'clusterVersion'>;

const NO_VIEW: EtcdView = { answeringPeers: [], rivals: [] };

/** Looks at the machine, the state bucket and etcd, and changes nothing. */
export class Observer {
  /** Of the record that was last observed, for the compare-and-swap that may follow. */
  recordEtag?: string;
  private crashesAtLastAnswer = Infinity;
  private crashingSinceMs?: number;
  private steady?: { sinceMs: number; moved?: number };

  constructor(
    private readonly node: Node,
    private readonly deploy: DeployWatch,
  ) {}

  async observe(): Promise<Observation> {
    const { self, host, state, architecture } = this.node;
    const [addressReady, volume, spec, stored, request] = await Promise.all([
      host.hasAddress(self.address),
      host.probeVolume(self.volumeId),
      lookUp(state.readSpec()),
      lookUp(state.readRecord()),
      lookUp(state.readRequest()),
    ]);
    this.recordEtag = valueOf(stored)?.etag;
    const record = stored.state === 'present' ? { ...stored, value: stored.value.value } : stored;
    const note = volume.state === 'mounted' ? await this.node.volume.readNote() : undefined;
    const plan = planOf({ spec, record }, note);

    // etcd is asked last, so that what it says is newer than the claim in the record.
    const [permission, departures, absentMembers, disk, stackStatus] = await Promise.all([
      spec.state === 'present' ? this.deploy.look(spec.value) : { gateOpen: false, machinesSettled: false },
      this.departures(plan),
      this.absentMembers(plan),
      note && this.disk(note, plan),
      plan && mayBeginFence(valueOf(request)) ? lookUp(this.node.stacks.status(plan.spec.stackId)) : undefined,
    ]);
    const view = disk && plan ? await this.askEtcd(plan) : NO_VIEW;
    const service = await this.service(view, note);
    const steadySeconds = this.steadySeconds(view, plan);
    const access = plan && disk?.hasData && service.state === 'stopped' ? await this.access(plan) : undefined;
    const hasAuth = plan?.spec.closing && disk?.hasData ? (accessOnDisk(this.node)?.enabled ?? true) : undefined;
    const machine = { self, architecture, addressReady, volume, disk, service, access, hasAuth };
    const stack = {
      spec,
      record,
      request,
      ...permission,
      departures,
      absentMembers,
      stackStatus: stackStatus && valueOf(stackStatus),
    };
    return { ...machine, ...view, ...stack, steadySeconds, freshToken: randomUUID() };
  }

  private async disk(note: VolumeNote, plan: Plan | undefined): Promise<Disk> {
    const { volume, installation, tls } = this.node;
    return {
      note,
      hasData: await volume.hasData(),
      ...(await volume.staging()),
      ...(await volume.space()),
      installedVersions: await installation.versions(),
      certificates: plan ? await tls.judge(plan) : 'unusable',
    };
  }

  private async access({ record: { restore } }: Plan): Promise<OfferedAccess | undefined> {
    if (!restore?.keepsAccessFor || restore.fenced.some(({ volumeId }) => volumeId === this.node.self.volumeId))
      return undefined;
    const access = accessOnDisk(this.node);
    return access && offerAccess(access, restore.keepsAccessFor);
  }

  private async departures(plan: Plan | undefined): Promise<string[]> {
    if (!plan || plan.missingState) return [];
    const departures: string[] = [];
    for (const { volumeId } of plan.record.members) {
      const wanted = plan.spec.members.some((member) => member.volumeId === volumeId);
      if (!wanted && valueOf(await lookUp(this.node.state.isDeparting(volumeId)))) departures.push(volumeId);
    }
    return departures;
  }

  private async absentMembers(plan: Plan | undefined): Promise<string[]> {
    if (!plan || plan.missingState || plan.record.restore || !isRestoring(plan.record)) return [];
    const reports = valueOf(await lookUp(this.node.state.readReports(plan.spec.members)));
    return reports ? plan.spec.members.map(({ name }) => name).filter((name) => !canJoin(reports, name)) : [];
  }

  private async askEtcd({ spec, record }: Plan): Promise<EtcdView> {
    const { self, tls, etcd } = this.node;
    const credentials = await tls.read('agent');
    if (!credentials) return NO_VIEW;
    etcd.useIdentity(spec.dnsName, credentials);

    const addresses = new Set([self, ...spec.members, ...record.members].map((member) => member.address));
    const answers = await etcd.ask([...addresses]);
    const local = answers.find((answer) => answer.address === self.address)?.status;
    const isSeed = record.generation?.seedVolumeId === self.volumeId;
    const clusterId = record.generation?.clusterId ?? (isSeed ? local?.clusterId : undefined);
    const peers = answers.filter((answer) => answer.address !== self.address);
    const rivals = peers.filter(({ healthy, status }) => healthy && clusterId && status.clusterId !== clusterId);
    const asksForAlarms = local && isSeed && record.generation?.startsFrom && !record.generation.clusterId;
    const alarms = asksForAlarms ? valueOf(await lookUp(etcd.client(self.address).alarms())) : undefined;
    const members = clusterId ? await etcd.members(answers, clusterId, record.members) : undefined;
    const statusOf = (id: string): EtcdStatus | undefined =>
      answers.find(({ status }) => status.memberId === id)?.status;
    return {
      local,
      members: members?.map((member) => ({ ...member, size: statusOf(member.id) })),
      clusterVersion: clusterId && record.roll ? await etcd.clusterVersion(answers, clusterId) : undefined,
      answeringPeers: peers.map(({ address }) => address),
      rivals: rivals.map(({ address }) => address),
      hasAlarms: alarms && alarms.length > 0,
    };
  }

  private steadySeconds({ members }: EtcdView, plan: Plan | undefined): number {
    const moved = plan?.record.roll?.moved.length;
    const isSteady = members?.every((member) => member.healthy) && !plan?.record.claim;
    if (!isSteady || this.steady?.moved !== moved) this.steady = undefined;
    if (isSteady) this.steady ??= { sinceMs: performance.now(), moved };
    return this.steady ? (performance.now() - this.steady.sinceMs) / 1000 : 0;
  }

  private async service({ local }: EtcdView, note: VolumeNote | undefined): Promise<Service> {
    const { active, crashes, args } = await this.node.host.etcdState();
    if (local || crashes < this.crashesAtLastAnswer) this.crashesAtLastAnswer = crashes;
    if (!active || crashes - this.crashesAtLastAnswer < CRASHES_IN_A_ROW) {
      this.crashingSinceMs = undefined;
      if (!active) return { state: 'stopped' };
      const expected = note?.started && etcdCommand(this.node, note.started).args;
      return { state: 'running', misaddressed: args && expected && !haveSameAddresses(args, expected) };
    }
    this.crashingSinceMs ??= performance.now();
    return {
      state: 'crashing',
      reason: `etcd exits: ${exitReason(await this.node.host.etcdOutput())}`,
      forSeconds: (performance.now() - this.crashingSinceMs) / 1000,
    };
  }
}
