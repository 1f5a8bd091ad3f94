import { setTimeout as sleep } from 'node:timers/promises';
import type { StandbyTerms, StandingBy } from '../../model/agent/jobs';
import { messageOf } from '../../model/errors';
import { lastRoster } from '../../model/history/roster-choice';
import { ofKind, type Segment } from '../../model/history/segments';
import type { Manifest } from '../../model/snapshots/manifest';
import { standsInFor, whyStalled } from '../../model/standby/base';
import { LogPosition, type Move } from '../../model/standby/log-position';
import type { Staged } from '../../model/state/record';
import { bytesOf, type Revision } from '../../replication/change-stream';
import { LeaseKeeper } from '../../replication/lease-keeper';
import { DivergedError, Replayer, UnrepeatableError } from '../../replication/replayer';
import type { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotIdentity } from '../../snapshots/format/age-header';
import { isUnreadable, SegmentReader } from '../segment-reader';
import { Compactor } from './compactor';
import { fitsLog } from './own-revisions';
import type { OwnEtcd } from './roster';
import { RosterKeeper } from './roster-keeper';

/** A shipper takes four fifths of its delay, and a listing costs as much as a segment. */
const LOOK_EVERY_MS = { usual: 1_500, hurried: 100 };
const SNAPSHOTS_EVERY_MS = { usual: 15_000, hurried: 2_000 };

export interface FollowerParts extends OwnEtcd {
  readonly catalogue: Catalogue;
  readonly identities: readonly SnapshotIdentity[];
  readonly origin: Staged;
  /** This cluster's. */
  readonly owner: string;
  readonly delayMs: number;
  /** False if etcd compacts by itself. */
  readonly compacts: boolean;
  readonly quotaBytes: number;
  readonly hurry: () => Promise<StandbyTerms['hurry']>;
  readonly onNews: () => void;
  readonly signal: AbortSignal;
}

/** Keeps a standby level with its primary's backups, revision for revision. It only reads them. */
export class LogFollower {
  /** Set once it has read the log, and has found that the standby fits. */
  progress?: StandingBy;
  readonly rosters: RosterKeeper;
  private readonly position: LogPosition;
  private readonly reader: SegmentReader;
  private readonly compactor: Compactor;
  private readonly stopping = new AbortController();
  private readonly signal: AbortSignal;
  private turn: Promise<unknown> = Promise.resolve();
  private lost?: string;
  private newest?: Manifest;
  /** The last of the primary's since it was restored, while a delay holds that restore back. */
  private laterRoster?: Segment;
  private snapshotsAtMs = -Infinity;
  private isHeadChecked = false;
  private hurriedFor?: string;

  static async start(parts: FollowerParts): Promise<LogFollower> {
    const leases = new LeaseKeeper(parts.cluster);
    const replayer = await Replayer.start(parts.cluster, leases);
    await leases.start();
    return new LogFollower(parts, replayer, leases);
  }

  private constructor(
    readonly parts: FollowerParts,
    readonly replayer: Replayer,
    readonly leases: LeaseKeeper,
  ) {
    this.position = new LogPosition(parts.origin);
    this.reader = new SegmentReader(parts.catalogue.store, parts.identities);
    this.signal = AbortSignal.any([parts.signal, this.stopping.signal]);
    this.compactor = new Compactor(parts.cluster, parts.quotaBytes, replayer.revision);
    this.rosters = new RosterKeeper({ ...parts, reader: this.reader, leases, signal: this.signal });
  }

  get isStopped(): boolean {
    return this.signal.aborted;
  }

  /** Until it is stopped or fails, or only a snapshot leads on: then it says why. Nothing is written after it has ended. */
  async run(): Promise<string | undefined> {
    try {
      while (!this.isStopped) {
        const hurry = await this.parts.hurry();
        const lost = await this.betweenRevisions(() => this.advance(hurry));
        if (lost) return lost;
        await sleep(LOOK_EVERY_MS[hurry ? 'hurried' : 'usual'], undefined, { signal: this.signal }).catch(
          () => undefined,
        );
      }
      return this.lost;
    } finally {
      this.stop();
      await this.turn;
      await this.leases.stop();
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  /** For a standby that is found to differ. */
  giveUp(reason: string): void {
    this.lost = reason;
    this.stop();
  }

  /** Runs `work` while nothing is being applied. Once stopped, it runs nothing. */
  betweenRevisions<T>(work: () => Promise<T>): Promise<T | undefined> {
    const result = this.turn.then(() => (this.isStopped ? undefined : work()));
    this.turn = result.catch(() => undefined);
    return result;
  }

  private async advance(hurry: StandbyTerms['hurry']): Promise<string | undefined> {
    const { position, replayer, rosters, parts } = this;
    const listedAtMs = Date.now();
    await this.list(hurry);
    const dueMs = (): number => (hurry ? Infinity : Date.now() - parts.delayMs);
    const next = (): Move =>
      position.next({
        applied: replayer.revision,
        dueMs: dueMs(),
        steadyMs: performance.now(),
        isUrgent: hurry?.kind === 'catchUp',
      });

    if (!(await this.headFits())) return DIFFERS;
    // Another member may have been at it, and the next run finds out from the log.
    await replayer.checkUntouched();
    let move = next();
    const lost = await this.matchAccess(this.laterRoster ?? move.forAccess, dueMs());
    if (lost) return lost;
    await rosters.matchLeases(move.forLeases);
    await rosters.expectLeases(move.forAccess);
    try {
      for await (const batch of this.reader.revisions(move.segments, { after: replayer.revision, last: Infinity })) {
        this.signal.throwIfAborted();
        await replayer.apply(batch);
        const last = batch.at(-1);
        if (last) this.note({ ...move, lackingSinceMs: last.atMs }, listedAtMs, last.atMs);
        const bytes = batch.reduce((sum, each) => sum + bytesOf(each), 0);
        await this.compactor.afterApplying(replayer.revision, bytes, hurry?.keepsFrom);
      }
    } catch (error) {
      if (error instanceof DivergedError || error instanceof UnrepeatableError) return error.message;
      if (isUnreadable(error) && Number(this.newest?.revision) > replayer.revision) return messageOf(error);
      throw error;
    }
    move = next();
    await rosters.matchLeases(move.forLeases);
    await this.compactor.whenLevel(replayer.revision, parts.compacts && !hurry);
    this.note(move, listedAtMs, undefined, move.lackingSinceMs === undefined ? hurry?.id : undefined);
    return move.lost;
  }

  /** The snapshot comes first, so that it is seldom ahead of the log. */
  private async list(hurry: StandbyTerms['hurry']): Promise<void> {
    const { position, replayer } = this;
    const { catalogue, origin } = this.parts;
    const log = new ChangeLog(catalogue.store, catalogue.prefix);
    const isNewHurry = hurry !== undefined && hurry.id !== this.hurriedFor;
    this.hurriedFor = hurry?.id;
    if (isNewHurry) position.listWholeAgain();
    if (isNewHurry || performance.now() - this.snapshotsAtMs >= SNAPSHOTS_EVERY_MS[hurry ? 'hurried' : 'usual']) {
      this.newest = (await catalogue.newest())?.manifest;
      if (!this.newest) throw new Error(`There is no snapshot at ${catalogue.location}.`);
      await this.listLaterRosters(log, this.newest);
      this.snapshotsAtMs = performance.now();
    }
    position.note(await log.from(String(origin.sourceClusterId), position.listFrom(replayer.revision)), this.newest);
  }

  private async listLaterRosters(log: ChangeLog, { clusterId, owner }: Manifest): Promise<void> {
    const { origin } = this.parts;
    if (clusterId === origin.sourceClusterId || owner !== origin.primary?.owner) return;
    const known = this.laterRoster?.clusterId === clusterId ? this.laterRoster : undefined;
    this.laterRoster = lastRoster(ofKind(await log.from(clusterId, known?.last ?? 0), 'roster')) ?? this.laterRoster;
  }

  private async headFits(): Promise<boolean> {
    const { revision } = this.replayer;
    const { cluster, origin } = this.parts;
    if (this.isHeadChecked || revision === origin.revision) return (this.isHeadChecked = true);
    if (!this.position.holderOf(revision)) return (this.isHeadChecked = this.position.knowsOf(revision));
    return (this.isHeadChecked = await fitsLog(cluster, revision, this.loggedBackFrom(revision)));
  }

  private async *loggedBackFrom(head: number): AsyncGenerator<Revision> {
    const { origin } = this.parts;
    for (
      let next = head, holder;
      next > origin.revision && (holder = this.position.holderOf(next));
      next = holder.first - 1
    ) {
      const { revisions } = await this.reader.changes(holder);
      yield* revisions.filter(({ revision }) => revision > origin.revision && revision <= next).reverse();
    }
  }

  /** Returns why only a snapshot leads on, if so. */
  private async matchAccess(roster: Segment | undefined, dueMs: number): Promise<string | undefined> {
    try {
      await this.rosters.matchAccess(roster);
      return undefined;
    } catch (error) {
      if (isUnreadable(error) && roster && this.newest && standsInFor(this.newest, roster, dueMs))
        return messageOf(error);
      throw error;
    }
  }

  private note({ end, lackingSinceMs }: Move, listedAtMs: number, writtenAtMs?: number, caughtUpFor?: string): void {
    const { progress: before, newest, parts } = this;
    const { revision } = this.replayer;
    const known = before?.applied?.time ?? (revision === parts.origin.revision ? parts.origin.time : undefined);
    const applied = { revision, time: writtenAtMs === undefined ? known : new Date(writtenAtMs).toISOString() };
    const problem = newest && whyStalled(newest, parts.owner, (end ?? applied).time, Date.now());
    this.progress = {
      applied,
      logged: { ...(end ?? applied) },
      levelAtMs: lackingSinceMs ?? listedAtMs,
      caughtUpFor,
      ...this.rosters.inForce,
      problem,
    };
    if (!before || before.caughtUpFor !== caughtUpFor) parts.onNews();
  }
}

const DIFFERS = "it has a revision that is not the primary's, as it can once a lease has ended on it";
