import { setTimeout as sleep } from 'node:timers/promises';
import { decodeAccess } from '../../etcd/database/stored-auth';
import type { StandbyTerms, StandingBy } from '../../model/agent/jobs';
import { revokedByOthers } from '../../model/clients/auth-plan';
import { messageOf } from '../../model/errors';
import { leasesAfter, type Leases } from '../../model/history/roster';
import { lastRoster } from '../../model/history/roster-choice';
import { ofKind, type Segment } from '../../model/history/segments';
import type { Manifest } from '../../model/snapshots/manifest';
import { digestOfAuth } from '../../model/standby/access-mirror';
import { whyStalled } from '../../model/standby/base';
import { LogPosition, type Move } from '../../model/standby/log-position';
import type { Staged } from '../../model/state/record';
import { bytesOf, type Revision } from '../../replication/change-stream';
import { LeaseKeeper } from '../../replication/lease-keeper';
import { DivergedError, Replayer, UnrepeatableError } from '../../replication/replayer';
import type { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotIdentity } from '../../snapshots/format/age-header';
import { BadFileError, WrongKeyError } from '../../snapshots/format/errors';
import { SegmentReader } from '../segment-reader';
import { Compactor } from './compactor';
import { fitsLog } from './own-revisions';
import { currentAuth, mirrorAuth, type OwnEtcd } from './roster';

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
  /** Of the access that it has last put in force. */
  accessDigest?: string;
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
  private readonly matched: { access?: string; leases?: string } = {};
  private inForce: Pick<StandingBy, 'revoked' | 'hasAuth'> = { revoked: [] };
  private lastRead?: { readonly key: string; readonly leases?: Leases };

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
    await this.matchLeases(move.forLeases);
    // The log gives a lease's time only once, and that may have been before the standby's revision.
    this.leases.expected = (await this.leasesOf(move.forAccess)) ?? this.leases.expected;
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
    await this.matchLeases(move.forLeases);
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

  /** Returns why only a snapshot leads on, if so. Until one does, a roster that cannot be read holds up the writes that it guards. */
  private async matchAccess(roster: Segment | undefined, dueMs: number): Promise<string | undefined> {
    const { parts, newest } = this;
    const version = `${roster?.clusterId} ${roster?.accessVersion}`;
    if (this.matched.access === version) return undefined;
    const isStaged =
      roster?.clusterId === parts.origin.sourceClusterId && roster?.accessVersion === parts.origin.accessVersion;
    try {
      const access = roster && !isStaged && (await this.reader.roster(roster)).at(-1)?.access;
      if (access) await mirrorAuth(parts, decodeAccess(access), this.signal);
    } catch (error) {
      const isPassed =
        newest?.clusterId === roster?.clusterId && Number(newest?.accessVersion) >= Number(roster?.accessVersion);
      if (isUnreadable(error) && isPassed && Date.parse(String(newest?.createdAt)) <= dueMs) return messageOf(error);
      throw error;
    }
    const auth = await currentAuth(parts, this.signal);
    this.accessDigest = digestOfAuth(auth);
    this.inForce = { revoked: revokedByOthers(auth, parts.owner), hasAuth: auth.enabled };
    this.matched.access = version;
    return undefined;
  }

  private async matchLeases(roster: Segment | undefined): Promise<void> {
    if (!roster || this.matched.leases === roster.key) return;
    const leases = await this.leasesOf(roster);
    if (leases) await this.leases.match(leases);
    this.matched.leases = roster.key;
  }

  /** Undefined if it cannot be read. The next roster has every lease again, and so does a switchover's offer. */
  private async leasesOf(roster: Segment | undefined): Promise<Leases | undefined> {
    if (!roster) return undefined;
    if (this.lastRead?.key !== roster.key) {
      const changes = await this.reader.roster(roster).catch((error: unknown) => {
        if (!isUnreadable(error)) throw error;
      });
      this.lastRead = { key: roster.key, leases: changes ? leasesAfter(changes) : undefined };
    }
    return this.lastRead.leases;
  }

  private note({ end, lackingSinceMs }: Move, listedAtMs: number, writtenAtMs?: number, caughtUpFor?: string): void {
    const { progress: before, newest, parts, inForce } = this;
    const { revision } = this.replayer;
    const known = before?.applied?.time ?? (revision === parts.origin.revision ? parts.origin.time : undefined);
    const applied = { revision, time: writtenAtMs === undefined ? known : new Date(writtenAtMs).toISOString() };
    const problem = newest && whyStalled(newest, parts.owner, (end ?? applied).time, Date.now());
    this.progress = {
      applied,
      logged: { ...(end ?? applied) },
      levelAtMs: lackingSinceMs ?? listedAtMs,
      caughtUpFor,
      ...inForce,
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
