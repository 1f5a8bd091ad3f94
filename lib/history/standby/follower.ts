import { setTimeout as sleep } from 'node:timers/promises';
import { decodeAccess } from '../../etcd/database/stored-auth';
import type { StandbyTerms, StandingBy } from '../../model/agent/jobs';
import { revokedByOthers } from '../../model/clients/auth-plan';
import { messageOf } from '../../model/errors';
import { leasesAfter } from '../../model/history/roster';
import { lastRoster } from '../../model/history/roster-choice';
import { ofKind, type Segment } from '../../model/history/segments';
import type { Manifest } from '../../model/snapshots/manifest';
import { digestOfAuth } from '../../model/standby/access-mirror';
import { whyStalled } from '../../model/standby/base';
import { LogPosition, type Move } from '../../model/standby/log-position';
import type { Staged } from '../../model/state/record';
import { compactTo } from '../../replication/copy/mirror-compaction';
import { LeaseKeeper } from '../../replication/lease-keeper';
import { DivergedError, Replayer } from '../../replication/replayer';
import { hasTaken, stepOf } from '../../replication/revision-steps';
import type { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotIdentity } from '../../snapshots/format/age-header';
import { BadFileError, WrongKeyError } from '../../snapshots/format/errors';
import { SegmentReader } from '../segment-reader';
import { currentAuth, mirrorAuth, type OwnEtcd } from './roster';

/** A shipper takes four fifths of its delay, and a listing costs as much as a segment. */
const LOOK_EVERY_MS = { usual: 1_500, hurried: 100 };
const SNAPSHOTS_EVERY_MS = { usual: 15_000, hurried: 2_000 };
/** As Kubernetes does. The log does not show compactions. */
const COMPACT_EVERY_MS = 5 * 60_000;

export interface FollowerParts extends OwnEtcd {
  readonly catalogue: Catalogue;
  readonly identities: readonly SnapshotIdentity[];
  readonly origin: Staged;
  /** This cluster's. */
  readonly owner: string;
  readonly delayMs: number;
  /** False if etcd compacts by itself. */
  readonly compacts: boolean;
  readonly hurry: () => Promise<StandbyTerms['hurry']>;
  readonly onNews: () => void;
  readonly signal: AbortSignal;
}

/** Keeps a standby level with its primary's backups, revision for revision. It only reads them. */
export class LogFollower {
  /** Set once it has read the log, and has found that the standby fits. */
  progress?: StandingBy;
  /** Of the access that it has last put in force. */
  accessDigest?: string;
  private readonly position: LogPosition;
  private readonly reader: SegmentReader;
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
  private readonly matched: { access?: string; leases?: string } = {};
  private revoked?: string[];
  private compaction: { readonly revision: number; readonly atMs: number };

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
    this.compaction = { revision: replayer.revision, atMs: performance.now() };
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
    const { position, replayer, parts } = this;
    const listedAtMs = Date.now();
    await this.list(hurry);
    const next = (): Move =>
      position.next({
        applied: replayer.revision,
        dueMs: hurry ? Infinity : Date.now() - parts.delayMs,
        steadyMs: performance.now(),
        isUrgent: hurry?.kind === 'catchUp',
      });

    if (!(await this.headFits())) return DIFFERS;
    // Another member may have been at it, and the next run finds out from the log.
    await replayer.checkUntouched();
    let move = next();
    await this.matchAccess(this.laterRoster ?? move.forAccess);
    try {
      for await (const batch of this.reader.revisions(move.segments, { after: replayer.revision, last: Infinity })) {
        this.signal.throwIfAborted();
        await replayer.apply(batch);
        const last = batch.at(-1);
        if (last) this.note({ ...move, lackingSinceMs: last.atMs }, listedAtMs, last.atMs);
      }
    } catch (error) {
      if (error instanceof DivergedError) return error.message;
      if (isUnreadable(error) && Number(this.newest?.revision) > replayer.revision) return messageOf(error);
      throw error;
    }
    move = next();
    await this.matchLeases(move.forLeases);
    if (parts.compacts && !hurry) await this.compact();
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

  /** A lease that ended while no agent ran has added a revision, and the log's of that number would be passed over. */
  private async headFits(): Promise<boolean> {
    const { revision } = this.replayer;
    const { cluster, origin } = this.parts;
    if (this.isHeadChecked || revision === origin.revision) return (this.isHeadChecked = true);
    const holder = this.position.holderOf(revision);
    if (!holder) return (this.isHeadChecked = this.position.knowsOf(revision));
    const logged = (await this.reader.changes(holder)).revisions.find((each) => each.revision === revision);
    return (this.isHeadChecked = await hasTaken(cluster, revision, logged?.changes.map(stepOf) ?? []));
  }

  private async matchAccess(roster: Segment | undefined): Promise<void> {
    const version = `${roster?.clusterId} ${roster?.accessVersion}`;
    if (this.matched.access === version) return;
    const access = roster && (await this.reader.roster(roster)).at(-1)?.access;
    if (access) await mirrorAuth(this.parts, decodeAccess(access), this.signal);
    const inForce = await currentAuth(this.parts, this.signal);
    [this.accessDigest, this.revoked] = [digestOfAuth(inForce), revokedByOthers(inForce, this.parts.owner)];
    this.matched.access = version;
  }

  private async matchLeases(roster: Segment | undefined): Promise<void> {
    if (!roster || this.matched.leases === roster.key) return;
    await this.leases.match(leasesAfter(await this.reader.roster(roster)));
    this.matched.leases = roster.key;
  }

  private async compact(): Promise<void> {
    const { revision, atMs } = this.compaction;
    if (performance.now() - atMs < COMPACT_EVERY_MS) return;
    await compactTo(this.parts.cluster, revision);
    this.compaction = { revision: this.replayer.revision, atMs: performance.now() };
  }

  private note({ end, lackingSinceMs }: Move, listedAtMs: number, writtenAtMs?: number, caughtUpFor?: string): void {
    const { progress: before, newest, parts, revoked = [] } = this;
    const { revision } = this.replayer;
    const known = before?.applied?.time ?? (revision === parts.origin.revision ? parts.origin.time : undefined);
    const applied = { revision, time: writtenAtMs === undefined ? known : new Date(writtenAtMs).toISOString() };
    const problem = newest && whyStalled(newest, parts.owner, (end ?? applied).time, Date.now());
    this.progress = {
      applied,
      logged: { ...(end ?? applied) },
      levelAtMs: lackingSinceMs ?? listedAtMs,
      caughtUpFor,
      revoked,
      problem,
    };
    if (!before || before.caughtUpFor !== caughtUpFor) parts.onNews();
  }
}

const DIFFERS = "it has a revision that is not the primary's, as it can once a lease has ended on it";

/** No later try would read it. */
function isUnreadable(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof BadFileError || (cause instanceof WrongKeyError && cause.failures.length === 0);
}
