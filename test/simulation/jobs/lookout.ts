import { RevisionClock } from '../../../lib/model/history/revision-clock';
import type { Agent } from '../agent';
import { wallMsAt, type Timer } from '../clock';
import { isHealthy } from '../etcd';

const BETWEEN_LOOKS_SECONDS = 0.3;

/** An agent's quorum reads, three a second, of which only those that could show something new are played. */
export class Lookout {
  clock = new RevisionClock();
  clusterId?: string;
  shipped?: number;
  /** Set while its job runs. */
  lookingSince?: number;
  /** The shipper's, while it waits for a write. */
  watching?: Timer;
  private lastAt = 0;

  constructor(private readonly agent: Agent) {}

  turnTo(clusterId: string | undefined): this {
    if (clusterId !== this.clusterId)
      [this.clock, this.clusterId, this.shipped] = [new RevisionClock(), clusterId, undefined];
    return this;
  }

  look(secondsAgo = 0): void {
    const { world, member, frozenUntil } = this.agent;
    const { server } = member;
    const at = world.clock.now - secondsAgo;
    if (at < Math.max(this.lookingSince ?? Infinity, frozenUntil) || !isHealthy(server)) return;
    const { clusterId, history } = server.data.log;
    if (clusterId !== this.clusterId || history.at > at) return;
    this.lastAt = Math.max(this.lastAt, at);
    const atMs = wallMsAt(this.lastAt);
    this.clock.note({ revision: history.revision, askedAtMs: atMs, answeredAtMs: atMs });
  }

  beforeWrite(): void {
    this.look(BETWEEN_LOOKS_SECONDS);
  }

  afterWrite(): void {
    this.look();
    this.agent.cutShort(this.watching);
  }
}
