/** A write, and through it all that came before. Histories that have diverged share only their common past. */
export interface History {
  readonly revision: number;
  readonly previous?: History;
}

export const EMPTY_HISTORY: History = { revision: 1 };

export function withWrite(history: History): History {
  return { revision: history.revision + 1, previous: history };
}

export function includes(history: History, past: History): boolean {
  let write: History | undefined = history;
  while (write && write.revision > past.revision) write = write.previous;
  return write === past;
}

export interface Snapshot {
  readonly location: string;
  readonly history: History;
  /** Of the etcd that wrote it. */
  readonly version: string;
  readonly hasAlarm: boolean;
}
