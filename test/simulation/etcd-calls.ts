import { quorumOf } from '../../lib/model/state/record';
import type { History } from './history';
import { isHealthy, votersOf, type Etcd, type Log, type Peer, type Server } from './etcd';

/** What a call to etcd or to AWS can answer instead of doing as asked. Any other error is a fault in the simulator. */
export class Refusal extends Error {
  constructor(message: string) {
    // There are millions, and their stacks would be most of a run's cost.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** etcd's calls for changing a cluster, with the checks that it makes by default. */
export class EtcdCalls {
  private readonly leader: Server;
  readonly log: Log;

  constructor(
    private readonly etcd: Etcd,
    private readonly asked: Server | undefined,
  ) {
    if (!isHealthy(asked)) throw new Refusal('etcdserver: request timed out');
    this.leader = asked.leader;
    this.log = asked.data.log;
  }

  addLearner(id: string, address: string): void {
    const { peers } = this.log;
    if (!votersOf(this.log).every((voter) => this.serverOf(voter))) throw new Refusal('unhealthy cluster');
    if (peers.some((peer) => peer.address === address)) throw new Refusal('Peer URLs already exists');
    if (peers.some((peer) => peer.isLearner)) throw new Refusal('too many learner members in cluster');
    this.etcd.commit(this.leader, { peers: [...peers, { id, name: '', address, isLearner: true }] });
  }

  setUpClients(clientsMark: string): void {
    this.etcd.commit(this.leader, { clientsMark });
  }

  promote(id: string): void {
    const learner = this.peer(id);
    if (!learner.isLearner) throw new Refusal('can only promote a learner member');
    if (!this.serverOf(learner)?.leader) throw new Refusal('can only promote a learner which is in sync with leader');
    const peers = this.log.peers.map((peer) => (peer === learner ? { ...peer, isLearner: false } : peer));
    this.etcd.commit(this.leader, { peers });
  }

  remove(id: string): void {
    const leaver = this.peer(id);
    const staying = votersOf(this.log).filter((voter) => voter !== leaver);
    const connected = staying.filter((voter) => this.serverOf(voter));
    if (!leaver.isLearner && this.serverOf(leaver) && connected.length < quorumOf(staying.length)) {
      throw new Refusal('unhealthy cluster');
    }
    const peers = this.log.peers.filter((peer) => peer !== leaver);
    this.etcd.commit(this.leader, { peers, removedIds: [...this.log.removedIds, id] });
  }

  moveLeader(id: string): void {
    const heir = this.serverOf(this.peer(id));
    if (this.asked !== this.leader) throw new Refusal('not leader');
    if (!isHealthy(heir)) throw new Refusal('bad leader transferee');
    this.etcd.crown(heir);
    this.etcd.dropBrokenLinks();
  }

  setWrongUrl(id: string, wrongUrl: string | undefined): void {
    const peers = this.log.peers.map((peer) => (peer.id === id ? { ...peer, wrongUrl } : peer));
    this.etcd.commit(this.leader, { peers });
  }

  /** The target must be the minor below the cluster's, which an earlier call has lowered. */
  enableDowngrade(minor: number): void {
    if (minor !== this.log.minor - 1) throw new Refusal('invalid downgrade target version');
    this.etcd.commit(this.leader, { minor, isDowngrading: true });
  }

  cancelDowngrade(): void {
    if (!this.log.isDowngrading) throw new Refusal('no inflight downgrade job');
    this.change({ isDowngrading: false });
  }

  disarm(only?: string): void {
    this.change({ alarms: this.log.alarms.filter(({ kind }) => only && kind !== only) });
  }

  raise(fence: string): void {
    this.change({ alarms: [...this.log.alarms.filter((alarm) => alarm.fence !== fence), { kind: 'CORRUPT', fence }] });
  }

  lift(fence: string): void {
    this.change({ alarms: this.log.alarms.filter((alarm) => alarm.fence !== fence) });
  }

  compact(revision: number): void {
    const { compacted, isBloated, history } = this.log;
    // It is from before a restore, whose jump in revision is not modelled. etcd has compacted all of that.
    if (revision > history.revision) return;
    if (revision > compacted) {
      for (const server of this.etcd.servers)
        if (server.leader === this.leader) server.cachedHash = { revision, compactRevision: compacted };
    }
    const change = { compacted: Math.max(compacted, revision), isBloated: false };
    if (isBloated) this.change(change);
    else this.etcd.commit(this.leader, change);
  }

  replay(history: History): void {
    if (this.log.alarms.length > 0) throw new Refusal('corrupt cluster');
    this.etcd.commit(this.leader, { history });
  }

  /** For what agents will notice. */
  private change(change: Partial<Log>): void {
    this.etcd.commit(this.leader, change);
    this.etcd.dropBrokenLinks();
  }

  private peer(id: string): Peer {
    const peer = this.log.peers.find((each) => each.id === id);
    if (!peer) throw new Refusal('member not found');
    return peer;
  }

  private serverOf({ id }: Peer): Server | undefined {
    return this.etcd.servers.find((server) => server.data?.memberId === id && this.etcd.isLinked(this.leader, server));
  }
}
