import { PRECISION_MS } from './moment';

/** A day of them, for a log that cannot be shipped. */
const MOST_SIGHTINGS = 300_000;

export interface Stamp {
  /** The revision had been committed by then. */
  readonly atMs: number;
  /** Set if that may have been more than `PRECISION_MS` before, since this agent was not looking. */
  readonly wasSeenLate?: boolean;
  /** For a late one, if known: it had not been acknowledged before then. */
  readonly notBeforeMs?: number;
}

/** A quorum read: no higher revision had been acknowledged when it was asked, and this one had when it was answered. */
export interface Reading {
  readonly revision: number;
  readonly askedAtMs: number;
  readonly answeredAtMs: number;
}

interface Sighting {
  readonly revision: number;
  readonly atMs: number;
  /** The reading before it. */
  readonly previous?: Reading;
}

/**
 * Between which times each revision was written, since etcd keeps none. Every member keeps one, so a revision that is
 * shipped late, as after another member's death, still gets its time. One that was frozen knows that it does not know.
 */
export class RevisionClock {
  private sightings: Sighting[] = [];
  private last?: Reading;

  note(reading: Reading): void {
    const { revision, askedAtMs, answeredAtMs: atMs } = reading;
    // The clock has been set back. A time still to come would put off shipping, and hide that it is overdue.
    if (Math.min(askedAtMs, atMs) < (this.last?.answeredAtMs ?? 0) || atMs < askedAtMs) {
      this.sightings = this.sightings.map((each) => (each.atMs > atMs ? { revision: each.revision, atMs } : each));
      this.last = undefined;
    }
    if (revision > (this.last?.revision ?? 0)) this.sightings.push({ revision, atMs, previous: this.last });
    if (this.sightings.length > MOST_SIGHTINGS) this.sightings.splice(0, MOST_SIGHTINGS / 10);
    this.last = atMs < askedAtMs ? undefined : reading;
  }

  /** For a revision that has been read just now. */
  stamp(revision: number, nowMs: number): Stamp {
    const { atMs, previous } = this.sightings[this.indexOf(revision)] ?? { atMs: nowMs, previous: this.last };
    const isBounded = previous && previous.revision < revision && previous.askedAtMs <= atMs;
    if (!isBounded) return { atMs, wasSeenLate: true };
    const notBeforeMs = previous.askedAtMs;
    return atMs - notBeforeMs <= PRECISION_MS ? { atMs } : { atMs, wasSeenLate: true, notBeforeMs };
  }

  /** When a revision after this one was first seen, if one has been. */
  firstAfter(revision: number): number | undefined {
    return this.sightings[this.indexOf(revision + 1)]?.atMs;
  }

  forgetUpTo(revision: number): void {
    this.sightings.splice(0, this.indexOf(revision + 1));
  }

  /** Of the first sighting that had the revision. */
  private indexOf(revision: number): number {
    let [low, high] = [0, this.sightings.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.sightings[middle]?.revision ?? 0) < revision) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
