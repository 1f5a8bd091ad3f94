import { setImmediate as nextTurn } from 'node:timers/promises';
import { isRefusal, type ClusterConnection } from '../etcd/cluster-connection';
import { DATA_METHODS, type Comparison, type Operation } from '../etcd/data-protocol';
import { currentRevision, read } from '../etcd/kv';
import { PermanentError } from '../model/errors';
import { NO_LEASE } from '../model/migration';
import type { Change, Revision } from './change-stream';
import { LeaseKeeper } from './lease-keeper';
import { TOO_LARGE, TOO_MANY } from './migrate/limits';

const WINDOW = { most: 32, bytes: 4 * 2 ** 20 } as const;

/** The copy has a history of its own now. Only a new restore mends that. */
export class DivergedError extends PermanentError {}

/**
 * Applies a cluster's revisions to a restored copy of it, so that each gets the same number there. Nothing else may
 * write to the copy.
 *
 * Waiting for each transaction would cost a disk flush a revision, but etcd does not keep the order of calls that are
 * under way together. So each carries a comparison that holds only once the one before it is applied. One that overtakes
 * then does nothing, and is sent again.
 */
export class Replayer {
  private window = 4;

  /** Starts keeping the copy's leases alive, until `close`. */
  static async start(copy: ClusterConnection): Promise<Replayer> {
    const leases = new LeaseKeeper(copy);
    await leases.start();
    try {
      return new Replayer(copy, leases, await currentRevision(copy));
    } catch (error) {
      await leases.stop();
      throw error;
    }
  }

  private constructor(
    private readonly copy: ClusterConnection,
    private readonly leases: LeaseKeeper,
    private applied: number,
  ) {}

  /** The copy's revision: the change stream goes on after it. */
  get revision(): number {
    return this.applied;
  }

  /** Revisions that the copy has already are passed over. One call at a time. */
  async apply(revisions: readonly Revision[]): Promise<void> {
    const fresh = revisions.filter(({ revision }) => revision > this.applied);
    const base = this.applied;
    const gap = fresh.findIndex(({ revision }, index) => revision !== base + index + 1);
    if (gap >= 0) throw new PermanentError(`The changes to replay lack revision ${base + gap + 1}.`);
    await this.leases.ensure([
      ...revisions.flatMap(({ leases }) => leases),
      ...fresh.flatMap(({ changes }) =>
        changes.filter(({ kv }) => kv.lease !== NO_LEASE).map(({ kv }) => ({ id: kv.lease })),
      ),
    ]);
    while (this.applied < base + fresh.length) {
      await this.send(orderable(fresh.slice(this.applied - base, this.applied - base + this.window)));
    }
  }

  /** For when the source is quiet and all of it is applied: makes the copy's leases the source's. */
  async reconcileLeases(source: ClusterConnection): Promise<void> {
    await this.leases.reconcile(source);
    await this.checkUntouched();
  }

  /** Throws `DivergedError` if the copy has moved by itself. `apply` notices that too, but only at its next revision. */
  async checkUntouched(): Promise<void> {
    const actual = await currentRevision(this.copy);
    if (actual !== this.applied) throw this.diverged(`it is at revision ${actual} rather than ${this.applied}`);
  }

  /** From here on the copy's leases run out. */
  close(): Promise<void> {
    return this.leases.stop();
  }

  private async send(revisions: readonly Revision[]): Promise<void> {
    const sent: Promise<boolean | Error>[] = [];
    let isBroken = false;
    for (const [index, revision] of revisions.entries()) {
      // Calls that leave in one packet are the likeliest to change places.
      if (index > 0) await nextTurn();
      if (isBroken) break;
      const outcome = this.transact(revision, revisions[index - 1]).catch((error: unknown) => error as Error);
      void outcome.then((result) => (isBroken ||= result !== true));
      sent.push(outcome);
    }
    const outcomes = await Promise.all(sent);
    const failure = outcomes.find((outcome) => typeof outcome !== 'boolean');
    if (failure) throw failure;
    const inOrder = outcomes.includes(false) ? outcomes.indexOf(false) : outcomes.length;
    this.window = Math.min(WINDOW.most, inOrder === revisions.length ? this.window + 1 : Math.ceil(this.window / 2));
    this.applied += inOrder;
    const [first] = revisions;
    if (inOrder > 0 || !first) return;

    // The first has nothing to wait for. So an earlier try, whose answer was lost, applied it, or the copy differs.
    if (!(await this.holds(first))) throw this.diverged(`revision ${first.revision} does not fit its keys`);
    this.applied++;
  }

  private async transact({ revision, changes }: Revision, previous?: Revision): Promise<boolean> {
    const compare = [
      ...changes.slice(0, 1).flatMap(notYet),
      ...(previous ? [witness(previous)].flatMap((each) => each ?? []) : []),
    ];
    const success = changes.map(({ isDelete, kv: { key, value, lease } }): Operation => {
      return isDelete ? { remove: { key } } : { put: { key, value, lease } };
    });
    const { header, succeeded } = await this.copy
      .call(DATA_METHODS.write, { compare, success })
      .catch((cause: unknown) => {
        const flag = isRefusal(cause, TOO_MANY)
          ? '--max-txn-ops'
          : isRefusal(cause, TOO_LARGE) && '--max-request-bytes';
        if (!flag) throw cause;
        throw new PermanentError(
          `Revision ${revision}, of ${changes.length} keys, needs a higher ${flag} on ${this.copy.name}`,
          { cause },
        );
      });
    if (succeeded && Number(header.revision) !== revision) {
      throw this.diverged(`revision ${revision} became ${header.revision}`);
    }
    return succeeded;
  }

  /** Whether the copy has this revision, with the very changes. */
  private async holds({ revision, changes }: Revision): Promise<boolean> {
    if ((await currentRevision(this.copy)) < revision) return false;
    for (const { isDelete, kv } of changes) {
      const [found] = (await read(this.copy, { key: kv.key, revision })).kvs;
      if (isDelete ? found : found?.modRevision !== kv.modRevision || !found.value.equals(kv.value)) return false;
    }
    return true;
  }

  private diverged(how: string): DivergedError {
    return new DivergedError(`Something else wrote to ${this.copy.name}, or a lease ended there: ${how}.`);
  }
}

/** Holds just before a change and not after it, which makes its transaction safe to repeat. */
function notYet({ isDelete, kv: { key, version, modRevision } }: Change): Comparison[] {
  const isOlder = { key, target: 'MOD', result: 'LESS', modRevision: Number(modRevision) } as const;
  if (isDelete) return [isOlder, { key, target: 'VERSION', result: 'GREATER', version: 0 }];
  return [isOlder, { key, target: 'VERSION', version: Number(version) - 1 }];
}

/** Holds only once a revision is applied. For one of deletions alone, that is so only if its first key was there all along. */
function witness({ revision, changes }: Revision): Comparison | undefined {
  const put = changes.find(({ isDelete }) => !isDelete);
  if (put) return { key: put.kv.key, target: 'MOD', modRevision: revision };
  return changes[0] && { key: changes[0].kv.key, target: 'VERSION', version: 0 };
}

/** The leading revisions that can be under way together. */
function orderable(revisions: readonly Revision[]): Revision[] {
  const created = new Set<string>();
  let bytes = 0;
  for (const [index, { changes }] of revisions.entries()) {
    for (const { isDelete, kv } of changes) {
      bytes += kv.key.length + kv.value.length;
      if (!isDelete && kv.version === '1') created.add(kv.key.toString('latin1'));
    }
    // A key that is created and deleted among them is absent both before and after, so its absence proves nothing.
    const undoesCreation = changes.some(({ isDelete, kv }) => isDelete && created.has(kv.key.toString('latin1')));
    if (undoesCreation) return revisions.slice(0, Math.max(1, index));
    if (bytes > WINDOW.bytes) return revisions.slice(0, index + 1);
  }
  return [...revisions];
}
