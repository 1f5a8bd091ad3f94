// etcd keeps each put and each deletion as one entry, under its revision and its place in that.
import { parse } from 'protobufjs';
import { KEY_VALUE, type KeyValue, type WatchEvent } from '../grpc/data-protocol';
import type { Entry } from './bolt-layout';
import { DamagedDatabaseError, entriesOf, type BoltFile } from './bolt-reader';

export const KEY_BUCKET = 'key';
/** Eight bytes of revision, `_`, and eight of place. A deletion has a `t` after them. */
const NAME = { separator: 8, place: 9, bytes: 17 } as const;
const [SEPARATOR, DELETION] = [0x5f, 0x74];

const STORED = parse(`syntax = "proto3"; ${KEY_VALUE}`).root.lookupType('KeyValue');

export interface StoredChange extends WatchEvent {
  readonly revision: number;
  /** Where in the file `kv` is. */
  readonly at: number;
  readonly bytes: number;
}

export function encodeKeyValue(kv: Partial<KeyValue>): Buffer {
  return STORED.encode(STORED.fromObject(kv)).finish() as Buffer;
}

export function decodeKeyValue(bytes: Buffer): KeyValue {
  try {
    return STORED.toObject(STORED.decode(bytes), { longs: String, defaults: true }) as KeyValue;
  } catch {
    throw new DamagedDatabaseError('a key and its value cannot be read');
  }
}

export function revisionOf(name: Buffer): number {
  const isName =
    name[NAME.separator] === SEPARATOR &&
    (name.length === NAME.bytes || (name.length === NAME.bytes + 1 && name[NAME.bytes] === DELETION));
  if (!isName) throw new DamagedDatabaseError('a revision cannot be read');
  return Number(name.readBigInt64BE());
}

/** No earlier revision can be read. A compaction counts from when it begins. */
export function compactedIn(file: BoltFile): number {
  const marks = ['scheduledCompactRev', 'finishedCompactRev'].map((name) => file.get('meta', name));
  return Math.max(0, ...marks.flatMap((mark) => (mark ? revisionOf(mark) : [])));
}

/** A compaction can take away the last revision's key, if that was a deletion. */
export function revisionIn(file: BoltFile): number {
  const last = file.lastKey(KEY_BUCKET);
  return Math.max(1, last ? revisionOf(last) : 0, compactedIn(file));
}

/**
 * All that the file holds, in order. Since the last compaction etcd leaves nothing out, so a lost page or entry shows.
 * A change's key and value last only until the next is asked for.
 */
export function* changesIn(file: BoltFile): Generator<StoredChange> {
  if (!file.has(KEY_BUCKET) || !file.has('meta')) throw new DamagedDatabaseError("it lacks etcd's buckets");
  const compacted = compactedIn(file);
  let last = { revision: 0, place: 0 };
  const isEmpty = file.lastKey(KEY_BUCKET) === undefined;
  for (const leaf of file.fleetingLeaves(KEY_BUCKET)) {
    const entries = entriesOf(leaf);
    // bbolt keeps no empty page, and the end of a revision could be lost with one unseen.
    if ((entries.length === 0) !== isEmpty) throw new DamagedDatabaseError('a page of keys is empty');
    for (const { key: name, value, valueAt } of entries) {
      const [revision, place] = [revisionOf(name), Number(name.readBigInt64BE(NAME.place))];
      const isLater = revision === last.revision ? place > last.place : revision > last.revision;
      const isNext =
        revision === last.revision
          ? place === last.place + 1
          : place === 0 && revision === Math.max(1, compacted, last.revision) + 1;
      if (!isLater || (revision > compacted && !isNext))
        throw new DamagedDatabaseError(`revision ${revision} does not follow on from ${last.revision}`);
      last = { revision, place };
      // What a restore leaves to mark the revision that it has raised the data to.
      if (value.length === 0 && revision <= compacted) continue;
      const [kv, isDelete] = [decodeKeyValue(value), name.length > NAME.bytes];
      if (kv.key.length === 0 || (!isDelete && Number(kv.modRevision) !== revision))
        throw new DamagedDatabaseError(`revision ${revision} holds something else`);
      yield { revision, isDelete, kv, at: valueAt, bytes: value.length };
    }
  }
}

/** For the changes of whole revisions, in order. */
export function entriesFor(changes: readonly WatchEvent[]): Entry[] {
  let place = 0;
  return changes.map(({ isDelete, kv }, index) => {
    place = kv.modRevision === changes[index - 1]?.kv.modRevision ? place + 1 : 0;
    const name = Buffer.alloc(NAME.bytes + Number(isDelete), DELETION);
    name.writeBigInt64BE(BigInt(kv.modRevision));
    name[NAME.separator] = SEPARATOR;
    name.writeBigInt64BE(BigInt(place), NAME.place);
    return { key: name, value: encodeKeyValue(isDelete ? { key: kv.key } : kv) };
  });
}
