import { decodeKeyValue, encodeKeyValue } from '../../etcd/database/revisions';
import type { KeyValue } from '../../etcd/grpc/data-protocol';
import { nameOf, type KeyName } from '../../model/history/selection';
import type { Spool } from '../../os/spool';
import type { Changes, KeyFilter } from '../log-file';
import type { OpenSnapshot } from './open-snapshot';

/** Where a key's record is in the spool. */
interface Place {
  readonly at: number;
  readonly bytes: number;
}

/** What leads to one revision. */
export interface Way {
  readonly snapshot: OpenSnapshot;
  readonly revision: number;
  /** They may begin before the snapshot's end. */
  readonly changes?: Changes;
}

/** Some keys as they were at one revision. Only the keys are in memory, and values are read as they are asked for. */
export class KeySpace {
  static async at({ snapshot, revision: last, changes }: Way, wanted: KeyFilter): Promise<KeySpace> {
    const places = new Map<KeyName, Place>();
    // To its end even so, since only then is it known that nothing is out of place.
    for (const { revision, isDelete, kv, at, bytes } of snapshot.changes()) {
      if (revision > last || !wanted(kv.key)) continue;
      if (isDelete) places.delete(nameOf(kv.key));
      else places.set(nameOf(kv.key), { at, bytes });
    }

    let revision = Math.min(last, snapshot.revision);
    let time = revision === snapshot.revision ? snapshot.source.manifest?.createdAt : undefined;
    for await (const batch of changes ?? []) {
      const fresh = batch.filter((each) => each.revision > revision);
      const records = fresh
        .flatMap((each) => each.changes)
        .map(({ isDelete, kv }) => ({ name: nameOf(kv.key), record: isDelete ? Buffer.of() : encodeKeyValue(kv) }));
      let at = await snapshot.spool.append(Buffer.concat(records.map(({ record }) => record)));
      for (const { name, record } of records) {
        if (record.length === 0) places.delete(name);
        else places.set(name, { at, bytes: record.length });
        at += record.length;
      }
      const reached = fresh.at(-1);
      if (reached) [revision, time] = [reached.revision, new Date(reached.atMs).toISOString()];
    }
    return new KeySpace(snapshot.spool, places, revision, time);
  }

  /** In etcd's order. */
  readonly names: readonly KeyName[];
  /** By each name's index. Two of these may be held at once, and a map takes several times the room. */
  private readonly offsets: Float64Array;
  private readonly sizes: Uint32Array;

  private constructor(
    private readonly spool: Spool,
    places: ReadonlyMap<KeyName, Place>,
    readonly revision: number,
    /** When that was written, or else when the snapshot was taken that ends with it. */
    readonly time?: string,
  ) {
    this.names = [...places.keys()].sort();
    this.offsets = Float64Array.from(this.names, (name) => (places.get(name) as Place).at);
    this.sizes = Uint32Array.from(this.names, (name) => (places.get(name) as Place).bytes);
  }

  /** Of `names[index]`. */
  read(index: number): KeyValue {
    return decodeKeyValue(this.spool.read(Number(this.offsets[index]), Number(this.sizes[index])));
  }

  *[Symbol.iterator](): Generator<KeyValue> {
    for (const index of this.names.keys()) yield this.read(index);
  }

  /** The keys that only one of the two has, or that have another value or lease, in order. */
  *differencesTo(later: KeySpace): Generator<Difference> {
    for (let [own, other] = [0, 0]; own < this.names.length || other < later.names.length;) {
      const [name, laterName] = [this.names[own], later.names[other]];
      // Most keys have the very same record in both, which need not be read.
      if (this.spool === later.spool && name === laterName && this.offsets[own] === later.offsets[other]) {
        [own, other] = [own + 1, other + 1];
        continue;
      }
      const before =
        name !== undefined && (laterName === undefined || name <= laterName) ? this.read(own++) : undefined;
      const after =
        laterName !== undefined && (name === undefined || laterName <= name) ? later.read(other++) : undefined;
      const isSame = before && after && before.value.equals(after.value) && before.lease === after.lease;
      if (!isSame) yield { key: ((before ?? after) as KeyValue).key, before, after };
    }
  }
}

export interface Difference {
  readonly key: Buffer;
  readonly before?: KeyValue;
  readonly after?: KeyValue;
}
