import { createHash, randomBytes } from 'node:crypto';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { DATA_METHODS, type Comparison, type Operation } from '../../etcd/grpc/data-protocol';
import { read, scan } from '../../etcd/kv';
import { PermanentError } from '../../model/errors';
import { hasPrefix, prefixRange } from '../../model/replication/key-range';
import {
  isInRuns,
  LEDGER_FORMAT,
  LedgerPage,
  mergeRuns,
  type Run,
  type SourceMark,
} from '../../model/replication/migration';

const FOLD_AFTER_RECEIPTS = 1000;
const ROOT = 'cdk-etcd-migrate/';

/** Whether a key looks like part of a ledger, under whichever state prefix. */
export function isOfAnyLedger(key: Buffer): boolean {
  return key.includes(ROOT);
}

/**
 * Which of the target's revisions a migration made, kept on the target so that any machine can resume it. Each
 * transaction also writes an empty key, its receipt, whose own revision is the record. Pages sum up many receipts.
 */
export class Ledger {
  /** Written by each run as it starts, which stops any earlier one. */
  readonly holderKey: Buffer;
  readonly folder: string;
  private readonly root: Buffer;
  private readonly run = randomBytes(4).toString('hex');
  private serial = 0;
  private heldSince = 0;
  private runs: Run[] = [];
  private unfolded: Run[] = [];
  private lastMark?: SourceMark;

  /** `identity` tells this migration from others into the same target. */
  constructor(
    private readonly target: ClusterConnection,
    statePrefix: string,
    identity: string,
  ) {
    const root = statePrefix + ROOT;
    this.root = Buffer.from(root);
    this.folder = `${root}${createHash('sha256').update(identity).digest('hex').slice(0, 16)}/`;
    this.holderKey = Buffer.from(`${this.folder}holder`);
  }

  /** Whether a key belongs to this or another migration's ledger, and so is not data. */
  isBookkeeping(key: Buffer): boolean {
    return hasPrefix(key, this.root);
  }

  get isEmpty(): boolean {
    return this.runs.length === 0;
  }

  /** Where the keys that it owns came from. The first release wrote no mark. */
  get mark(): SourceMark | undefined {
    return this.isEmpty ? undefined : this.lastMark;
  }

  owns(revision: number): boolean {
    return isInRuns(this.runs, revision);
  }

  /** Holds while no later run has taken the ledger. */
  get guard(): Comparison {
    return { key: this.holderKey, target: 'MOD', modRevision: this.heldSince };
  }

  /** Shuts out writes that are still on their way from earlier, then reads what was written. */
  async take(): Promise<void> {
    if (this.heldSince > 0) await this.checkHeld();
    const { header } = await this.target.call(DATA_METHODS.put, { key: this.holderKey });
    this.heldSince = Number(header.revision);
    await this.read();
  }

  /** Learns what was written, and disturbs no run that is under way. */
  async read(): Promise<void> {
    const runs: Run[] = [];
    let mark: SourceMark | undefined;
    for await (const page of scan(this.target, prefixRange(Buffer.from(this.folder)))) {
      for (const { key, value, modRevision } of page) {
        if (value.length > 0) {
          const stored = LedgerPage.parse(JSON.parse(value.toString()));
          for (const run of stored.runs) runs.push(run);
          mark ??= stored.source;
        } else if (!key.equals(this.holderKey)) runs.push([Number(modRevision), Number(modRevision)]);
      }
    }
    [this.runs, this.lastMark] = [mergeRuns(runs), mark];
  }

  /** Must precede the writes that it speaks for. It is stored as a page with no runs, which any release can read. */
  async setMark(source: SourceMark): Promise<void> {
    const value = Buffer.from(JSON.stringify({ format: LEDGER_FORMAT, runs: [], source }));
    const success = [{ put: { key: Buffer.from(`${this.folder}source`), value } }];
    const { header, succeeded } = await this.target.call(DATA_METHODS.write, { compare: [this.guard], success });
    if (!succeeded) return this.checkHeld();
    this.lastMark = source;
    // Or each mark would split a run in two.
    if (!this.isEmpty) this.record(Number(header.revision));
  }

  async checkHeld(): Promise<void> {
    const { kvs } = await read(this.target, { key: this.holderKey });
    if (Number(kvs[0]?.modRevision) !== this.heldSince) {
      throw new PermanentError('Another run of this migration has taken over.');
    }
  }

  newReceipt(): Buffer {
    return Buffer.from(`${this.folder}${this.run}/receipt/${this.serial++}`);
  }

  /** Notes a revision whose receipt is on the target. */
  record(revision: number): void {
    const last = this.runs.at(-1);
    if (last?.[1] === revision - 1) last[1] = revision;
    else if (!last || last[1] < revision) this.runs.push([revision, revision]);
    else this.runs = mergeRuns([...this.runs, [revision, revision]]);
    this.unfolded.push([revision, revision]);
  }

  /** Notes a revision that had no room for a receipt. */
  async recordApart(revision: number): Promise<void> {
    this.record(revision);
    await this.target.call(DATA_METHODS.write, { compare: [this.guard], success: [this.page([[revision, revision]])] });
  }

  /** Keeps the ledger small. No write may be under way. */
  async fold(): Promise<void> {
    if (this.unfolded.length < FOLD_AFTER_RECEIPTS) return;
    const runs = mergeRuns(this.unfolded.splice(0));
    for (let from = 0; from < runs.length; from += FOLD_AFTER_RECEIPTS) {
      const success = [this.page(runs.slice(from, from + FOLD_AFTER_RECEIPTS))];
      await this.target.call(DATA_METHODS.write, { compare: [this.guard], success });
    }
    await this.removeUnder(`${this.folder}${this.run}/receipt/`);
  }

  remove(): Promise<void> {
    return this.removeUnder(this.folder);
  }

  private page(runs: Run[]): Operation {
    const key = Buffer.from(`${this.folder}${this.run}/page/${this.serial++}`);
    return { put: { key, value: Buffer.from(JSON.stringify({ format: LEDGER_FORMAT, runs })) } };
  }

  private async removeUnder(prefix: string): Promise<void> {
    const success = [{ remove: prefixRange(Buffer.from(prefix)) }];
    await this.target.call(DATA_METHODS.write, { compare: [this.guard], success });
  }
}
