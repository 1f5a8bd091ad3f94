import { isDeepStrictEqual } from 'node:util';
import type { ClientCredentials } from '../../etcd/certificates';
import { EtcdClient, type ListedMember } from '../../etcd/client';
import { ClusterConnection, type ClusterOptions } from '../../etcd/grpc/cluster-connection';
import { hostOf, type Target, type TlsOptions } from '../../etcd/grpc/connection';
import { readVersions } from '../../etcd/http/versions';
import type { EtcdMember, EtcdStatus } from '../../model/agent/decide/observation';
import { PORTS } from '../../model/layout';

export interface Answer {
  readonly address: string;
  readonly status: EtcdStatus;
  readonly healthy: boolean;
}

type Known = Pick<EtcdMember, 'name' | 'address'>;

/** The agent's connections to etcd, its own and the other members'. */
export class ClusterProbe {
  private readonly clients = new Map<string, EtcdClient>();
  private identity?: TlsOptions;

  useIdentity(serverName: string, credentials: ClientCredentials): void {
    const identity = { ...credentials, serverName };
    if (isDeepStrictEqual(this.identity, identity)) return;
    this.identity = identity;
    for (const address of this.clients.keys()) this.disconnect(address);
  }

  /** A connection that the caller owns and closes. */
  connect(address: string): EtcdClient {
    return new EtcdClient(this.targetAt(address));
  }

  /** The same for reading and writing data, through any of these members. */
  cluster(addresses: readonly string[], options: ClusterOptions): ClusterConnection {
    return new ClusterConnection(
      addresses.map((address) => this.targetAt(address)),
      options,
    );
  }

  client(address: string): EtcdClient {
    const client = this.clients.get(address) ?? this.connect(address);
    this.clients.set(address, client);
    return client;
  }

  /** Asks every address at once. One that does not answer is left out. */
  async ask(addresses: readonly string[]): Promise<Answer[]> {
    const answers = await Promise.all(addresses.map((address) => this.askOne(address)));
    return answers.filter((answer) => answer !== undefined);
  }

  /** The member list of the cluster with this id, if one of its members has quorum. */
  async members(
    answers: readonly Answer[],
    clusterId: string,
    known: readonly Known[],
  ): Promise<EtcdMember[] | undefined> {
    const ours = answers.filter((answer) => answer.status.clusterId === clusterId);
    for (const { address } of ours.filter((answer) => answer.healthy)) {
      const listed = await this.client(address)
        .members()
        .catch(() => undefined);
      if (listed) return listed.map((member) => withHealth(member, ours, known));
    }
    return undefined;
  }

  /** From a member that has just shown that it is up to date. */
  async clusterVersion(answers: readonly Answer[], clusterId: string): Promise<string | undefined> {
    for (const { address } of answers.filter(({ healthy, status }) => healthy && status.clusterId === clusterId)) {
      const versions = await readVersions(this.client(address).connection.target).catch(() => undefined);
      if (versions?.etcdcluster.startsWith('3.')) return versions.etcdcluster;
    }
    return undefined;
  }

  /** A chore may outlive a certificate, so each new connection to the target gets the current one. */
  private targetAt(address: string): Target {
    if (!this.identity) throw new Error('the agent has no certificate yet');
    const current = (): TlsOptions | undefined => this.identity;
    return {
      url: `https://${address}:${PORTS.agent}`,
      get tls(): TlsOptions | undefined {
        return current();
      },
    };
  }

  private async askOne(address: string): Promise<Answer | undefined> {
    const client = this.client(address);
    try {
      const status = await client.status();
      const healthy = await client.quorumRead().then(
        () => true,
        () => false,
      );
      return { address, status, healthy };
    } catch {
      // The address may have moved to a new machine, which the old connection would never find.
      this.disconnect(address);
      return undefined;
    }
  }

  private disconnect(address: string): void {
    this.clients.get(address)?.close();
    this.clients.delete(address);
  }
}

function withHealth(member: ListedMember, answers: readonly Answer[], known: readonly Known[]): EtcdMember {
  const answer = answers.find(({ status }) => status.memberId === member.id);
  const {
    id,
    name,
    isLearner,
    peerUrls: [peerUrl = ''],
  } = member;
  return {
    id,
    name,
    isLearner,
    peerUrl,
    // The stored peer URL comes last, since it is what may be wrong.
    address:
      answer?.address ??
      known.find((each) => each.name === name)?.address ??
      (URL.canParse(peerUrl) ? hostOf(peerUrl) : peerUrl),
    isLeader: answer?.status.isLeader ?? false,
    healthy: !isLearner && (answer?.healthy ?? false),
  };
}
