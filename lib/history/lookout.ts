import { setTimeout as sleep } from 'node:timers/promises';
import { BusyDatabaseError, type Database } from '../etcd/database';
import type { ClusterConnection } from '../etcd/grpc/cluster-connection';
import { currentRevision } from '../etcd/kv';
import { messageOf } from '../model/errors';
import { PRECISION_MS } from '../model/history/moment';
import { RevisionClock, type Reading } from '../model/history/revision-clock';
import { versionOf, type Leases, type Look } from '../model/history/roster';
import { RosterJournal } from '../model/history/roster-journal';

/** With etcd's 100 ms between commits, well within the log's precision. */
export const LOOK_EVERY_MS = 300;
const STALLED_AFTER_MS = 1_500;
/** Leases are read less often if there are so many that it would take more of the agent's time than this. */
const LEASES_SHARE = 0.05;

/** Keeps looking at one member's etcd, for what its history does not keep: when each revision came, and the roster. */
export class Lookout {
  readonly clock = new RevisionClock();
  readonly journal = new RosterJournal();
  /** Why the database's file cannot be read. */
  error?: string;
  private isLooking = false;
  private committed = 0;
  private leasesAtMs = 0;

  constructor(
    private readonly clusterId: string,
    private readonly database: Database,
  ) {}

  /** Until the signal comes. What it has seen stays, for the next run. It is the first to notice an etcd that has stalled. */
  async run(cluster: ClusterConnection, signal: AbortSignal, onStall = (): void => undefined): Promise<void> {
    this.isLooking = true;
    do {
      // A look that fails leaves a time in which nobody looked, and the clock knows what to make of that.
      const stall = setTimeout(onStall, STALLED_AFTER_MS);
      const reading = await this.ask(cluster).catch(() => undefined);
      clearTimeout(stall);
      if (reading && !signal.aborted) this.note(reading);
    } while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false));
    [this.isLooking, this.error] = [false, undefined];
  }

  /**
   * The last look, once the journal has whatever changed before this revision. If looks are failing, as when etcd has just
   * died, the file may show a change that the journal lacks, and a reader of the log must learn of that.
   */
  async lookPast(revision: number): Promise<Look | undefined> {
    const giveUpAtMs = performance.now() + PRECISION_MS;
    while (this.isLooking && this.committed < revision && performance.now() < giveUpAtMs) await sleep(20);
    const { last } = this.journal;
    const unjournaled = this.committed < revision ? this.glance() : undefined;
    return unjournaled && last && unjournaled.accessVersion > last.accessVersion ? unjournaled : last;
  }

  private glance(): Look | undefined {
    try {
      const { revision, access } = this.database.read(this.journal.access);
      return { atMs: Date.now(), revision, accessVersion: versionOf(access) };
    } catch {
      // The looks report a file that cannot be read.
      return undefined;
    }
  }

  /** Through the quorum, since a member that is frozen or cut off looks idle. */
  private async ask(cluster: ClusterConnection): Promise<Reading | undefined> {
    if ((await cluster.id()) !== this.clusterId) return undefined;
    const askedAtMs = Date.now();
    return { askedAtMs, revision: await currentRevision(cluster), answeredAtMs: Date.now() };
  }

  private note(reading: Reading): void {
    this.clock.note(reading);
    try {
      const { revision, access } = this.database.read(this.journal.access);
      const [atMs, accessVersion] = [Date.now(), versionOf(access)];
      this.error = undefined;
      if (atMs - reading.askedAtMs > PRECISION_MS) return;
      const look = { atMs, revision: Math.max(revision, reading.revision), accessVersion };
      const floor = { atMs: reading.askedAtMs, revision, accessVersion };
      this.journal.note({ look, floor, access, leases: this.leases() });
      this.committed = revision;
    } catch (error) {
      if (!(error instanceof BusyDatabaseError))
        this.error = `cannot read users, roles and leases: ${messageOf(error)}`;
    }
  }

  private leases(): Leases | undefined {
    const [beganMs, before] = [performance.now(), process.cpuUsage()];
    if (beganMs < this.leasesAtMs) return undefined;
    try {
      return this.database.leases();
    } catch (error) {
      // The access must not wait for them, unless the journal has none at all.
      if (error instanceof BusyDatabaseError && this.journal.last) return undefined;
      throw error;
    } finally {
      // Time in which the agent did not run is no sign of many leases, and nor is the work of its other threads.
      const { user, system } = process.cpuUsage(before);
      const spentMs = Math.min(performance.now() - beganMs, (user + system) / 1000);
      if (this.journal.last) this.leasesAtMs = beganMs + spentMs / LEASES_SHARE;
    }
  }
}
