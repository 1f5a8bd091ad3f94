import type { Bootstrap } from '../../lib/model/agent/decide/step';
import { peerUrl } from '../../lib/model/layout';
import type { EtcdConfig } from '../../lib/model/machine/volume-note';
import { quorumOf } from '../../lib/model/state/record';
import { minorOf } from '../../lib/model/upgrades/version';
import type { Activity } from './clock';
import { EMPTY_HISTORY, type Contents, type History } from './history';
import { Violation } from './invariants';
import type { Member } from './member';
import type { World } from './world';

export interface Peer {
  readonly id: string;
  /** Empty until it has started once. */
  readonly name: string;
  readonly address: string;
  readonly isLearner: boolean;
  /** The peer URL that it is listed with, if that is not its own. */
  readonly wrongUrl?: string;
}

/** A log up to some entry, as the state that it adds up to. */
export interface Log {
  readonly clusterId: string;
  readonly term: number;
  readonly index: number;
  readonly peers: readonly Peer[];
  readonly removedIds: readonly string[];
  /** Of the cluster's version. 0 until a leader has set it. */
  readonly minor: number;
  readonly isDowngrading: boolean;
  readonly alarms: readonly { readonly kind: 'NOSPACE' | 'CORRUPT'; readonly fence?: string }[];
  readonly history: History;
  readonly compacted: number;
  /** Its history fills the quota, until it is compacted. */
  readonly isBloated: boolean;
  readonly access: number;
  readonly foundedWithAccess?: number;
  /** Of the declared clients whose users it has. A backup's are of no use. */
  readonly clientsMark?: string;
}

export interface DataDirectory {
  readonly memberId: string;
  log: Log;
  isDamaged?: boolean;
  isFragmented?: boolean;
  /** It differs from the others' in a way that only a comparison shows. */
  isDiverged?: boolean;
}

/** etcd's systemd unit, from a start until a stop. */
export interface Server {
  readonly member: Member;
  readonly config: EtcdConfig;
  readonly minor: number;
  readonly bootstrap?: Bootstrap;
  /** The directory that it has open. Unset while the process is not running. */
  data?: DataDirectory;
  launchesAt: number;
  /** It answers clients only from the first time that it has found a quorum. */
  answers: boolean;
  /** Set while it is in step with a leader that has a quorum, which may be itself. */
  leader?: Server;
  /** As leader: the members that have acknowledged entries to it. */
  acknowledgedBy?: Set<string>;
  /** It still takes part in raft, and answers no reads. */
  isDefragmenting?: boolean;
  /** Its process is stopped. To the others it is as if it were down. */
  isFrozen?: boolean;
  /** It takes part in raft, and is too slow to give its status. */
  isBusy?: boolean;
  /** Of the last compaction that this process saw, and the one before. */
  cachedHash?: { readonly revision: number; readonly compactRevision: number };
  failure?: { readonly reason: string; readonly since: number };
}

const RESTART_SECONDS = 2;
const VERSION_CHECK_SECONDS = 4;
const REFUSAL = 'cluster cannot be downgraded (current version is lower than determined cluster version)';

/** As in etcd, the ids follow from the token and the address, so seeding twice gives two clusters with one id. */
export function seededDirectory(
  { self }: Member,
  token: string,
  contents?: Contents,
  founders: readonly { address: string }[] = [self],
): DataDirectory {
  const { history = EMPTY_HISTORY, access = 0, hasAlarm } = contents ?? {};
  const alarms = hasAlarm ? [{ kind: 'CORRUPT' } as const] : [];
  const memberId = `${token}@${self.address}`;
  const peers = founders.map(({ address }) => ({ id: `${token}@${address}`, name: '', address, isLearner: false }));
  const clusterId = `cluster ${peers.map(({ id }) => id).join()}`;
  return { memberId, log: { ...emptyLog(clusterId, peers), index: 1, history, access, alarms } };
}

function emptyLog(clusterId: string, peers: readonly Peer[]): Log {
  const history = EMPTY_HISTORY;
  return {
    clusterId,
    term: 0,
    index: 0,
    peers,
    removedIds: [],
    minor: 0,
    isDowngrading: false,
    alarms: [],
    history,
    compacted: 0,
    isBloated: false,
    access: 0,
  };
}

export function votersOf(log: Log): Peer[] {
  return log.peers.filter((peer) => !peer.isLearner);
}

export function peerOf({ data }: Server): Peer | undefined {
  return data?.log.peers.find((peer) => peer.id === data.memberId);
}

/** Whether a quorum read through it works. */
export function isHealthy(server: Server | undefined): server is Server & { leader: Server; data: DataDirectory } {
  return server?.leader !== undefined && !server.isDefragmenting && peerOf(server)?.isLearner === false;
}

export function isAhead(log: Log, other: Log): boolean {
  return log.term === other.term ? log.index > other.index : log.term > other.term;
}

/**
 * Every etcd process, and raft between them. An entry commits in one go on all that are in step with the leader. Each
 * member goes by its own log for who may vote, so one that is given wrong data can do the harm that it really would.
 */
export class Etcd {
  servers: Server[] = [];
  private terms = 0;
  private versionCheckAt = 0;

  constructor(private readonly world: World) {}

  start(member: Member, config: EtcdConfig, bootstrap?: Bootstrap): void {
    if (member.server) return;
    const launchesAt = this.world.clock.now + this.world.random.between(0, 2);
    member.server = { member, config, minor: minorOf(config.version), bootstrap, launchesAt, answers: false };
    this.servers.push(member.server);
    this.world.clock.stir();
  }

  /** A leader that is asked to stop hands over first. */
  stop({ server }: Member): void {
    if (!server) return;
    const heir = server.leader === server && this.servers.find((each) => each !== server && this.follows(each, server));
    if (heir) this.crown(heir);
    this.cutPower(server.member);
  }

  cutPower(member: Member): void {
    if (member.server) this.kill(member.server);
    this.servers = this.servers.filter((server) => server.member !== member);
    member.server = undefined;
  }

  /** Ends the process. systemd starts it again, with the same flags. */
  kill(server: Server, reason?: string): void {
    const { now } = this.world.clock;
    server.data = server.leader = server.cachedHash = undefined;
    server.answers = server.isDefragmenting = server.isFrozen = server.isBusy = false;
    server.launchesAt = now + RESTART_SECONDS;
    const isNews = reason === undefined || reason !== server.failure?.reason;
    if (reason) server.failure = { reason, since: server.failure?.since ?? now };
    if (isNews) this.dropBrokenLinks();
  }

  /** After anything that may have parted a member from its leader, or a leader from its quorum. */
  dropBrokenLinks(): void {
    for (const server of this.servers) {
      if (server.leader && !this.isLinked(server.leader, server)) server.leader = undefined;
    }
    for (const leader of this.servers) {
      if (leader.leader === leader && !this.hasQuorum(leader, (other) => other.leader === leader)) {
        leader.leader = undefined;
      }
    }
    for (const server of this.servers) if (server.leader?.leader !== server.leader) server.leader = undefined;
    this.world.clock.stir();
  }

  commit(leader: Server, change: Partial<Log>): void {
    const before = leader.data!.log;
    const log = { ...before, ...change, index: before.index + 1 };
    for (const server of this.servers) if (server.leader === leader) server.data!.log = log;
    if (log.peers === before.peers && !change.minor) return;
    // With nobody left to differ from, its data is the truth.
    if (log.peers.length === 1)
      for (const { data } of this.servers) if (data?.memberId === log.peers[0]!.id) data.isDiverged = false;
    this.dropBrokenLinks();
  }

  /** Makes a voter the leader of all that were in step with it. */
  crown(heir: Server): void {
    const before = heir.leader;
    heir.acknowledgedBy = new Set();
    for (const server of this.servers) {
      if (server === heir || (before && server.leader === before)) this.enlist(server, heir);
    }
  }

  /** Whether two running members of one cluster can talk, as the first sees it. */
  isLinked(from: Server, to: Server): boolean {
    const [ours, theirs] = [from.data, to.data];
    if (!ours || !theirs || from.isFrozen || to.isFrozen || from.member.side !== to.member.side) return false;
    return ours.log.clusterId === theirs.log.clusterId && ours.log.peers.some(({ id }) => id === theirs.memberId);
  }

  /** Whether the voters that this one can reach, and that count, are a majority of those that its log names. */
  hasQuorum(server: Server, counts: (other: Server) => boolean): boolean {
    const voters = votersOf(server.data!.log);
    const found = this.servers.filter(
      (other) => this.isLinked(server, other) && voters.some(({ id }) => id === other.data!.memberId) && counts(other),
    );
    return found.length >= quorumOf(voters.length);
  }

  *run(): Activity {
    const { random, invariants } = this.world;
    for (;;) {
      let isBusy = false;
      for (const server of this.servers) if (!server.leader && this.advance(server)) isBusy = true;
      for (const server of this.servers) if (server.leader === server && this.tendVersion(server)) isBusy = true;
      invariants.checkServing();
      const isRetrying = this.servers.some((server) => !server.data);
      yield isBusy ? random.between(0.1, 1) : { nap: isRetrying ? 10 : 600 };
    }
  }

  private follows(server: Server, leader: Server): boolean {
    return server.leader === leader && isHealthy(server);
  }

  /** Takes a member that has no leader one step further. Says whether more may follow soon. */
  private advance(server: Server): boolean {
    const { data } = server;
    if (!data) return this.launch(server);
    if (server.isFrozen) return false;
    const neighbours = this.servers.filter(
      (other) =>
        !other.isFrozen && other.member.side === server.member.side && other.data?.log.clusterId === data.log.clusterId,
    );
    if (neighbours.some((other) => other.data!.log.removedIds.includes(data.memberId))) {
      // Started again on its old directory, 3.5 was seen to keep running.
      if (server.answers || server.minor !== 5) this.cutPower(server.member);
      return false;
    }
    const leader = neighbours.find((other) => other.leader === other && this.isLinked(other, server));
    const isElectable = (): boolean =>
      peerOf(server)?.isLearner === false &&
      this.hasQuorum(server, (other) => !other.leader && !isAhead(other.data!.log, data.log));
    if (!leader && !isElectable()) return false;
    if (this.world.random.chance(0.3)) return true;
    if (leader) this.catchUp(server, leader);
    else this.elect(server, neighbours);
    return !server.failure;
  }

  private elect(winner: Server, neighbours: readonly Server[]): void {
    const data = winner.data!;
    this.crown(winner);
    const { log } = data;
    data.log = {
      ...log,
      term: ++this.terms,
      index: log.index + 1,
      minor: log.minor || winner.minor,
      foundedWithAccess: log.foundedWithAccess ?? log.access,
    };
    for (const server of neighbours) {
      if (!server.leader && this.isLinked(winner, server)) this.receiveLog(server, winner);
    }
    this.dropBrokenLinks();
    for (const server of neighbours) if (server.leader === winner) this.publish(server, winner);
  }

  private catchUp(server: Server, leader: Server): void {
    const { memberId, log } = server.data!;
    if (log.index === 0 && leader.acknowledgedBy?.has(memberId)) {
      return this.kill(server, 'tocommit(108) is out of range [lastIndex(0)]');
    }
    this.receiveLog(server, leader);
    if (server.leader) this.publish(server, leader);
  }

  private receiveLog(server: Server, leader: Server): void {
    const { log } = leader.data!;
    const own = server.data!.log;
    // Raft sends no entry for what founders begin with, so a difference there would stay.
    if (own.term === 0 && own.index === 1 && own.access !== log.foundedWithAccess)
      throw new Violation(
        'a restore lets nobody back in',
        `${server.member.name} starts with other users than the rest`,
      );
    server.data!.log = log;
    if (server.minor < log.minor) this.kill(server, REFUSAL);
    else this.enlist(server, leader);
  }

  private enlist(server: Server, leader: Server): void {
    server.leader = leader;
    leader.acknowledgedBy?.add(server.data!.memberId);
  }

  private publish(server: Server, leader: Server): void {
    const { memberId, log } = server.data!;
    server.answers = true;
    server.failure = undefined;
    const { name } = server.member;
    this.commit(leader, { peers: log.peers.map((peer) => (peer.id === memberId ? { ...peer, name } : peer)) });
  }

  /** The leader raises the version, or ends a downgrade, only when it can ask every member for its own. */
  private tendVersion(leader: Server): boolean {
    const { log } = leader.data!;
    if (leader.minor === log.minor && !log.isDowngrading) return false;
    const minors = this.servers.filter((server) => this.isLinked(leader, server)).map(({ minor }) => minor);
    if (minors.length < log.peers.length) return false;
    const [least, most] = [Math.min(...minors), Math.max(...minors)];
    if (log.isDowngrading ? most > log.minor : least <= log.minor) return false;
    const { now } = this.world.clock;
    if (now > this.versionCheckAt + VERSION_CHECK_SECONDS) {
      this.versionCheckAt = now + (minors.length > 1 ? this.world.random.between(0, VERSION_CHECK_SECONDS) : 0);
    }
    if (now >= this.versionCheckAt) this.commit(leader, { minor: least, isDowngrading: false });
    return true;
  }

  private launch(server: Server): boolean {
    if (this.world.clock.now < server.launchesAt) return !server.failure;
    const { member } = server;
    const opened = this.whyBinaryFails(server) ?? member.volume.data ?? this.bootstrap(server);
    if (typeof opened === 'string') this.kill(server, opened);
    else if (opened.isDamaged) this.kill(server, 'wal: crc mismatch');
    else if (server.minor < opened.log.minor) this.kill(server, REFUSAL);
    else {
      server.data = member.volume.data = opened;
      member.hasHeldData = true;
      this.world.clock.stir();
    }
    return server.data !== undefined;
  }

  private whyBinaryFails({ member, config }: Server): string | undefined {
    if (member.machine?.launch.image.flaw === 'starved') return 'cannot allocate memory';
    return this.world.faults.isBadRelease(config.version, member) ? 'panic: nil pointer dereference' : undefined;
  }

  /** The directory that etcd makes when it finds none, or why it exits. */
  private bootstrap({ member, bootstrap, minor }: Server): DataDirectory | string {
    if (bootstrap?.state === 'new') return seededDirectory(member, bootstrap.token);
    const urls = bootstrap?.peers.map((peer) => peer.peerUrl) ?? [];
    const log = this.servers.find(
      (other) => other.data && other.member.side === member.side && urls.includes(peerUrl(other.member.self.address)),
    )?.data?.log;
    if (!log) return 'cannot fetch cluster info from peer urls';
    const own = log.peers.find(({ address }) => address === member.self.address);
    const isSameList = log.peers.length === urls.length && log.peers.every((p) => urls.includes(peerUrl(p.address)));
    if (!own || !isSameList) return 'error validating peerURLs';
    if (minor < log.minor) return 'incompatible with current running cluster';
    // It learns that it may vote only from the log.
    const peers = log.peers.map((peer) => (peer === own ? { ...peer, isLearner: true } : peer));
    return { memberId: own.id, log: emptyLog(log.clusterId, peers) };
  }
}
