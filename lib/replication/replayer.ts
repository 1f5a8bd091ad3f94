import { setImmediate as nextTurn } from 'node:timers/promises';
import { isRefusal, type ClusterConnection } from '../etcd/grpc/cluster-connection';
import { DATA_METHODS, type Comparison } from '../etcd/grpc/data-protocol';
import { METHODS } from '../etcd/grpc/protocol';
import { currentRevision } from '../etcd/kv';
import { PermanentError } from '../model/errors';
import { deletionRuns } from '../model/replication/deletion-runs';
import { NO_LEASE } from '../model/replication/migration';
import type { Change, Revision, SeenLease } from './change-stream';
import { TOO_LARGE, TOO_MANY } from './migrate/limits';
import { fewestSteps, hasTaken, stepOf, type Step } from './revision-steps';

/** A run is what is sent before all of it is waited for, and a burst what is sent at once. */
const MOST = { burst: 24, run: 512, runBytes: 4 * 2 ** 20 } as const;

type Planned = Revision & { readonly steps: readonly Step[] };

/** The copy has a history of its own now. Only a new restore mends that. */
export class DivergedError extends PermanentError {}

/** etcd takes no transaction that repeats this revision. Only a snapshot from after it leads on. */
export class UnrepeatableError extends PermanentError {}

/** Gives a copy the leases that revisions need. None of them may end there while it has keys. */
interface LeaseSupply {
  /** Grants those that the copy lacks, under their own ids. An id may come many times: first with its time, if at all. */
  ensure(leases: readonly SeenLease[]): Promise<void>;
}

/**
 * Applies a cluster's revisions to a restored copy of it, so that each gets the same number there. Nothing else may
 * write to the copy.
 *
 * Waiting for each transaction would cost a disk flush a revision, but etcd does not keep the order of calls that are
 * under way together. So each carries a comparison that holds only once the one before it is applied. One that overtakes
 * then does nothing, and is sent again. That is rare if the copy runs with `REPLAY_ENVIRONMENT`.
 */
export class Replayer {
  private burst = 4;

  static async start(copy: ClusterConnection, leases: LeaseSupply): Promise<Replayer> {
    return new Replayer(copy, await currentRevision(copy), leases);
  }

  private constructor(
    private readonly copy: ClusterConnection,
    private applied: number,
    private readonly leases: LeaseSupply,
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
      await this.send(await this.plan(orderable(fresh.slice(this.applied - base, this.applied - base + MOST.run))));
    }
  }

  /** Throws `DivergedError` if the copy has moved by itself. `apply` notices that too, but only at its next revision. */
  async checkUntouched(): Promise<void> {
    const actual = await currentRevision(this.copy);
    if (actual !== this.applied) throw this.diverged(`it is at revision ${actual} rather than ${this.applied}`);
  }

  /** Ranges are proven against the revision before, which the copy has only for the first of a run. */
  private async plan(run: readonly Revision[]): Promise<Planned[]> {
    const [first, ...rest] = run;
    if (!first) return [];
    const planned = rest.map((each) => ({ ...each, steps: each.changes.map(stepOf) }));
    return [{ ...first, steps: await fewestSteps(this.copy, first) }, ...planned];
  }

  private async send(revisions: readonly Planned[]): Promise<void> {
    // Two bursts are under way, so that one is encoded while etcd works on the other.
    const bursts: Promise<(boolean | Error)[]>[] = [];
    for (let from = 0; from < revisions.length; from += this.burst) {
      if ((await bursts.at(-2))?.some((outcome) => outcome !== true)) break;
      bursts.push(this.sendBurst(revisions.slice(from, from + this.burst), revisions[from - 1]));
      await nextTurn();
    }
    const outcomes = (await Promise.all(bursts)).flat();
    const failure = outcomes.find((outcome) => typeof outcome !== 'boolean');
    if (failure) throw failure;
    const inOrder = outcomes.includes(false) ? outcomes.indexOf(false) : outcomes.length;
    // A fault costs what was sent after it, so bursts are kept short beside the runs between faults.
    const fitting = inOrder === revisions.length ? this.burst + 2 : (this.burst + inOrder / 4) / 2;
    this.burst = Math.min(MOST.burst, Math.max(1, Math.floor(fitting)));
    this.applied += inOrder;
    const [first] = revisions;
    if (inOrder > 0 || !first) return;

    // The first has nothing to wait for. So an earlier try, whose answer was lost, applied it, or the copy differs.
    if (!(await hasTaken(this.copy, first.revision, first.steps)))
      throw this.diverged(`revision ${first.revision} does not fit its keys`);
    this.applied++;
  }

  private async sendBurst(revisions: readonly Planned[], previous?: Revision): Promise<(boolean | Error)[]> {
    const sent = revisions.map((each, index) =>
      this.transact(each, revisions[index - 1] ?? previous).catch((error: unknown) => error as Error),
    );
    // Go runs the goroutine that it readied last first. This call takes that place, so that no transaction does.
    const decoy = revisions.length > 1 && this.copy.call(METHODS.status, {}).catch(() => undefined);
    return (await Promise.all([Promise.all(sent), decoy]))[0];
  }

  private async transact({ revision, changes, steps }: Planned, previous?: Revision): Promise<boolean> {
    const compare = [
      ...changes.slice(0, 1).flatMap(notYet),
      ...(previous ? [witness(previous)].flatMap((each) => each ?? []) : []),
    ];
    const { header, succeeded } = await this.copy
      .call(DATA_METHODS.write, { compare, success: steps })
      .catch((cause: unknown) => {
        const reason = whyUnrepeatable(cause, this.copy.name);
        throw reason
          ? new UnrepeatableError(`Revision ${revision}, of ${changes.length} keys, ${reason}`, { cause })
          : cause;
      });
    if (succeeded && Number(header.revision) !== revision) {
      throw this.diverged(`revision ${revision} became ${header.revision}`);
    }
    return succeeded;
  }

  private diverged(how: string): DivergedError {
    return new DivergedError(`Something else wrote to ${this.copy.name}, or a lease ended there: ${how}.`);
  }
}

function whyUnrepeatable(error: unknown, copy: string): string | undefined {
  if (isRefusal(error, TOO_MANY)) return `needs a higher --max-txn-ops on ${copy}`;
  if (isRefusal(error, TOO_LARGE)) return `needs a higher --max-request-bytes on ${copy}`;
  // etcd's check for this misses a deletion whose range has no end, and some nested transactions.
  return isRefusal(error, /duplicate key/) ? 'both deletes and writes one key' : undefined;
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
    // It starts the next run, so that its deletions can go as ranges.
    if (index > 0 && deletionRuns(changes).length > 0) return revisions.slice(0, index);
    for (const { isDelete, kv } of changes) {
      bytes += kv.key.length + kv.value.length;
      if (!isDelete && kv.version === '1') created.add(kv.key.toString('latin1'));
    }
    // A key that is created and deleted among them is absent both before and after, so its absence proves nothing.
    const undoesCreation = changes.some(({ isDelete, kv }) => isDelete && created.has(kv.key.toString('latin1')));
    if (undoesCreation) return revisions.slice(0, Math.max(1, index));
    if (bytes > MOST.runBytes) return revisions.slice(0, index + 1);
  }
  return [...revisions];
}
