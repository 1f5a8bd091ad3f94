import { PRECISION_MS } from './moment';
import { leasesAfter, type Access, type Leases, type Look, type RosterChange } from './roster';
import type { Segment } from './segments';

/** A quarter of an hour of changes at every look, for a log that cannot be shipped. */
const MOST_CHANGES = 3_000;

export interface Seen {
  /** No write that had been acknowledged by then had a higher revision. */
  readonly look: Look;
  /** Whatever changes after this look comes after this revision, and no earlier than this time. */
  readonly floor: Look;
  readonly access: Access;
  /** Absent if they were not read this time. */
  readonly leases?: Leases;
}

/** The changes to the roster that one agent has seen, and that the log is not known to have. */
export class RosterJournal {
  private changes: RosterChange[] = [];
  /** Before the first of the changes, and after the last. */
  private before: Leases = new Map();
  private leases: Leases = new Map();
  private seen?: Seen;

  get last(): Look | undefined {
    return this.seen?.look;
  }

  get access(): Access | undefined {
    return this.seen?.access;
  }

  get oldest(): RosterChange | undefined {
    return this.changes[0];
  }

  get hasNewAccess(): boolean {
    return this.changes.some(({ previous, accessVersion }) => previous?.accessVersion !== accessVersion);
  }

  note(seen: Seen): void {
    const { look, access, leases = this.leases } = seen;
    const isSame = leases === this.leases;
    const granted = isSame ? [] : [...leases].filter(([id, seconds]) => this.leases.get(id) !== seconds);
    const ended = isSame ? [] : [...this.leases.keys()].filter((id) => !leases.has(id));
    const previous = this.seen?.floor;
    if (granted.length > 0 || ended.length > 0 || previous?.accessVersion !== look.accessVersion) {
      this.changes.push({ ...look, previous, access, granted, ended });
    }
    [this.seen, this.leases] = [{ ...seen, leases: undefined }, leases];
    if (this.changes.length > MOST_CHANGES) this.skip(MOST_CHANGES / 10);
  }

  /** Has the last look shipped though nothing changed, since it shows until when nothing was written. */
  vouch(): void {
    if (!this.seen || this.changes.at(-1)?.atMs === this.seen.look.atMs) return;
    const { look, floor, access } = this.seen;
    this.changes.push({ ...look, previous: floor, access, granted: [], ended: [] });
  }

  /** What is to be shipped. The first change grants every lease, so that they can be read with no others. */
  pending(): RosterChange[] {
    const [first, ...rest] = this.changes;
    return first ? [{ ...first, granted: [...leasesAfter([first], this.before)], ended: [] }, ...rest] : [];
  }

  /** For this member's own roster: the changes that `pending` gave, up to this one. */
  forgetUpTo(shipped: Look): void {
    this.forget(this.changes.findLastIndex(({ atMs }) => atMs === shipped.atMs) + 1);
  }

  /** For another member's, who sees each change at about the same time. */
  forgetWhatIsIn({ lastAtMs, accessVersion = 0 }: Segment): void {
    const isMissing = (change: RosterChange): boolean =>
      change.atMs > lastAtMs + PRECISION_MS || change.accessVersion > accessVersion;
    const first = this.changes.findIndex(isMissing);
    this.forget(first < 0 ? this.changes.length : first);
  }

  private forget(count: number): void {
    if (count > 0) this.before = leasesAfter(this.changes.splice(0, count), this.before);
  }

  /** The next change then stands for these too, over a time in which nobody looked. */
  private skip(count: number): void {
    const { previous } = this.changes[0] ?? {};
    this.forget(count);
    this.changes = this.changes.map((change, index) => (index === 0 ? { ...change, previous } : change));
  }
}
