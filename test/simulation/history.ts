import type { StampedRevision } from '../../lib/model/history/replay-plan';
import type { Segment } from '../../lib/model/history/segments';
import type { Snapshot } from '../../lib/model/snapshots/manifest';

/** A write, and through it all that came before. Histories that have diverged share only their common past. */
export interface History {
  readonly revision: number;
  /** No other write of the run has it. */
  readonly serial: number;
  /** When it was acknowledged. */
  readonly at: number;
  readonly previous?: History;
}

export const EMPTY_HISTORY: History = { revision: 1, serial: 1, at: 0 };

export function asOf(history: History, revision: number): History {
  let write = history;
  while (write.previous && write.revision > revision) write = write.previous;
  return write;
}

export function includes(history: History, past: History): boolean {
  return asOf(history, past.revision) === past;
}

/** What a database holds. */
export interface Contents {
  readonly history: History;
  /** The version of its users and roles. */
  readonly access: number;
  readonly hasAlarm: boolean;
}

/** Its key is its location. */
export type StoredSnapshot = Snapshot & Contents;

export interface StoredSegment extends Segment {
  /** Up to its last revision, unless it is a gap. */
  readonly history?: History;
  readonly stamps: readonly StampedRevision[];
}
