import type { Observation } from '../../lib/model/agent/decide/observation';
import { planOf, steppedDownOf } from '../../lib/model/agent/decide/situation';
import type { Bootstrap } from '../../lib/model/agent/decide/step';
import { valueOf } from '../../lib/model/known';
import type { EtcdConfig } from '../../lib/model/machine/volume-note';
import { isCopying } from '../../lib/model/replication/copy';
import { isInReserve, isStandby } from '../../lib/model/standby/role';
import { isRestoring, quorumOf, type ClusterRecord } from '../../lib/model/state/record';
import { minorOf } from '../../lib/model/upgrades/version';
import { isLongPause } from '../../lib/model/upkeep/space';
import type { Sight } from './agent';
import { servesClients } from './clients';
import { isAhead, isHealthy, votersOf, type Log, type Peer, type Server } from './etcd';
import { EMPTY_HISTORY, includes, type History } from './history';
import type { Member } from './member';
import type { World } from './world';

export type Invariant =
  | 'no write is lost'
  | 'one cluster serves'
  | 'unknown is not absent'
  | 'one disruption at a time'
  | 'the record names the version'
  | 'no old binary on newer data'
  | 'a member leaves before it is deleted'
  | 'a rollback finishes'
  | 'a moment is exact or refused'
  | 'a restore lets nobody back in'
  | 'a sound member stays'
  | 'the source takes no write'
  | 'one side is writable'
  | 'healthy is true'
  | 'a calm deploy succeeds'
  | 'the cluster converges';

/** For each member, the longest that an agent goes by one of CloudFormation's answers about a wait. */
const STALE_SECONDS = 3.75;

/** The longest that timing the disks can take, with slow calls. */
const DISKS_TIMED_SECONDS = 40;

const isFenced = ({ alarms }: Log) => alarms.some(({ fence }) => fence);

export class Violation extends Error {
  constructor(
    readonly invariant: Invariant,
    detail: string,
  ) {
    super(`${invariant}: ${detail}`);
  }
}

/** Judges by what is true of the world, and by what an agent saw only to tell a wrong decision from bad luck. */
export class Invariants {
  /** What clients have been told is stored, less what an operator has agreed to lose, and since when. */
  readonly promises: { readonly at: number; readonly history: History }[] = [{ at: 0, history: EMPTY_HISTORY }];
  /** The version of the users and roles that clients have been told of, unless an operator has asked for older ones. */
  promisedAccess = 0;
  /** The ids of the requests that did so. */
  readonly accessRestorers = new Set<string>();
  /** By the id of a confirmed request: what the generation that it starts must hold. */
  readonly agreedLosses = new Map<string, () => History>();
  /** Set if the deploy under way began with a whole cluster: the number of faults that had struck by then. */
  calmAtFaults?: number;
  private lastBlowAt = -Infinity;

  constructor(private readonly world: World) {}

  get promised(): History {
    return this.promises.at(-1)!.history;
  }

  promise(history: History): void {
    this.promises.push({ at: this.world.clock.now, history });
  }

  noteWrite({ history, access }: Log): void {
    this.promise(history);
    this.promisedAccess = access;
    this.world.count('write: acknowledged');
  }

  checkSourceWrite(history: History): void {
    const { record } = this.world.store;
    if (record && !isCopying(record) && record.generation)
      throw new Violation('the source takes no write', `it has taken revision ${history.revision}`);
    this.promise(history);
  }

  /** A fault, a restore or CloudFormation has taken an etcd away, which no earlier observation could have shown. */
  noteBlow(): void {
    this.lastBlowAt = this.world.clock.now;
  }

  /** The newest log of the current generation that any volume holds. */
  newestLog(): Log | undefined {
    const token = this.world.store.record?.generation?.token;
    let newest: Log | undefined;
    for (const { volume } of this.world.members) {
      const log = volume.note.dataToken === token ? volume.data?.log : undefined;
      if (log && (!newest || isAhead(log, newest))) newest = log;
    }
    return newest;
  }

  /** Whether the disks that are left could never again make a quorum of the voters, or of those among them that count. */
  isQuorumLost(counts: (voter: Peer) => boolean = () => true): boolean {
    const log = this.newestLog();
    if (!log) return true;
    const voters = votersOf(log).filter(counts);
    const intact = voters.filter(({ id }) =>
      this.world.members.some(({ volume: { data } }) => data?.memberId === id && !data.isDamaged),
    );
    return intact.length < quorumOf(voters.length);
  }

  checkServing(): void {
    this.world.region.checkOneIsWritable();
    let leader: Server | undefined;
    for (const server of this.world.etcd.servers) {
      if (!servesClients(server) || server.leader === leader || isFenced(server.data.log)) continue;
      const { name, volume } = server.member;
      if (leader) throw new Violation('one cluster serves', `${name} and ${leader.member.name} serve different ones`);
      leader = server.leader;
      if (volume.note.dataToken !== this.world.store.record?.generation?.token) {
        throw new Violation('one cluster serves', `${name} serves a generation that has been replaced`);
      }
      if (!includes(server.data.log.history, this.promised)) {
        throw new Violation('no write is lost', `${name} serves without revision ${this.promised.revision}`);
      }
      const { record, spec } = this.world.store;
      if (spec?.clients && record?.generation?.startsFrom === 'restore' && !server.data.log.clientsMark) {
        throw new Violation('a restore lets nobody back in', `${name} serves with the backup's clients`);
      }
      // A lost disk may have been the only one with the last change.
      if (server.data.log.access < this.promisedAccess && this.world.faults.disksLost === 0) {
        throw new Violation('a restore lets nobody back in', `${name} serves without access ${this.promisedAccess}`);
      }
    }
  }

  checkRecordChange(before: ClusterRecord, after: ClusterRecord): void {
    const { other, region } = this.world;
    if (isStandby(before) && after.generation?.phase === 'live') {
      // While this side was away, the other may have been opened again, and taken writes that this one never had.
      this.promise(region.isVouchedGone ? this.newestLog()!.history : other!.invariants.promised);
      this.promisedAccess = 0;
    }
    if (!before.generation || before.generation.token === after.generation?.token) return;
    if (isStandby(after)) {
      if (!isInReserve(before)) throw new Violation('no write is lost', 'the primary becomes a standby');
      const isSaved = this.world.store.snapshots.some(({ history }) => includes(history, this.promised));
      if (before.steppedDown?.lastSnapshot && !isSaved)
        throw new Violation('no write is lost', 'the last writes are in no snapshot');
      region.isVouchedGone = false;
      return;
    }
    if (isCopying(after)) {
      if (includes(this.world.source.history, this.promised)) return;
      throw new Violation('no write is lost', 'the source is copied again, and lacks a write');
    }
    const { token = '' } = after.generation ?? {};
    const kept = this.agreedLosses.get(token);
    if (!kept) throw new Violation('no write is lost', 'a generation ends, and no operator has agreed to that');
    this.promise(kept());
    if (this.accessRestorers.has(token)) this.promisedAccess = 0;
  }

  checkFormat({ name, self, hasHeldData }: Member, { record, request }: Observation): void {
    if (record.state !== 'present') {
      throw new Violation('unknown is not absent', `${name} formats its volume while the record is ${record.state}`);
    }
    const asked = valueOf(request);
    if (hasHeldData && !isRestoring(record.value) && !(asked?.kind === 'replace' && asked.volumeId === self.volumeId)) {
      throw new Violation('unknown is not absent', `${name} formats, unasked, a volume that has held data`);
    }
  }

  checkStart(member: Member, config: EtcdConfig, bootstrap: Bootstrap | undefined, sight: Sight): void {
    const { name, self, volume } = member;
    const { observation } = sight;
    const generation = valueOf(observation.record)?.generation;
    if (bootstrap?.state === 'new' && (generation?.seedVolumeId !== self.volumeId || generation.clusterId)) {
      throw new Violation('unknown is not absent', `${name} seeds a cluster, and the record does not say so`);
    }
    const { record } = planOf(observation, observation.disk?.note)!;
    const named = record.roll?.moved.includes(self.volumeId) ? record.roll.to.version : record.version;
    if (config.version !== named) {
      throw new Violation('the record names the version', `${name} starts ${config.version}, not ${named}`);
    }
    // A lone member has nobody to ask, and is meant to try the old binary.
    const log = volume.data?.log;
    if (!log || log.peers.length === 1 || minorOf(config.version) >= log.minor) return;
    if (this.newestLog()?.removedIds.includes(volume.data!.memberId)) {
      return this.world.excuse('a removed member tries the binary of a later downgrade');
    }
    if (!record.roll?.mayHaveRisen || observation.members) {
      throw new Violation('no old binary on newer data', `${name} starts ${config.version} on data of 3.${log.minor}`);
    }
    this.world.excuse('with no quorum to ask, a crashing member tries the old binary');
  }

  checkStop({ name, server }: Member, sight: Sight): void {
    if (!isHealthy(server) || isFenced(server.data.log)) return;
    const { record, spec } = sight.observation;
    const seen = planOf({ record, spec }, server.member.volume.note)?.record;
    const isOver = seen?.retiredTokens?.includes(server.member.volume.note.dataToken!);
    // A restore stops every member, and takes no claim to do so.
    if (seen?.restore) return this.noteBlow();
    const hasSteppedDown = seen && steppedDownOf({ record: seen, disk: sight.observation.disk! });
    if (isOver || sight.observation.hasAuth || hasSteppedDown) return this.noteBlow();
    const voters = votersOf(server.data.log).length;
    const opensAfterRestore = seen?.generation?.startsFrom === 'restore' && !server.config.acceptsClients;
    if (voters === 1 || (voters === 2 && opensAfterRestore)) return;
    this.checkDisruption(`${name} stops`, server, quorumOf(voters), sight);
    if (!opensAfterRestore) this.checkMachinesSettled(`${name} stops`, sight);
  }

  checkKill({ name, server }: Member, { beganAt }: Sight): void {
    if (server?.data && !server.isFrozen && this.lastBlowAt < beganAt) {
      throw new Violation('a sound member stays', `${name} kills an etcd that is not frozen`);
    }
  }

  /** A machine that has come back since the agent looked is bad luck. */
  checkTermination({ name, server }: Member, victim: Member, { etcdAskedAt }: Sight): void {
    if (this.lastBlowAt >= etcdAskedAt) return this.noteBlow();
    const deed = `${name} terminates the machine of ${victim.name}`;
    if (isHealthy(victim.server) && !victim.server.isBusy && victim.side === server?.member.side)
      throw new Violation('a sound member stays', `${deed}, which serves`);
    if (!isHealthy(server)) throw new Violation('one disruption at a time', `${deed} without a quorum`);
    this.noteBlow();
  }

  checkSlowLeader({ name, server }: Member, heirId: string): void {
    const heir = this.world.members.find(({ volume }) => volume.data?.memberId === heirId);
    const lastChangeAt = Math.max(...this.world.members.map(({ disk }) => disk.changedAt));
    const isCure = server?.member.disk.isSlow && !heir?.disk.isSlow;
    if (!isCure && this.world.clock.now - lastChangeAt > DISKS_TIMED_SECONDS)
      throw new Violation('a sound member stays', `${name} hands over to ${heir?.name}, whose disk is no faster`);
  }

  checkDefragment({ name, server }: Member, sight: Sight): void {
    if (!isHealthy(server)) return;
    const voters = votersOf(server.data.log).length;
    if (voters > 1) this.checkDisruption(`${name} defragments`, server, quorumOf(voters), sight);
    this.checkMachinesSettled(`${name} defragments`, sight);
    const { local } = sight.observation;
    if (voters > 1 && local && isLongPause(local) && server.config.acceptsClients) {
      throw new Violation('one disruption at a time', `${name} keeps its clients through a long defragmentation`);
    }
  }

  checkRemoval({ name }: Member, memberId: string, sight: Sight): void {
    const server = this.world.etcd.servers.find(({ data }) => data?.memberId === memberId);
    const { step } = sight;
    if (step.kind === 'removeMember' && /differs/.test(step.reason) && server?.data && !server.data.isDiverged) {
      throw new Violation('a sound member stays', `${name} removes ${server.member.name}: ${step.reason}`);
    }
    if (!isHealthy(server)) return;
    const deed = `${name} removes ${server.member.name}`;
    this.checkDisruption(deed, server, quorumOf(votersOf(server.data.log).length - 1), sight);
    this.checkMachinesSettled(deed, sight);
  }

  checkSetAside({ name, server, volume }: Member, sight: Sight): void {
    const { data, note } = volume;
    if (!data) return;
    if (server?.data) throw new Violation('no write is lost', `${name} moves the data from under a running etcd`);
    const isCurrent = note.dataToken === this.world.store.record?.generation?.token;
    if (!isCurrent || isStandby(this.world.store.record!) || data.isDamaged || this.lastBlowAt >= sight.etcdAskedAt)
      return;
    const holders = this.world.members.filter(
      ({ volume: other }) => other.data && !other.data.isDamaged && includes(other.data.log.history, this.promised),
    );
    if (holders.length === 1 && holders[0]?.volume === volume) {
      throw new Violation('no write is lost', `${name} sets aside the last copy of revision ${this.promised.revision}`);
    }
  }

  checkReplacement({ name, server }: Member): void {
    if (!isHealthy(server) || this.calmAtFaults !== this.world.faults.struck) return;
    const voters = votersOf(server.data.log).length;
    if (voters > 2 && this.othersUp(server) < quorumOf(voters)) {
      throw new Violation('one disruption at a time', `the machine of ${name} is replaced, which costs the quorum`);
    }
  }

  checkRollbackSignal({ name }: Member, signal: string | undefined, machines: number): void {
    if (!signal && machines > 2) return this.world.excuse('two machines are lost while a group waits for one');
    if (signal !== 'success') throw new Violation('a rollback finishes', `${name} signalled ${signal ?? 'nothing'}`);
  }

  /** CloudFormation gives up waiting after half an hour. Nobody can leave if lost disks have cost those that stay their quorum. */
  checkDeletion({ name, self }: Member): void {
    const listed = this.newestLog()?.peers.find(({ address }) => address === self.address);
    if (!listed) return;
    // No call to etcd can be made conditional on the record. It holds no data, and convergence requires that it goes.
    if (listed.isLearner && !listed.name) return this.world.excuse('a stalled member adds itself after leaving');
    const stays = ({ address }: Peer): boolean => this.world.store.spec!.members.some((m) => m.address === address);
    if (this.world.faults.disksLost === 0 || !(this.isQuorumLost() || this.isQuorumLost(stays))) {
      throw new Violation('a member leaves before it is deleted', `etcd still lists ${name}`);
    }
    this.world.excuse('a member is deleted before it could leave');
  }

  private checkDisruption(deed: string, server: Server, needed: number, { etcdAskedAt }: Sight): void {
    if (this.othersUp(server) < needed && this.lastBlowAt < etcdAskedAt) {
      throw new Violation('one disruption at a time', `${deed}, which costs the quorum`);
    }
  }

  private checkMachinesSettled(deed: string, { beganAt }: Sight): void {
    const { replacingSince = Infinity, rolling } = this.world.stack;
    if (rolling && replacingSince < beganAt - STALE_SECONDS * this.world.members.length) {
      throw new Violation('one disruption at a time', `${deed} while ${rolling.member.name} gets a new machine`);
    }
  }

  private othersUp(server: Server): number {
    const { servers } = this.world.etcd;
    return servers.filter((other) => other !== server && other.leader === server.leader && isHealthy(other)).length;
  }
}
