import { isRefusal, type ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { DATA_METHODS, type Comparison, type Operation } from '../../etcd/grpc/data-protocol';
import { read } from '../../etcd/kv';
import { LEASE_NOT_FOUND } from '../../etcd/leases';
import { PermanentError } from '../../model/errors';
import { showKey } from '../../model/replication/key-range';
import { NO_LEASE, type Entry } from '../../model/replication/migration';
import { inGroups } from '../in-groups';
import { DisturbedError } from './errors';
import type { LeaseCopier } from './lease-copier';
import type { Ledger } from './ledger';
import { TOO_LARGE, type Limits } from './limits';

const IN_FLIGHT = 8;
/** More than protobuf adds to a key's comparison and put. */
const FRAMING_BYTES = 48;

export interface Write {
  readonly key: Buffer;
  /** Absent for a deletion. */
  readonly entry?: Entry;
  /** The key's revision on the target when this was decided, or 0 if it was not there. */
  readonly seenAt: number;
}

export interface WriterParts {
  readonly target: ClusterConnection;
  readonly limits: Limits;
  readonly ledger: Ledger;
  readonly leases: LeaseCopier;
  readonly overwrite: boolean;
}

/** Writes to the target in transactions as large as it takes, several at once. Between drains, a key may come once. */
export class BatchWriter {
  readonly totals = { written: 0, deleted: 0, bytes: 0 };
  private readonly inFlight = new Set<Promise<void>>();
  private batch: Write[] = [];
  private batchBytes = 0;
  private failure?: Error;

  constructor(private readonly parts: WriterParts) {}

  /** How many keys a transaction has room for, beside the ledger's guard and receipt. */
  get room(): number {
    return Math.max(1, this.parts.limits.operations - 2);
  }

  async add(writes: readonly Write[]): Promise<void> {
    const { limits, ledger } = this.parts;
    const roomBytes = limits.bytes - 4 * (ledger.holderKey.length + FRAMING_BYTES);
    for (const write of writes) {
      const bytes = 2 * write.key.length + (write.entry?.value.length ?? 0) + FRAMING_BYTES;
      if (this.batch.length >= this.room || this.batchBytes + bytes > roomBytes) await this.dispatch();
      this.batch.push(write);
      this.batchBytes += bytes;
    }
  }

  async drain(): Promise<void> {
    await this.dispatch();
    await Promise.all(this.inFlight);
    if (this.failure) throw this.failure;
    await this.parts.ledger.fold();
  }

  /** After a failure: waits for what is under way, and drops the rest. */
  async abandon(): Promise<void> {
    await Promise.all(this.inFlight);
    [this.batch, this.batchBytes, this.failure] = [[], 0, undefined];
  }

  private async dispatch(): Promise<void> {
    while (this.inFlight.size >= IN_FLIGHT) await Promise.race(this.inFlight);
    if (this.failure) throw this.failure;
    if (this.batch.length === 0) return;
    const sending: Promise<void> = this.send(this.batch)
      .catch((error: unknown) => void (this.failure ??= error as Error))
      .finally(() => this.inFlight.delete(sending));
    this.inFlight.add(sending);
    [this.batch, this.batchBytes] = [[], 0];
  }

  private async send(batch: readonly Write[]): Promise<void> {
    const { leases } = this.parts;
    const ids = [...new Set(batch.map(({ entry }) => entry?.lease ?? NO_LEASE))].filter((id) => id !== NO_LEASE);
    const ended = await leases.copy(ids);
    // A key whose lease has ended must not be on the target, in an older form either.
    const writes = batch
      .map((write) => (write.entry && ended.has(write.entry.lease) ? { ...write, entry: undefined } : write))
      .filter(({ entry, seenAt }) => entry !== undefined || seenAt > 0);
    const [first] = writes;
    if (!first) return;
    try {
      await this.transact(writes).catch((error: unknown) => {
        if (writes.length === 1 && first.entry && isRefusal(error, TOO_LARGE)) return this.putAlone(first.entry, first);
        throw error;
      });
    } catch (error) {
      if (!isRefusal(error, LEASE_NOT_FOUND)) throw error;
      const endedBefore = ended.size;
      await inGroups(ids, async (id) => void ((await leases.hasEnded(id)) && ended.add(id)));
      if (ended.size === endedBefore) throw new DisturbedError('A lease ended on the target, but not on the source.');
      return this.send(batch);
    }
    for (const { key, entry } of writes) {
      this.totals[entry ? 'written' : 'deleted']++;
      this.totals.bytes += entry ? key.length + entry.value.length : 0;
    }
  }

  private async transact(writes: readonly Write[]): Promise<void> {
    const { target, ledger, overwrite } = this.parts;
    const receipt = ledger.newReceipt();
    // Even when told to overwrite, it deletes a key only in the form that it judged.
    const guarded = overwrite ? writes.filter(({ entry }) => !entry) : writes;
    const compare: Comparison[] = [
      ledger.guard,
      { key: receipt, target: 'MOD', modRevision: 0 },
      ...guarded.map(({ key, seenAt }) => ({ key, target: 'MOD' as const, modRevision: seenAt })),
    ];
    const success: Operation[] = writes.map(({ key, entry }) => (entry ? { put: putOf(entry) } : { remove: { key } }));
    success.push({ put: { key: receipt } });
    const { header, succeeded } = await target.call(DATA_METHODS.write, { compare, success });
    // The receipt is there already if the answer to an earlier try was lost.
    const revision = succeeded ? header.revision : (await read(target, { key: receipt })).kvs[0]?.modRevision;
    if (revision === undefined) throw await this.disturbed();
    ledger.record(Number(revision));
  }

  /** A value near etcd's limit leaves no room for a transaction around it. */
  private async putAlone(entry: Entry, { key, seenAt }: Write): Promise<void> {
    const { target, ledger, overwrite } = this.parts;
    await ledger.checkHeld();
    const { kvs } = await read(target, { key, keysOnly: true });
    if (!overwrite && Number(kvs[0]?.modRevision ?? 0) !== seenAt) throw await this.disturbed();
    const { header } = await target.call(DATA_METHODS.put, putOf(entry)).catch((error: unknown) => {
      if (!isRefusal(error, TOO_LARGE)) throw error;
      throw new PermanentError(
        `The target refuses ${showKey(key)}, whose value has ${entry.value.length} bytes. Raise its --max-request-bytes.`,
      );
    });
    await ledger.recordApart(Number(header.revision));
  }

  private async disturbed(): Promise<DisturbedError> {
    await this.parts.ledger.checkHeld();
    return new DisturbedError('Something else keeps changing the same keys on the target.');
  }
}

function putOf({ key, value, lease }: Entry): { key: Buffer; value: Buffer; lease?: string } {
  return lease === NO_LEASE ? { key, value } : { key, value, lease };
}
