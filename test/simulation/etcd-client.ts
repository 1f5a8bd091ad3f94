// etcd, as an agent's connections find it.
import type { EtcdStatus } from '../../lib/model/agent/decide/observation';
import type { EtcdAnswer } from '../../lib/model/agent/etcd-view';
import { hostOf } from '../../lib/model/endpoints';
import { peerUrl } from '../../lib/model/layout';
import type { KeyspaceHash } from '../../lib/model/upkeep/divergence';
import type { Agent } from './agent';
import type { Activity } from './clock';
import { isHealthy, peerOf, type DataDirectory, type Server } from './etcd';
import { EtcdCalls, Refusal } from './etcd-calls';
import { asOf } from './history';

const LONGEST_DEFRAGMENT_SECONDS = 20;
/** Far above any quota of the story's. */
const LARGE_BYTES = 2 ** 30;

type Answering = Server & { data: DataDirectory };

export type Client = ReturnType<typeof clientOf>;

export function etcdOf(agent: Agent) {
  const { world } = agent;
  const clients = new Map<string, Client>();
  const client = (address: string) => {
    if (!clients.has(address)) clients.set(address, world.judgement.client(clientOf(agent, address)));
    return clients.get(address)!;
  };
  const flushes = async (address: string) =>
    agent.call(() => reach(agent, address)).member.disk.flushesBy(world.clock.now);
  return {
    useIdentity() {},
    flushes,
    ownFlushes: flushes,
    client,
    connect: client,
    async ask(addresses: readonly string[]): Promise<EtcdAnswer[]> {
      await agent.sleep(world.faults.latency());
      agent.etcdAskedAt = world.clock.now;
      return addresses.flatMap((address) => {
        const server = agent.serverAt(address);
        return answers(server) && !server.isBusy && !world.faults.dropsCall()
          ? { address, status: statusOf(server, world.profile.isLarge), hasQuorum: isHealthy(server) }
          : [];
      });
    },
    async isSilent(address: string) {
      const isFrozen = () => agent.serverAt(address)?.isFrozen === true;
      if (isFrozen()) await agent.sleep(4);
      return isFrozen();
    },
    async versions(address: string) {
      const { minor } = agent.call(() => reach(agent, address)).data.log;
      return { etcdcluster: `3.${minor}.0`, storage: `3.${minor}.0` };
    },
  };
}

function answers(server: Server | undefined): server is Answering {
  return server?.answers === true && !server.isFrozen;
}

/** It answers, with or without a quorum. */
export function reach(agent: Agent, address = agent.member.self.address): Answering {
  const server = agent.serverAt(address);
  if (!answers(server)) throw new Refusal('etcd does not answer');
  return server;
}

function clientOf(agent: Agent, address: string) {
  const { world, member } = agent;
  const { invariants } = world;
  const calls = () => new EtcdCalls(world.etcd, agent.serverAt(address));
  const change = (effect: (calls: EtcdCalls) => void) => agent.write(() => agent.call(() => effect(calls())));
  return {
    close() {},
    isAuthEnabled: async () => false,
    members: async () =>
      agent
        .call(() => reach(agent, address))
        .data.log.peers.map(({ id, name, isLearner, address, wrongUrl }) => {
          return { id, name, isLearner, peerUrls: [wrongUrl ?? peerUrl(address)], clientUrls: [] };
        }),
    alarms: async () => agent.call(() => calls().log.alarms),
    async quorumRead() {
      await agent.sleep(world.faults.latency());
      return agent.call(() => calls().log.history.revision);
    },
    async hash(revision: number) {
      await agent.sleep(world.faults.latency());
      return agent.call(() => hashOf(reach(agent, address), revision));
    },
    addLearner: (url: string) => change((etcd) => etcd.addLearner(world.freshId('id'), hostOf(url))),
    promote: (id: string) => change((etcd) => etcd.promote(id)),
    updatePeerUrl: (id: string) => change((etcd) => etcd.setWrongUrl(id, undefined)),
    moveLeader(id: string) {
      if (agent.sight.step.kind !== 'moveLeader') {
        world.count('leader: moved from a slow disk');
        invariants.checkSlowLeader(member, id);
      }
      return change((etcd) => etcd.moveLeader(id));
    },
    remove: (id: string) => change((etcd) => (invariants.checkRemoval(member, id, agent.sight), etcd.remove(id))),
    disarm: (only?: string) => change((etcd) => etcd.disarm(only)),
    compact: (revision: number) => change((etcd) => etcd.compact(revision)),
    downgrade: (action: string, minor = '') =>
      change((etcd) => (action === 'enable' ? etcd.enableDowngrade(Number(minor.slice(2))) : etcd.cancelDowngrade())),
    async defragment() {
      const { sight } = agent;
      const server = await agent.write(() => {
        const own = reach(agent, address);
        invariants.checkDefragment(member, sight);
        return own;
      });
      const seconds = world.random.between(0, LONGEST_DEFRAGMENT_SECONDS);
      // etcd sees it through even if the agent dies.
      world.clock.spawn(rewrite(server, seconds));
      server.isDefragmenting = true;
      await agent.sleep(seconds + 0.01);
    },
  };

  function* rewrite(server: Answering, seconds: number): Activity {
    yield seconds;
    if (server.isDefragmenting) [server.isDefragmenting, server.data.isFragmented] = [false, server.data.log.isBloated];
    world.clock.stir();
  }
}

function statusOf(server: Answering, isLarge: boolean): EtcdStatus {
  const { memberId, log, isFragmented } = server.data;
  return {
    version: server.config.version,
    clusterId: log.clusterId,
    memberId,
    isLeader: server.leader === server,
    isLearner: peerOf(server)?.isLearner ?? false,
    revision: log.history.revision,
    databaseBytes: isFragmented || log.isBloated ? LARGE_BYTES : 0,
    databaseBytesInUse: log.isBloated ? LARGE_BYTES : isFragmented && isLarge ? LARGE_BYTES / 2 : 0,
    alarms: [...new Set(log.alarms.map(({ kind }) => kind))],
  };
}

/**
 * A hash covers what follows the last compaction. The one that a compaction made, under the compaction before it, is given
 * for its revision until the member restarts.
 */
function hashOf({ data: { log, isDiverged }, cachedHash }: Answering, asked: number): KeyspaceHash {
  const revision = asked || log.history.revision;
  if (revision < log.compacted) throw new Refusal('required revision has been compacted');
  if (revision > log.history.revision) throw new Refusal('required revision is a future revision');
  const compactRevision = asked === cachedHash?.revision ? cachedHash.compactRevision : log.compacted;
  const hash = asOf(log.history, revision).serial * 1e6 + compactRevision;
  return { revision, compactRevision, hash: isDiverged ? -hash : hash };
}
