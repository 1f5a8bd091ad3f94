import { randomUUID } from 'node:crypto';
import { exitReason } from '../etcd/exit-reason';
import { planOf, type Plan } from '../model/decide/situation';
import { lookUp, valueOf } from '../model/known';
import type { Disk, Observation, Service } from '../model/observation';
import type { Spec } from '../model/spec';
import type { VolumeNote } from '../model/volume-note';
import type { Node } from './node';

/** One exit may be bad luck. This many with no answer in between are not. */
const CRASHES_IN_A_ROW = 2;

type EtcdView = Pick<Observation, 'local' | 'members' | 'answeringPeers'>;

/** Looks at the machine, the state bucket and etcd, and changes nothing. */
export class Observer {
  /** Of the record that was last observed, for the compare-and-swap that may follow. */
  recordEtag?: string;
  private crashesAtLastAnswer = Infinity;
  private crashingSinceMs?: number;

  constructor(
    private readonly node: Node,
    private readonly isGateOpen: (spec: Spec) => Promise<boolean>,
  ) {}

  async observe(): Promise<Observation> {
    const { self, host, state, architecture } = this.node;
    const [addressReady, volume, spec, stored] = await Promise.all([
      host.hasAddress(self.address),
      host.probeVolume(self.volumeId),
      lookUp(state.readSpec()),
      lookUp(state.readRecord()),
    ]);
    this.recordEtag = valueOf(stored)?.etag;
    const record = stored.state === 'present' ? { ...stored, value: stored.value.value } : stored;
    const note = volume.state === 'mounted' ? await this.node.volume.readNote() : undefined;
    const plan = planOf({ spec, record }, note);

    // etcd is asked last, so that what it says is newer than the claim in the record.
    const [gateOpen, departures, disk] = await Promise.all([
      spec.state === 'present' && this.isGateOpen(spec.value),
      this.departures(plan),
      note && this.disk(note, plan),
    ]);
    const view = disk && plan ? await this.askEtcd(plan) : { answeringPeers: [] };
    const service = await this.service(view);
    const machine = { self, architecture, addressReady, volume, disk, service };
    return { ...machine, ...view, spec, record, gateOpen, departures, freshToken: randomUUID() };
  }

  private async disk(note: VolumeNote, plan: Plan | undefined): Promise<Disk> {
    const { volume, installation, tls } = this.node;
    return {
      note,
      hasData: await volume.hasData(),
      installedVersions: await installation.versions(),
      certificates: plan ? await tls.judge(plan.spec) : 'unusable',
    };
  }

  private async departures(plan: Plan | undefined): Promise<string[]> {
    if (!plan || plan.frozen) return [];
    const departures: string[] = [];
    for (const { volumeId } of plan.record.members) {
      const wanted = plan.spec.members.some((member) => member.volumeId === volumeId);
      if (!wanted && valueOf(await lookUp(this.node.state.isDeparting(volumeId)))) departures.push(volumeId);
    }
    return departures;
  }

  private async askEtcd({ spec, record }: Plan): Promise<EtcdView> {
    const { self, tls, etcd } = this.node;
    const credentials = await tls.read('agent');
    if (!credentials) return { answeringPeers: [] };
    etcd.useIdentity(spec.dnsName, credentials);

    const addresses = new Set([self, ...spec.members, ...record.members].map((member) => member.address));
    const answers = await etcd.ask([...addresses]);
    const local = answers.find((answer) => answer.address === self.address)?.status;
    const isSeed = record.generation?.seedVolumeId === self.volumeId;
    const clusterId = record.generation?.clusterId ?? (isSeed ? local?.clusterId : undefined);
    return {
      local,
      members: clusterId ? await etcd.members(answers, clusterId) : undefined,
      answeringPeers: answers.map((answer) => answer.address).filter((address) => address !== self.address),
    };
  }

  private async service({ local }: EtcdView): Promise<Service> {
    const { active, crashes } = await this.node.host.etcdState();
    if (local || crashes < this.crashesAtLastAnswer) this.crashesAtLastAnswer = crashes;
    if (!active || crashes - this.crashesAtLastAnswer < CRASHES_IN_A_ROW) {
      this.crashingSinceMs = undefined;
      return { state: active ? 'running' : 'stopped' };
    }
    this.crashingSinceMs ??= performance.now();
    return {
      state: 'crashing',
      reason: `etcd exits: ${exitReason(await this.node.host.etcdOutput())}`,
      forSeconds: (performance.now() - this.crashingSinceMs) / 1000,
    };
  }
}
