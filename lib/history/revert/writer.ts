import { isRefusal, type ClusterConnection } from '../../etcd/grpc/cluster-connection';
import {
  DATA_METHODS,
  type Comparison,
  type KeyValue,
  type Operation,
  type TxnRequest,
} from '../../etcd/grpc/data-protocol';
import { currentRevision, read } from '../../etcd/kv';
import { LEASE_NOT_FOUND } from '../../etcd/leases';
import { keyOf, type KeyName } from '../../model/history/selection';
import { objectIn } from '../../model/kubernetes/object';
import { NO_LEASE } from '../../model/replication/migration';
import { digestOf } from '../../model/revert/keys';
import type { Guard, Skipped, Write, Written } from '../../model/revert/messages';
import { TOO_LARGE, TOO_MANY } from '../../replication/migrate/limits';
import { isAlive } from './survey';

/** Within etcd's default limits. A batch that a cluster refuses is halved. */
const BATCH = { writes: 120, bytes: 2 ** 20 } as const;
/** For Kubernetes's controllers to hear of one wave before the next. */
const PAUSE_MS = 2_000;

export interface WriterTools {
  readonly sleep: (ms: number) => Promise<void>;
  /** It may throw, to stop the writing. */
  readonly onProgress: (done: number) => void;
}

/** Makes a revert's writes, each only if its key is as the plan saw it. Making them again changes nothing. */
export class RevertWriter {
  private readonly skipped = new Map<KeyName, Skipped['reason']>();
  /** Those of the skipped keys that hold the very object, with other fields. */
  private readonly standing = new Set<KeyName>();
  private wasBegunEarlier = false;
  private done = 0;

  constructor(
    private readonly cluster: ClusterConnection,
    private readonly tools: WriterTools,
  ) {}

  async run(writes: AsyncIterable<Write> | Iterable<Write>): Promise<{ header: Written; lines: Skipped[] }> {
    const before = await currentRevision(this.cluster);
    let batch: Write[] = [];
    let bytes = 0;
    for await (const write of writes) {
      const isNewWave = write.wave !== (batch[0] ?? write).wave;
      const writeBytes = 2 * write.name.length + (write.value?.length ?? 0);
      if (isNewWave || batch.length === BATCH.writes || bytes + writeBytes > BATCH.bytes) {
        await this.flush(batch);
        [batch, bytes] = [[], 0];
      }
      if (isNewWave) await this.tools.sleep(PAUSE_MS);
      batch.push(write);
      bytes += writeBytes;
    }
    await this.flush(batch);
    return {
      header: { before: this.wasBegunEarlier ? undefined : before, revision: await currentRevision(this.cluster) },
      lines: [...this.skipped].map(([name, reason]) => ({ name, reason })),
    };
  }

  private async flush(batch: readonly Write[]): Promise<void> {
    this.tools.onProgress(this.done);
    await this.apply(batch);
    this.done += batch.length;
  }

  private async apply(batch: readonly Write[]): Promise<void> {
    const writes = batch.filter((write) => !this.hasLostItsOwners(write));
    const [first] = writes;
    if (!first) return;
    try {
      if ((await this.cluster.call(DATA_METHODS.write, transactionOf(writes))).succeeded) return;
    } catch (error) {
      if (isRefusal(error, TOO_LARGE) || (isRefusal(error, TOO_MANY) && writes.length > 1)) {
        if (writes.length === 1) return void this.skipped.set(first.name, 'large');
        await this.apply(writes.slice(0, writes.length >> 1));
        return this.apply(writes.slice(writes.length >> 1));
      }
      if (!isRefusal(error, LEASE_NOT_FOUND)) throw error;
    }
    const isDue = await Promise.all(writes.map((write) => this.isStillDue(write)));
    this.tools.onProgress(this.done);
    return this.apply(writes.filter((_, index) => isDue[index]));
  }

  private hasLostItsOwners({ name, owners }: Write): boolean {
    const hasLost = owners.length > 0 && owners.every((owner) => this.skipped.has(owner) && !this.standing.has(owner));
    if (hasLost) this.skipped.set(name, 'owner');
    return hasLost;
  }

  /** If not, it notes why. A transaction whose reply was lost is sent again, and then finds its own writes. */
  private async isStillDue({ name, modRevision, value, lease = NO_LEASE, namespace }: Write): Promise<boolean> {
    const now = await this.read(name);
    const skip = (reason: Skipped['reason']): false => (this.skipped.set(name, reason), false);
    if (Number(now?.modRevision ?? 0) !== modRevision) {
      const wanted = value === undefined ? undefined : { value: Buffer.from(value, 'base64'), lease };
      const uid = now && objectIn(now.value)?.uid;
      if (uid && wanted && uid === objectIn(wanted.value)?.uid) this.standing.add(name);
      // Only a revert can have created an object with its old UID, and a controller has then updated it.
      const isOurs =
        (now && digestOf(now)) === (wanted && digestOf(wanted)) || (modRevision === 0 && this.standing.has(name));
      if (!isOurs) return skip('raced');
      this.wasBegunEarlier = true;
      return false;
    }
    if (namespace && Number((await this.read(namespace.name))?.modRevision ?? 0) !== namespace.modRevision)
      return skip('namespace');
    return lease === NO_LEASE || (await isAlive(this.cluster, lease)) || skip('lease');
  }

  private async read(name: KeyName): Promise<KeyValue | undefined> {
    return (await read(this.cluster, { key: keyOf(name) })).kvs[0];
  }
}

function transactionOf(writes: readonly Write[]): TxnRequest {
  const namespaces = new Map(
    writes.flatMap(({ namespace }) => (namespace ? [[namespace.name, namespace] as const] : [])),
  );
  const comparisonOf = ({ name, modRevision }: Guard): Comparison => ({
    key: keyOf(name),
    target: 'MOD',
    result: 'EQUAL',
    modRevision,
  });
  const operationOf = ({ name, value, lease }: Write): Operation =>
    value === undefined
      ? { remove: { key: keyOf(name) } }
      : { put: { key: keyOf(name), value: Buffer.from(value, 'base64'), lease } };
  return { compare: [...writes, ...namespaces.values()].map(comparisonOf), success: writes.map(operationOf) };
}
