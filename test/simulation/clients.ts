import type { Situation } from '../../lib/model/agent/decide/situation';
import { isCopying } from '../../lib/model/replication/copy';
import type { Activity } from './clock';
import { isHealthy, type DataDirectory, type Log, type Server } from './etcd';
import { EtcdCalls } from './etcd-calls';
import { Violation } from './invariants';
import type { World } from './world';

const COMPACT_EVERY_SECONDS = 120;

type Serving = Server & { leader: Server; data: DataDirectory };

export function servesClients(server: Server | undefined): server is Serving {
  return isHealthy(server) && (server.config.acceptsClients || server.member.machine?.agent?.isDoorOpen === true);
}

/** What is written to etcd, by its clients and by its own compactor. */
export class Clients {
  isIdle = false;
  /** They write to a copy's source, and not yet to the cluster. */
  mayUseSource = false;

  constructor(private readonly world: World) {}

  *run(): Activity {
    const { random, clock } = this.world;
    for (let compactAt = COMPACT_EVERY_SECONDS; ; yield { nap: 15 }) {
      // The compactor keeps what is recent, and in an idle cluster nothing is.
      if (clock.now > compactAt && this.isIdle) this.compact();
      if (clock.now > compactAt) compactAt = clock.now + COMPACT_EVERY_SECONDS;
      this.writeToSource();
      const server = this.isIdle || this.mayUseSource ? undefined : this.anyServer();
      if (server) this.write(server, { access: server.data.log.access + Number(random.chance(0.5)) });
    }
  }

  /** To the head, as Kubernetes may. */
  compact(): void {
    const { etcd, source } = this.world;
    const server = this.mayUseSource ? undefined : this.anyServer();
    if (server && !server.data.log.isBloated) new EtcdCalls(etcd, server).compact(server.data.log.history.revision);
    source.compacted = source.history.revision;
  }

  /** They reach the quota, and then delete what they wrote. */
  fill(): void {
    const server = this.mayUseSource ? undefined : this.anyServer();
    if (!server || !this.write(server, { alarms: [{ kind: 'NOSPACE' }], isBloated: true })) return;
    for (const { data, leader } of this.world.etcd.servers) if (leader === server.leader) data!.isFragmented = true;
  }

  /** As a revert does, on the agents' port, which is open whatever the clients' is. */
  writeThrough(server: Server, { record }: Situation): void {
    if (isCopying(record)) throw new Violation('no write is lost', `${server.member.name} writes to a copy`);
    if (servesClients(server) && !this.mayUseSource) this.write(server, {});
  }

  private anyServer(): Serving | undefined {
    const { etcd, random } = this.world;
    const server = etcd.servers.length > 0 ? random.pick(etcd.servers) : undefined;
    return servesClients(server) ? server : undefined;
  }

  private write(server: Serving, change: Partial<Log>): boolean {
    const { world } = this;
    if (server.data.log.alarms.length > 0) return false;
    world.invariants.checkServing();
    const lookouts = world.members.flatMap(({ machine }) => machine?.agent?.lookout ?? []);
    for (const lookout of lookouts) lookout.beforeWrite();
    world.etcd.commit(server.leader, { ...change, history: world.withWrite(server.data.log.history) });
    for (const lookout of lookouts) lookout.afterWrite();
    world.invariants.noteWrite(server.data.log);
    return true;
  }

  /** Some are never told of a cutover. */
  private writeToSource(): void {
    const { world } = this;
    const { source, invariants } = world;
    if (world.profile.startsFrom !== 'cluster' || source.fences.size > 0 || this.isIdle) return;
    source.history = world.withWrite(source.history);
    invariants.checkSourceWrite(source.history);
  }
}
