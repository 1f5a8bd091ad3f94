import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRefusal } from '../../lib/etcd/grpc/cluster-connection';
import { DATA_METHODS, type TxnRequest } from '../../lib/etcd/grpc/data-protocol';
import { prefixRange } from '../../lib/model/replication/key-range';
import type { Random } from '../simulation/random';
import { changeAccess } from './access-changes';
import type { Passwords } from './contents';
import { CALLS } from './etcd-calls';
import { timed, type Lease } from './record';
import type { Recorder } from './recorder';

/** What a history's clients do beside plain writes. Leaving some out lets the rest go further. */
export interface Habits {
  readonly largeValues: boolean;
  readonly leases: boolean;
  readonly access: boolean;
  readonly compactions: boolean;
}

/** The longest ids are beyond what a JavaScript number holds. */
const LEASE_ID_DIGITS = [9, 12, 18];

/** The users of one generation. They take turns, since etcd turns away a write that crosses a change of access. */
export class Clients {
  private readonly call: Recorder['call'];
  private compacted: number;
  private largeValuesLeft = 4;

  constructor(
    private readonly recorder: Recorder,
    private readonly random: Random,
    private readonly habits: Habits,
    private readonly passwords: Passwords,
  ) {
    this.call = recorder.call;
    this.compacted = recorder.head;
  }

  /** Works at random until `other` has ended. With `isQuiet` it touches no key, and only leases and access change. */
  async workDuring(other: Promise<unknown>, { isQuiet = false, compacts = false } = {}): Promise<void> {
    let isOver = false;
    const end = () => (isOver = true);
    void other.then(end, end);
    while (!isOver) {
      await (isQuiet ? this.actQuietly() : this.act());
      if (compacts && this.random.chance(0.15)) await this.compact(true);
      if (isQuiet || this.random.chance(0.7)) await sleep(this.random.between(10, isQuiet ? 900 : 200));
    }
    await other;
  }

  put(key = this.key(), value = this.value(), lease?: string): Promise<number> {
    const send = async () => (await this.call(DATA_METHODS.put, { key, value, lease }).catch(unlessEnded))?.header;
    return this.recorder.write('put', async () => (await send())?.revision);
  }

  /** About 9 MB, which are cheap to store. */
  async flood(): Promise<void> {
    for (let count = 0; count < 9; count++) await this.put(Buffer.from('/flood'), Buffer.alloc(2 ** 20, count));
  }

  async compact(isAtHead: boolean): Promise<void> {
    const head = await this.recorder.catchUp();
    const revision = isAtHead ? head : Math.floor(this.random.between(this.compacted, head));
    if (revision <= this.compacted) return;
    this.compacted = revision;
    this.recorder.compactions.push((await timed(() => this.call(DATA_METHODS.compact, { revision })))[1]);
  }

  private act(): Promise<unknown> {
    const { largeValues, leases, access, compactions } = this.habits;
    return this.oneOf([
      [20, () => this.put()],
      [10, () => this.transact()],
      [4, () => this.remove({ key: this.key() })],
      [3, () => this.remove(prefixRange(Buffer.from(this.random.pick(['/a/', '/b/1', '/many/', '/']))))],
      [1, () => this.fill()],
      [2, () => Promise.all(Array.from({ length: 10 }, () => this.put()))],
      [largeValues && this.largeValuesLeft > 0 ? 1 : 0, () => this.putLarge()],
      [leases ? 3 : 0, () => this.grant()],
      [leases ? 4 : 0, async () => this.put(this.key('/leased/'), this.value(), (await this.grant()).id)],
      [leases ? 3 : 0, () => this.put(this.key(), this.value(), this.livingLease()?.id)],
      [leases ? 2 : 0, () => this.lock()],
      [leases ? 3 : 0, () => this.revoke(this.livingLease())],
      [access ? 5 : 0, () => changeAccess(this.recorder, this.random, this.passwords)],
      [compactions ? 1 : 0, () => this.compact(this.random.chance(0.5))],
    ]);
  }

  private actQuietly(): Promise<unknown> {
    const { leases, access } = this.habits;
    return this.oneOf([
      [2, () => Promise.resolve()],
      [leases ? 1 : 0, () => this.grant()],
      [access ? 1 : 0, () => changeAccess(this.recorder, this.random, this.passwords)],
    ]);
  }

  private oneOf(choices: [weight: number, act: () => Promise<unknown>][]): Promise<unknown> {
    return this.random.pick(choices.flatMap(([weight, act]) => Array<typeof act>(weight).fill(act)))();
  }

  /** Either branch writes, so the revision in the reply is its own. */
  private transact(): Promise<number> {
    const put = (prefix: string) => ({ put: { key: this.key(prefix), value: this.value() } });
    return this.commit({
      compare: [{ key: this.key(), target: 'VERSION', result: 'GREATER', version: 0 }],
      success: [put('/b/'), { remove: prefixRange(this.key('/a/')) }, put('/leased/')],
      failure: [put('/a/'), put('/b/')],
    });
  }

  private fill(): Promise<number> {
    const prefix = this.key('/many/');
    const put = (index: number) => ({ put: { key: Buffer.from(`${prefix}/${index}`), value: this.value() } });
    return this.commit({ success: Array.from({ length: 128 }, (_, index) => put(index)) });
  }

  private commit(request: TxnRequest): Promise<number> {
    return this.recorder.write('transaction', async () => (await this.call(DATA_METHODS.txn, request)).header.revision);
  }

  private putLarge(): Promise<number> {
    this.largeValuesLeft--;
    return this.put(this.key(), randomBytes(Math.floor(this.random.between(100_000, 1_500_000))));
  }

  private remove(range: { key: Buffer; rangeEnd?: Buffer }): Promise<number> {
    return this.recorder.write('delete', async () => {
      const { header, deleted } = await this.call(CALLS.remove, range);
      return deleted === '0' ? undefined : header.revision;
    });
  }

  private async grant(): Promise<Lease> {
    const { random, recorder } = this;
    const digits = BigInt(random.pick(LEASE_ID_DIGITS));
    // The time makes it one that no generation has had.
    const id = String(10n ** digits + BigInt(recorder.fromMs % 1e6) * 1000n + BigInt(recorder.leases.length));
    const seconds = random.chance(0.6) ? random.pick([2, 3, 5]) : Math.floor(random.between(100, 4000));
    const [, granted] = await timed(() => this.call(DATA_METHODS.grant, { id, ttl: seconds }));
    const lease = { id, seconds, granted };
    recorder.leases.push(lease);
    return lease;
  }

  private async lock(): Promise<void> {
    const lease = await this.grant();
    await this.put(Buffer.from(`/locks/${lease.id}`), Buffer.alloc(0), lease.id);
    await this.revoke(lease);
  }

  private async revoke(lease?: Lease): Promise<void> {
    if (!lease) return;
    const [reply, span] = await timed(() => this.call(DATA_METHODS.revoke, { id: lease.id }).catch(unlessEnded));
    if (reply) lease.ended = span;
  }

  private livingLease(): Lease | undefined {
    const living = this.recorder.leases.filter(({ ended }) => !ended);
    return living[Math.floor(this.random.next() * living.length)];
  }

  private key(prefix = this.random.pick(['/a/', '/b/', '/leased/', '\0\xff'])): Buffer {
    return Buffer.from(prefix + Math.floor(this.random.between(0, 20)), 'latin1');
  }

  private value(): Buffer {
    return randomBytes(this.random.pick([0, 8, 8, 200]));
  }
}

function unlessEnded(error: unknown): undefined {
  if (!isRefusal(error, /lease not found/)) throw error;
}
