import { setTimeout as sleep } from 'node:timers/promises';
import { isRefusal, type ClusterConnection } from '../etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../etcd/grpc/data-protocol';
import { grantLease, LEASE_NOT_FOUND, leaseTime, listLeases, renewLeases } from '../etcd/leases';
import { PermanentError } from '../model/errors';
import { UNKNOWN_LEASE_SECONDS, type Leases } from '../model/history/roster';
import type { SeenLease } from './change-stream';
import { inGroups } from './in-groups';

/** etcd's least TTL, with an election timeout of up to 10 seconds. */
const LONGEST_MINIMUM_SECONDS = 15;
const LOOK_EVERY_MS = 100;
const RENEW_AFTER_SHARE = 0.25;

/** Keeps every lease of a copy alive, since one that ended there with keys would add a revision of its own. */
export class LeaseKeeper {
  /** The source's latest, for a lease that is shown with no time. */
  expected: Leases = new Map();
  /** What each was granted for. */
  private readonly seconds = new Map<string, number>();
  /** On the monotonic clock: a wall clock that is set back would let every lease run out. */
  private readonly dueAtMs = new Map<string, number>();
  private readonly stopping = new AbortController();
  private renewing?: Promise<void>;
  private failure?: Error;

  constructor(private readonly copy: ClusterConnection) {}

  async start(): Promise<void> {
    await this.learn();
    await this.renew();
    this.renewing = this.keepRenewing().catch((error: unknown) => void (this.failure = error as Error));
  }

  /** Takes on the leases that something else has granted. */
  async learn(): Promise<void> {
    if (this.failure) throw this.failure;
    const ids = await listLeases(this.copy);
    if (!ids) throw new PermanentError(`To be replayed into, ${this.copy.name} must be etcd 3.3 or later.`);
    for (const id of ids) if (!this.dueAtMs.has(id)) this.dueAtMs.set(id, 0);
  }

  /** Grants those that the copy lacks, under their own ids. */
  async ensure(leases: readonly SeenLease[]): Promise<void> {
    if (this.failure) throw this.failure;
    // The first word on a lease is the one that has its time.
    const wanted = new Map(
      leases
        .toReversed()
        .map(({ id, time }) => [id, time?.grantedSeconds ?? this.expected.get(id) ?? UNKNOWN_LEASE_SECONDS]),
    );
    const missing = [...wanted].filter(([id]) => !this.dueAtMs.has(id));
    await inGroups(missing, async ([id, seconds]) => {
      await grantLease(this.copy, id, seconds);
      this.seconds.set(id, seconds);
      this.dueAtMs.set(id, 0);
    });
  }

  /** Revokes the leases that the source no longer has, and grants those that never had a key. It adds no revision. */
  async reconcile(source: ClusterConnection): Promise<void> {
    const theirs = new Set(await listLeases(source));
    const inDoubt = [...theirs, ...this.dueAtMs.keys()].filter((id) => theirs.has(id) !== this.dueAtMs.has(id));
    await inGroups(inDoubt, async (id) => {
      const time = await leaseTime(source, id);
      await (time ? this.ensure([{ id, time }]) : this.revokeIfKeyless(id));
    });
  }

  /** The same, by a list of the source's. Returns the leases that differ all the same, since they have keys. */
  async match(theirs: Leases): Promise<{ spent: string[]; mistimed: string[] }> {
    await this.learn();
    const ids = (): string[] => [...this.dueAtMs.keys()];
    const isSpent = (id: string): boolean => !theirs.has(id);
    const isMistimed = (id: string): boolean => !isSpent(id) && isOtherTime(this.seconds.get(id), theirs.get(id));
    await inGroups(
      ids().filter((id) => isSpent(id) || isMistimed(id)),
      (id) => this.revokeIfKeyless(id),
    );
    await this.ensure([...theirs].map(([id, grantedSeconds]) => ({ id, time: { grantedSeconds } })));
    return { spent: ids().filter(isSpent), mistimed: ids().filter(isMistimed) };
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.renewing;
  }

  private async revokeIfKeyless(id: string): Promise<void> {
    const { keys } = await this.copy.call(DATA_METHODS.leaseTime, { id, keys: true });
    // The revision that deletes them has yet to be replayed.
    if (keys.length > 0) return;
    this.forget(id);
    await this.copy.call(DATA_METHODS.revoke, { id }).catch((error: unknown) => {
      if (!isRefusal(error, LEASE_NOT_FOUND)) throw error;
    });
  }

  private async keepRenewing(): Promise<void> {
    while (await sleep(LOOK_EVERY_MS, true, { signal: this.stopping.signal }).catch(() => false)) await this.renew();
  }

  private async renew(): Promise<void> {
    const nowMs = performance.now();
    const due: string[] = [];
    for (const [id, atMs] of this.dueAtMs) if (atMs <= nowMs) due.push(id);
    for (const [id, seconds] of await renewLeases(this.copy, due)) {
      // If it had keys, the next revision's check tells.
      if (seconds === 0) this.forget(id);
      if (!this.dueAtMs.has(id)) continue;
      this.dueAtMs.set(id, nowMs + seconds * 1000 * RENEW_AFTER_SHARE);
      if (!this.seconds.has(id)) this.seconds.set(id, seconds);
    }
  }

  private forget(id: string): void {
    this.dueAtMs.delete(id);
    this.seconds.delete(id);
  }
}

/** etcd lengthens a lease that is short beside its election timeout, and that may differ between the two sides. */
function isOtherTime(own: number | undefined, theirs = 0): boolean {
  return own !== undefined && (own < theirs || (own > theirs && own > LONGEST_MINIMUM_SECONDS));
}
