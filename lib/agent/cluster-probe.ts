import { isDeepStrictEqual } from 'node:util';
import type { ClientCredentials } from '../etcd/certificates';
import { EtcdClient } from '../etcd/client';
import { ClusterConnection, type ClusterOptions } from '../etcd/grpc/cluster-connection';
import type { Target, TlsOptions } from '../etcd/grpc/connection';
import { ignoresRequest, readMetrics, readMetricsSecurely } from '../etcd/http/metrics';
import { readVersions, type Versions } from '../etcd/http/versions';
import type { EtcdAnswer } from '../model/agent/etcd-view';
import { PORTS } from '../model/layout';
import { flushesIn, type Flushes } from '../model/upkeep/slow-disk';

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
  async ask(addresses: readonly string[]): Promise<EtcdAnswer[]> {
    const answers = await Promise.all(addresses.map((address) => this.askOne(address)));
    return answers.filter((answer) => answer !== undefined);
  }

  /** Twice, since a pause of this process would also run out one wait. */
  async isSilent(address: string): Promise<boolean> {
    return (await ignoresRequest(address)) && ignoresRequest(address);
  }

  versions(address: string): Promise<Versions> {
    return readVersions(this.targetAt(address));
  }

  async flushes(address: string): Promise<Flushes> {
    return flushesIn(await readMetricsSecurely(this.targetAt(address)));
  }

  /** It spares the handshake. */
  async ownFlushes(address: string): Promise<Flushes> {
    return flushesIn(await readMetrics(address));
  }

  /** A job may outlive a certificate, so each new connection to the target gets the current one. */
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

  private async askOne(address: string): Promise<EtcdAnswer | undefined> {
    const client = this.client(address);
    try {
      const status = await client.status();
      const hasQuorum = await client.quorumRead().then(
        () => true,
        () => false,
      );
      return { address, status, hasQuorum };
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
