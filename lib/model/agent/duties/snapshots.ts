import { hasOutgrown } from '../../history/log-volume';
import { wanted } from '../supervision';
import { rankOf } from '../decide/rank';
import { turnAtMs, type Occasion, type Tended } from './turns';

const RETRY_AFTER_MS = 30_000;

export interface SnapshotMemory {
  /** The rest is of this one. */
  readonly generation?: number;
  /** When the latest snapshot that this member knows of began. */
  readonly lastMs?: number;
  readonly lastRevision?: number;
  /** Why the last scheduled try failed, until this or another member succeeds. */
  readonly failure?: { readonly reason: string; readonly atMs: number };
}

/** When its turn comes, a member looks whether another has taken the snapshot, and takes it if not. */
export function tendSnapshots(
  before: SnapshotMemory,
  occasion: Occasion,
  isDatabaseFree: boolean,
): Tended<SnapshotMemory> {
  const { situation, jobs, now, ableSinceMs } = occasion;
  const generation = situation.record.generation?.number;
  const key = String(generation);
  let memory = remember(before.generation === generation ? before : { generation }, occasion, key);
  const [findSnapshot, snapshot] = [wanted(jobs.running.findSnapshot), wanted(jobs.running.snapshot)];
  if ((findSnapshot ?? snapshot)?.key === key) return { memory, duties: { findSnapshot, snapshot } };

  const duty = { key, terms: { situation } };
  const isMyTurn =
    turnAtMs(occasion, situation.spec.snapshots.everySeconds * 1000, memory.lastMs) <= now.wallMs ||
    isLogTooLong(memory, occasion);
  const looked = jobs.ended.findSnapshot;
  if (looked?.isDone && looked.key === key && ableSinceMs !== undefined) {
    if (isMyTurn) return { memory, duties: isDatabaseFree ? { snapshot: duty } : {} };
    memory = { ...memory, failure: undefined };
  }
  // After a failure it looks even out of turn, or it would never learn that a snapshot has been taken since.
  const { failure } = memory;
  const isDue = failure ? ableSinceMs !== undefined && now.steadyMs - failure.atMs >= RETRY_AFTER_MS : isMyTurn;
  return { memory, duties: isDue && isDatabaseFree ? { findSnapshot: duty } : {} };
}

/** Only the member that ships the log knows its volume. */
function isLogTooLong({ lastRevision }: SnapshotMemory, { situation, jobs, ableSinceMs }: Occasion): boolean {
  const backlog = jobs.running.look?.progress;
  if (!backlog || lastRevision === undefined || ableSinceMs === undefined || rankOf(situation) > 0) return false;
  return hasOutgrown(lastRevision, backlog.shipped, backlog.volume);
}

function remember(before: SnapshotMemory, { jobs: { ended }, now }: Occasion, key: string): SnapshotMemory {
  const { generation, lastMs = 0, lastRevision = 0 } = before;
  const saved = ended.snapshot?.result ?? ended.bridge?.result ?? ended.step?.result?.saved;
  if (saved && saved.generation === generation) return { generation, lastMs: saved.atMs, lastRevision: saved.revision };
  const end = ended.snapshot ?? ended.findSnapshot;
  if (end?.key !== key) return before;
  if (end.failure) return { ...before, failure: { reason: end.failure.reason, atMs: end.atMs } };
  const found = ended.findSnapshot?.result;
  if (!found || found.generation !== generation) return before;
  // A clock that is ahead must not put the next one off.
  const foundMs = Math.min(found.createdAtMs, found.storedAtMs, now.wallMs);
  return { ...before, lastMs: Math.max(lastMs, foundMs), lastRevision: Math.max(lastRevision, found.revision) };
}
