import { setTimeout as sleep } from 'node:timers/promises';
import { DATA_METHODS } from '../../etcd/grpc/data-protocol';
import type { Witness } from '../../model/replication/migration';
import { changeStream, type Change, type Revision } from '../change-stream';
import type { BatchWriter, Write, WriterParts } from './batch-writer';
import { ConflictError } from './errors';
import type { Source } from './source';
import { markOf, witnessOf } from './source-mark';

const RENEW_EVERY_MS = 500;

interface Following {
  readonly after: number;
  /** Of the copy that it continues. Each later write takes the place of the newest. */
  readonly witnesses: { readonly first?: Witness; readonly newest?: Witness };
  readonly signal: AbortSignal;
  readonly onApplied: (revision: number) => void;
}

/** Writes the source's changes to the target in order. A revision that fits in one transaction arrives in one. */
export async function follow(
  source: Source,
  writer: BatchWriter,
  parts: WriterParts,
  { after, witnesses, signal, onApplied }: Following,
): Promise<void> {
  let { newest } = witnesses;
  const mark = (revision: number): Promise<void> =>
    parts.ledger.setMark(markOf(source, revision, [witnesses.first, newest]));
  await mark(after);
  onApplied(after);
  for await (const revisions of changeStream(source.cluster, { after, range: source.range, signal })) {
    const put = revisions.flatMap(({ changes }) => changes).findLast(({ isDelete }) => !isDelete)?.kv;
    newest = witnessOf(put, Number(put?.modRevision)) ?? newest;
    await mark((revisions.at(-1) as Revision).revision);
    for (const group of packed(revisions, writer.room)) {
      const changes = group.changes.filter(({ kv }) => !parts.ledger.isBookkeeping(kv.key));
      for (let from = 0; from < changes.length; from += writer.room) {
        await writer.add(await writesFor(changes.slice(from, from + writer.room), parts));
      }
      await writer.drain();
      onApplied(group.revision);
    }
  }
}

/** Renews leases until `signal`. It rejects if one was lost. */
export async function keepRenewing({ leases }: WriterParts, signal: AbortSignal): Promise<void> {
  while (await sleep(RENEW_EVERY_MS, true, { signal }).catch(() => false)) await leases.renew();
}

/** Joins neighbouring revisions while they fit in a transaction. Of a key's changes, only the last is kept. */
function* packed(revisions: readonly Revision[], room: number): Generator<{ revision: number; changes: Change[] }> {
  const latest = new Map<string, Change>();
  for (const [index, { revision, changes }] of revisions.entries()) {
    for (const change of changes) latest.set(change.kv.key.toString('latin1'), change);
    const next = revisions[index + 1];
    if (next && latest.size + next.changes.length <= room) continue;
    yield { revision, changes: [...latest.values()] };
    latest.clear();
  }
}

async function writesFor(changes: readonly Change[], { target, ledger, overwrite }: WriterParts): Promise<Write[]> {
  const success = changes.map(({ kv }) => ({ range: { key: kv.key, keysOnly: true } }));
  const { responses } = await target.call(DATA_METHODS.txn, { success });
  const writes = changes.map(({ isDelete, kv }, index) => {
    const seenAt = Number(responses[index]?.range?.kvs[0]?.modRevision ?? 0);
    return { key: kv.key, entry: isDelete ? undefined : kv, seenAt };
  });
  const foreign = overwrite ? [] : writes.filter(({ seenAt }) => seenAt > 0 && !ledger.owns(seenAt));
  if (foreign.length > 0) throw new ConflictError(foreign.map(({ key }) => key));
  return writes;
}
