import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { CompactedError, read } from '../../etcd/kv';
import { PermanentError } from '../../model/errors';
import { showKey } from '../../model/replication/key-range';
import { NO_LEASE, type Witness } from '../../model/replication/migration';
import { BatchWriter, type WriterParts } from './batch-writer';
import { judgeKeys, openSides, type Judged } from './comparison';
import { ConflictError, CONFLICTS_NAMED, DisturbedError, RefusalError, withRemedy } from './errors';
import { follow, keepRenewing } from './follower';
import { LeaseCopier } from './lease-copier';
import { findLimits } from './limits';
import { refuseSameCluster } from './same-cluster';
import type { Source, SourceEntry } from './source';
import { checkedView, markOf, witnessOf, type CheckedView } from './source-mark';

/** In a row, without a verified copy between them. Each starts from what the last one wrote. */
const MOST_TRIES = 3;

export interface MigrationProgress {
  /** `check` compares before writing. In `follow`, `done` is the source's revision and there is no total. */
  readonly phase: 'check' | 'copy' | 'verify' | 'follow';
  readonly done: number;
  readonly total?: number;
}

export interface MigrationOptions {
  readonly overwrite: boolean;
  readonly deleteOthers: boolean;
  /** Where on the target the ledger is kept. */
  readonly statePrefix: string;
  /** If given, changes are followed after the copy, until this fires. */
  readonly followUntil?: AbortSignal;
  readonly onProgress: (progress: MigrationProgress) => void;
}

export interface MigrationResult {
  /** The source's revision that the target was verified against. */
  readonly revision: number;
  /** The source's keys that are on the target. */
  readonly keys: number;
  /** The source's keys whose lease has ended since that revision. */
  readonly expired: number;
  /** Keys in the range that only the target has. They were left alone. */
  readonly others: number;
  readonly written: number;
  readonly deleted: number;
  readonly bytes: number;
  readonly leases: number;
  readonly resumed: boolean;
  readonly notes: readonly string[];
}

interface Survey {
  keys: number;
  expired: number;
  others: number;
  conflicts: number;
  readonly conflicting: Buffer[];
  firstDifference?: Buffer;
  newest?: SourceEntry;
}

/** Makes the target hold the source's keys, and verifies that it does. It only reads the source. */
export async function migrate(
  source: Source,
  target: ClusterConnection,
  options: MigrationOptions,
): Promise<MigrationResult> {
  const leases = new LeaseCopier(source, target, options.followUntil !== undefined);
  try {
    await refuseSameCluster(source, target, { mayWrite: true });
    const { ledger } = await openSides(source, target, options.statePrefix);
    const limits = await findLimits(target, ledger.holderKey);
    return await new Migration(source, { target, limits, ledger, leases, overwrite: options.overwrite }, options).run();
  } catch (error) {
    throw withRemedy(error, target, options.statePrefix);
  }
}

class Migration {
  private readonly writer: BatchWriter;
  private resumed?: boolean;
  private tries = 0;
  private hasSeenSource = false;
  /** The first key may outlast a compaction. The newest tells a source from a copy of its past. */
  private witnesses: { first?: Witness; newest?: Witness } = {};

  constructor(
    private readonly source: Source,
    private readonly parts: WriterParts,
    private readonly options: MigrationOptions,
  ) {
    this.writer = new BatchWriter(parts);
  }

  async run(): Promise<MigrationResult> {
    const { ledger, leases } = this.parts;
    // A run from the wrong source must not stop one from the right source.
    await ledger.read();
    if (ledger.mark) await checkedView(this.source, ledger);
    for (;;) {
      await ledger.take();
      this.resumed ??= !ledger.isEmpty;
      try {
        const result = await this.copyAndFollow();
        await ledger.remove();
        return result;
      } catch (error) {
        await this.writer.abandon();
        const canMend = error instanceof CompactedError || error instanceof DisturbedError;
        if (canMend && ++this.tries < MOST_TRIES) {
          leases.reset();
          continue;
        }
        if (error instanceof RefusalError && ledger.isEmpty) await ledger.remove();
        if (!(error instanceof CompactedError)) throw error;
        throw new PermanentError(
          `The source compacts too fast: ${MOST_TRIES} times in a row, it dropped the revision that was being read. ` +
            'Have it keep more history, and run this again to resume.',
        );
      }
    }
  }

  private async copyAndFollow(): Promise<MigrationResult> {
    const { followUntil, onProgress } = this.options;
    if (!followUntil) return this.synchronise();

    const stop = new AbortController();
    const renewing = keepRenewing(this.parts, stop.signal).finally(() => stop.abort());
    // Its failure is met below, once the step under way has ended.
    renewing.catch(() => undefined);
    try {
      let result = await this.synchronise();
      if (!followUntil.aborted) {
        this.tries = 0;
        const onApplied = (done: number): void => onProgress({ phase: 'follow', done });
        const signal = AbortSignal.any([followUntil, stop.signal]);
        await follow(this.source, this.writer, this.parts, {
          after: result.revision,
          witnesses: this.witnesses,
          signal,
          onApplied,
        });
      }
      // What was written before the order to stop may not have come through the watch yet.
      if (!stop.signal.aborted) result = await this.synchronise();
      stop.abort();
      await renewing;
      return result;
    } finally {
      stop.abort();
    }
  }

  /** Brings the target to the source's present revision. Conflicts are found before anything is written. */
  private async synchronise(): Promise<MigrationResult> {
    const { target, leases, ledger } = this.parts;
    const view = await checkedView(this.source, ledger);
    const { kvs, more } = await read(target, { ...this.source.range, limit: 1, keysOnly: true });
    const isBlank = !more && kvs.every(({ key }) => ledger.isBookkeeping(key));
    let survey = isBlank ? undefined : await this.survey(view, 'check');
    if (survey?.conflicts) throw new ConflictError(survey.conflicting, survey.conflicts);
    this.hasSeenSource = true;

    const first = witnessOf(view.first, view.revision);
    if (!survey || survey.firstDifference) {
      await ledger.setMark(markOf(this.source, view.revision, [first, witnessOf(survey?.newest, view.revision)]));
      await this.copy(view);
      survey = await this.survey(view, 'verify');
      if (survey.firstDifference) {
        throw new DisturbedError(`After the copy, ${showKey(survey.firstDifference)} differs on the target.`);
      }
    }
    const { keys, expired, others, newest } = survey;
    this.witnesses = { first, newest: witnessOf(newest, view.revision) };
    const [{ revision, notes }, resumed] = [view, this.resumed ?? false];
    return { revision, keys, expired, others, ...this.writer.totals, leases: leases.count, resumed, notes };
  }

  private async copy(view: CheckedView): Promise<void> {
    for await (const page of this.judge(view, 'copy')) {
      if (page.some(({ verdict }) => verdict === 'conflict')) {
        throw new DisturbedError('Something else keeps changing the same keys on the target.');
      }
      await this.writer.add(page.filter(({ verdict }) => verdict === 'put' || verdict === 'delete'));
    }
    await this.writer.drain();
  }

  /** Reads both sides in full, and compares every key's value and lease. */
  private async survey(view: CheckedView, phase: 'check' | 'verify'): Promise<Survey> {
    const { leases } = this.parts;
    const survey: Survey = { keys: 0, expired: 0, others: 0, conflicts: 0, conflicting: [] };
    for await (const page of this.judge(view, phase)) {
      const inUse: string[] = [];
      for (const { key, entry, seenAt, verdict } of page) {
        const lease = entry?.lease ?? NO_LEASE;
        if (entry && Number(entry.modRevision) > Number(survey.newest?.modRevision ?? 0)) survey.newest = entry;
        if (verdict === 'leave') survey.others++;
        else if (verdict === 'same') {
          survey.keys++;
          if (lease !== NO_LEASE) inUse.push(lease);
        } else if (verdict === 'conflict') {
          survey.firstDifference ??= key;
          if (survey.conflicts++ < CONFLICTS_NAMED) survey.conflicting.push(key);
        } else if (survey.firstDifference) continue;
        else if (seenAt === 0 && lease !== NO_LEASE && (await leases.hasEnded(lease))) survey.expired++;
        else survey.firstDifference = key;
      }
      // The leases of keys that an earlier run wrote need renewing too.
      if (this.options.followUntil) await leases.copy(inUse);
    }
    return survey;
  }

  private judge(view: CheckedView, phase: MigrationProgress['phase']): AsyncGenerator<Judged[]> {
    const { overwrite, deleteOthers, followUntil, onProgress } = this.options;
    const policy = { overwrite, deleteOthers, adopt: followUntil !== undefined, hasSeenSource: this.hasSeenSource };
    return judgeKeys({ ...this.parts, source: this.source }, view, policy, (done) =>
      onProgress({ phase, done, total: view.count }),
    );
  }
}
