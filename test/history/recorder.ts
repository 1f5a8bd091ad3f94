import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '../../lib/etcd/grpc/connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { ALL_KEYS } from '../../lib/model/replication/key-range';
import { until } from '../sandbox';
import { STALL_MS } from './agent/protocol';
import { callerOf, readKeys, type Call } from './contents';
import { CALLS } from './etcd-calls';
import { apply, entryOf, instant, keyDifferences, timed } from './record';
import type { AccessChange, Contents, Entry, Keys, Lease, Life, Revision, Span, Trouble } from './record';

const LEASE_POLL_MS = 150;

interface Seen {
  readonly atMs: number;
  readonly changes: [string, Entry | undefined][];
}

/** Keeps the record of one generation. Writers give the times, and a watch of its own what each revision changed. */
export class Recorder {
  readonly fromMs = Date.now();
  readonly call: Call;
  readonly leases: Lease[];
  readonly accessChanges: AccessChange[];
  readonly troubles: Trouble[] = [];
  readonly compactions: Span[] = [];
  readonly snapshots: Life['snapshots'][number][] = [];
  /** The last revision that the watch has given. */
  head: number;
  private readonly writes = new Map<number, Span & { what: string }>();
  private readonly seen = new Map<number, Seen>();
  private readonly lastListedMs = new Map<string, number>();
  private readonly watching: Promise<void>;
  private isOver = false;

  constructor(
    private readonly connection: Connection,
    private readonly start: Pick<Life, 'number' | 'maxDelayMs'> & { revision: number; contents: Contents },
  ) {
    const { keys, leases, access } = start.contents;
    const begun = instant(this.fromMs);
    this.call = callerOf(connection);
    this.head = start.revision;
    this.seen.set(start.revision, { atMs: this.fromMs, changes: [...keys] });
    this.writes.set(start.revision, { ...begun, what: 'the start' });
    const ids = new Set([...leases.keys(), ...[...keys.values()].map(({ lease }) => lease)]);
    this.leases = [...ids].filter((id) => id !== '0').map((id) => ({ id, seconds: leases.get(id), granted: begun }));
    this.accessChanges = [{ ...begun, what: 'the start', afterRevision: 0, access }];
    this.watching = this.watch();
    void this.pollLeases();
  }

  /** `send` gives the revision that it made, if it made one. */
  async write(what: string, send: () => Promise<string | undefined>): Promise<number> {
    const [revision, span] = await timed(send);
    if (revision) this.writes.set(Number(revision), { ...span, what });
    if (span.toMs - span.fromMs > STALL_MS) this.troubles.push({ ...span, kind: 'blind', what: 'a write stalled' });
    return Number(revision);
  }

  /** Waits until the watch has all that is written, and gives that revision. */
  async catchUp(): Promise<number> {
    const { header } = await this.call(DATA_METHODS.range, { key: Buffer.of(0), countOnly: true });
    await until("the test's own watch", () => this.head >= Number(header.revision));
    return this.head;
  }

  /** Checks the record against etcd, which `stopEtcd` then ends. */
  async finish(stopEtcd: () => Promise<void>, settledRevision?: number): Promise<Life> {
    const head = await this.catchUp();
    const keys: Keys = new Map();
    for (const [revision, seen] of this.seen) if (revision <= head) apply(keys, seen);
    const [difference] = keyDifferences(await readKeys(this.call, head), keys);
    if (difference) throw new Error(`The test's own record is wrong: ${difference}`);
    await stopEtcd();
    await this.watching;
    this.close();
    const { fromMs, leases, accessChanges, troubles, compactions, snapshots } = this;
    const { number, maxDelayMs } = this.start;
    const events = { revisions: this.revisions(), leases, accessChanges, troubles, compactions, snapshots };
    return { number, maxDelayMs, fromMs, toMs: Date.now(), settledRevision, ...events };
  }

  close(): void {
    this.isOver = true;
    this.connection.close();
  }

  /** One that no writer claims is the end of the lease that its keys had. */
  private revisions(): Revision[] {
    const keys: Keys = new Map();
    return [...this.seen].map(([revision, { atMs, changes }]) => {
      const [key, entry] = changes[0] ?? [''];
      const lease = this.leases.find(({ id }) => !entry && id === keys.get(key)?.lease);
      apply(keys, { changes });
      const write = this.writes.get(revision);
      if (write) return { revision, changes, ...write };
      if (!lease) throw new Error(`The test cannot account for revision ${revision}.`);
      const { fromMs = this.livedUntil(lease), toMs = atMs } = lease.ended ?? {};
      lease.ended = { fromMs, toMs: Math.min(toMs, atMs) };
      return { revision, changes, ...lease.ended, what: `the end of lease ${lease.id}` };
    });
  }

  private watch(): Promise<void> {
    const { path, encode, decode } = CALLS.watch;
    const stream = this.connection.grpc.makeBidiStreamRequest(path, encode, decode);
    stream.on('data', ({ events }) => {
      for (const { isDelete, kv } of events) {
        this.head = Number(kv.modRevision);
        if (!this.seen.has(this.head)) this.seen.set(this.head, { atMs: Date.now(), changes: [] });
        const [key, entry] = entryOf(kv);
        this.seen.get(this.head)!.changes.push([key, isDelete ? undefined : entry]);
      }
    });
    stream.write({ create: { ...ALL_KEYS, startRevision: this.head + 1 } });
    return new Promise((resolve) => stream.on('error', () => resolve()).on('end', resolve));
  }

  /** Nothing else shows when a lease with no key expires. */
  private async pollLeases(): Promise<void> {
    for (; !this.isOver; await sleep(LEASE_POLL_MS)) {
      const living = this.leases.filter(({ ended }) => !ended);
      if (living.length === 0) continue;
      const [reply, { fromMs, toMs }] = await timed(() => this.call(DATA_METHODS.leases, {}).catch(() => undefined));
      if (!reply) continue;
      for (const lease of living) {
        if (reply.leases.some(({ id }) => id === lease.id)) this.lastListedMs.set(lease.id, fromMs);
        else lease.ended ??= { fromMs: this.livedUntil(lease), toMs };
      }
    }
  }

  private livedUntil({ id, granted }: Lease): number {
    return this.lastListedMs.get(id) ?? granted.fromMs;
  }
}
