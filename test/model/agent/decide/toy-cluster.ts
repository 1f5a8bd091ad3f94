import { decide } from '../../../../lib/model/agent/decide';
import type { Observation } from '../../../../lib/model/agent/decide/observation';
import { isPassive, type Step } from '../../../../lib/model/agent/decide/step';
import type { EtcdConfig } from '../../../../lib/model/machine/volume-note';
import type { Answer } from '../../../../lib/model/state/operator-request';
import type { ClusterRecord } from '../../../../lib/model/state/record';
import type { Spec } from '../../../../lib/model/state/spec';
import { planFor, releasesFor, withEarlier } from '../../../../lib/model/upgrades/release-supply';
import { KNOWN_CHECKSUMS } from '../../../../lib/model/upgrades/releases';
import { minorOf } from '../../../../lib/model/upgrades/version';
import { etcdStatus, identity, member, observation, present, record, spec } from '../../examples';

interface ToyMember {
  started: EtcdConfig;
  running: boolean;
  answer?: Answer;
}

const supplyOf = (version: string) => ({
  version,
  releases: [{ version, architecture: 'amd64' as const, sha256: KNOWN_CHECKSUMS[version]!.amd64, url: '' }],
});

/**
 * Members that run the real `decide` in a given order, over as much of etcd as a roll meets. It throws if a step costs
 * the quorum, or starts a binary on data of a newer minor.
 */
export class ToyCluster {
  spec: Spec;
  record: ClusterRecord;
  stack: Pick<Observation, 'gateOpen' | 'machinesSettled'> = { gateOpen: false, machinesSettled: true };
  crashes: (index: number, version: string) => boolean = () => false;
  failing?: Step['kind'];
  /** `<member> <what it did>`, for starts and tasks. */
  readonly history: string[] = [];
  readonly members: ToyMember[];
  private minor: number;
  private downgrading = false;
  private leader = 0;
  private attempts = 0;

  constructor(version: string, size = 3) {
    const indexes = [...Array(size).keys()];
    this.spec = { ...spec(indexes), ...supplyOf(version) };
    this.record = record({ version, members: indexes.map((index) => ({ ...identity(index), joined: true })) });
    this.members = indexes.map(() => ({
      started: { version, settings: this.spec.settings, acceptsClients: true },
      running: true,
    }));
    this.minor = minorOf(version);
  }

  deploy(version: string, isRollback = false): void {
    const plan = planFor(supplyOf(version), this.record.version, true);
    const hops = plan.ok && !isRollback ? plan.hops : [];
    const releases = withEarlier(releasesFor(supplyOf(version), hops), this.spec.releases);
    const path = hops.map((hop) => ({ ...hop, needs: [...hop.needs] }));
    this.spec = { ...this.spec, version, releases, path, isRollback, attempt: `attempt ${++this.attempts}` };
    this.stack = { gateOpen: !isRollback, machinesSettled: true };
  }

  versions(): string[] {
    return this.members.map(({ started }, index) => (this.isUp(index) ? started.version : 'down'));
  }

  /** Gives members turns until none has anything left to do. */
  settle(): void {
    for (let rounds = 0; rounds < 500; rounds++) {
      const acted = [...this.members.keys()].map((index) => this.turn(index));
      if (!this.tick() && !acted.includes(true)) return;
    }
    throw new Error(`It never settles: ${this.history.slice(-10).join(', ')}`);
  }

  /** The leader's look at its members' versions. */
  tick(): boolean {
    const minors = this.members.map(({ started }, index) => (this.isUp(index) ? minorOf(started.version) : 0));
    if (Math.max(...minors) === this.minor) this.downgrading = false;
    const rises = !this.downgrading && Math.min(...minors) > this.minor;
    if (rises) this.minor = Math.min(...minors);
    return rises;
  }

  turn(index: number): boolean {
    const step = decide(this.observe(index));
    const self = this.members[index]!;
    if (step.kind === 'writeRecord') this.record = JSON.parse(JSON.stringify(step.record));
    else if (step.kind === 'stopEtcd') {
      const hadQuorum = this.hasQuorum();
      self.running = false;
      if (hadQuorum && !this.hasQuorum() && this.members.length > 1) throw new Error(`a-${index} cost the quorum`);
      if (this.leader === index)
        this.leader = Math.max(
          0,
          this.members.findIndex((_, other) => this.isUp(other)),
        );
    } else if (step.kind === 'startEtcd') {
      const { version, forcesRaftSnapshot } = step.config;
      if (minorOf(version) < this.minor) throw new Error(`a-${index} started ${version} on data of 3.${this.minor}`);
      Object.assign(self, { started: step.config, running: true });
      this.history.push(`a-${index} ${version}${forcesRaftSnapshot ? ' with a raft snapshot' : ''}`);
    } else if ('id' in step) {
      const failure = this.failing === step.kind ? 'it went wrong' : undefined;
      self.answer = { id: step.id, failure, location: `snapshot of ${self.started.version}` };
      this.history.push(`a-${index} ${step.kind}`);
      if (step.kind === 'enableDowngrade' && !failure) [this.downgrading, this.minor] = [true, minorOf(step.version)];
      if (step.kind === 'cancelDowngrade') this.downgrading = false;
    } else if (!isPassive(step)) throw new Error(`A roll has no use for ${step.kind}`);
    return !isPassive(step);
  }

  private isUp(index: number): boolean {
    const { running, started } = this.members[index]!;
    return running && !this.crashes(index, started.version);
  }

  private hasQuorum(): boolean {
    return this.members.filter((_, index) => this.isUp(index)).length > this.members.length / 2;
  }

  private observe(index: number): Observation {
    const { started, running, answer } = this.members[index]!;
    const crashing = { state: 'crashing', reason: 'etcd exits: panic', forSeconds: 99 } as const;
    const listed = this.members.map((_, other) =>
      member(other, { healthy: this.isUp(other), isLeader: other === this.leader }),
    );
    const base = observation({
      spec: present(this.spec),
      record: present(this.record),
      ...this.stack,
      note: { started, answer },
      disk: { installedVersions: Object.keys(KNOWN_CHECKSUMS) },
      service: this.isUp(index) ? { state: 'running' } : running ? crashing : { state: 'stopped' },
      local: this.isUp(index) ? etcdStatus() : undefined,
      members: this.hasQuorum() ? listed : undefined,
      clusterVersion: this.hasQuorum() ? `3.${this.minor}.0` : undefined,
    });
    return { ...base, self: { ...base.self, ...identity(index) } };
  }
}
