/** A day of them. */
const MOST_SIGHTINGS = 20_000;
/** Several rounds. After a longer break, a sighting says little of when a revision came. */
const BLIND_AFTER_MS = 30_000;

export interface Stamp {
  /** The revision had been committed by then. */
  readonly atMs: number;
  /** Set if that may have been long before, since no agent was looking. */
  readonly wasSeenLate?: boolean;
}

/**
 * By when each revision had been committed, since etcd keeps no times. A revision that is read late, as after another
 * member's death, gets the time at which this member first saw etcd past it.
 */
export class RevisionClock {
  private sightings: (Stamp & { readonly revision: number })[] = [];
  private lookedAtMs = -Infinity;

  note(revision: number, atMs: number): void {
    // The clock has been set back. A time still to come would put off shipping, and hide that it is overdue.
    if (atMs < this.lookedAtMs) {
      this.sightings = this.sightings.map((each) => (each.atMs > atMs ? { ...each, atMs, wasSeenLate: true } : each));
    }
    const wasSeenLate = atMs - this.lookedAtMs > BLIND_AFTER_MS;
    this.lookedAtMs = atMs;
    if (revision > (this.sightings.at(-1)?.revision ?? 0)) this.sightings.push({ revision, atMs, wasSeenLate });
    if (this.sightings.length > MOST_SIGHTINGS) this.sightings.shift();
  }

  /** For a revision that has been read just now. */
  stamp(revision: number, nowMs: number): Stamp {
    let [low, high] = [0, this.sightings.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.sightings[middle]?.revision ?? 0) < revision) low = middle + 1;
      else high = middle;
    }
    const sighting = this.sightings[low];
    return sighting ? { atMs: sighting.atMs, wasSeenLate: low === 0 || sighting.wasSeenLate } : { atMs: nowMs };
  }

  /** The highest revision that had been seen by then. */
  revisionAt(atMs: number): number {
    return this.sightings.findLast((each) => each.atMs <= atMs)?.revision ?? 0;
  }
}
