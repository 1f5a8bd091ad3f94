import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../etcd/grpc/data-protocol';
import { grantLease } from '../etcd/leases';
import { UNKNOWN_LEASE_SECONDS, type Leases } from '../model/history/roster';
import type { SeenLease } from '../replication/change-stream';
import { inGroups } from '../replication/in-groups';
import type { LeaseSupply } from '../replication/replayer';

/** Ten years. */
const LASTING_SECONDS = 315_360_000;

/** The same leases, none of which can end during a replay. */
export function madeToLast(leases: Leases): Leases {
  return new Map([...leases.keys()].map((id) => [id, LASTING_SECONDS]));
}

/** Grants a replay's leases for years, and remembers the times that they should have. */
export class LastingLeases implements LeaseSupply {
  /** Of each that the copy has. */
  private readonly seconds: Map<string, number | undefined>;

  /** The copy starts with `initial`, made to last. */
  constructor(
    private readonly copy: ClusterConnection,
    private readonly initial: Leases,
  ) {
    this.seconds = new Map(initial);
  }

  async ensure(leases: readonly SeenLease[]): Promise<void> {
    const missing = new Set(leases.map(({ id }) => id).filter((id) => !this.seconds.has(id)));
    for (const { id, time } of leases) this.seconds.set(id, time?.grantedSeconds ?? this.seconds.get(id));
    await inGroups([...missing], async (id) => void (await grantLease(this.copy, id, LASTING_SECONDS)));
  }

  /** The leases of the moment that the copy has reached: those of its roster, and any other that has a key. */
  async atTheEnd(roster = this.initial): Promise<Leases> {
    const leases = new Map(roster);
    const others = [...this.seconds].filter(([id]) => !leases.has(id));
    await inGroups(others, async ([id, seconds = UNKNOWN_LEASE_SECONDS]) => {
      if (await this.hasKeys(id)) leases.set(id, seconds);
    });
    return leases;
  }

  private async hasKeys(id: string): Promise<boolean> {
    return (await this.copy.call(DATA_METHODS.leaseTime, { id, keys: true })).keys.length > 0;
  }
}
