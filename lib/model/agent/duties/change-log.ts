// The first in rank ships the change log and checks it, and the others stand in when it falls behind.
import { describeHoles, type Hole } from '../../history/segments';
import { isToShip } from '../../history/shipping';
import type { MemberStatus } from '../../state/status';
import type { Situation } from '../decide/situation';
import type { Duties, JobNews, Shipping } from '../jobs';
import { keyOf, wanted } from '../supervision';
import { rankOf } from '../decide/rank';
import type { Occasion, Tended } from './turns';

const RETRY_AFTER_MS = { shipping: 2_000, bridging: 30_000 };
/** Beyond the delay, for a stand-in to ship what it holds when it gives way. */
const HANDBACK_MS = 5_000;
/** In delays. A look is a listing, which costs as much as a segment. */
const STAND_IN_AFTER = 2;
/** The deletion of a cluster waits for its log, and in a switchover its writers do. */
const HURRIED_DELAY_MS = { closing: 1_000, handingOver: 400 };
/** Two days of a busy cluster's log are about 30 pages of a listing. */
const AUDIT_EVERY_MS = { whole: 30 * 60_000, otherwise: 5 * 60_000 };

export interface LogMemory {
  /** Names one cluster's log at one location. The rest is of that. */
  readonly key?: string;
  /** Why the last try failed, until the log has moved on. */
  readonly failure?: { readonly reason: string; readonly atMs: number; readonly shipped: number };
  /** The log goes on after a gap or a hole, and is of use only from the next snapshot. These still need one. */
  readonly breaks?: { readonly spans: readonly Hole[]; readonly dueAtMs: number };
  readonly gapsNotedUpTo?: number;
  readonly audit?: { readonly atMs: number; readonly loss?: string };
}

export type LogNews = Pick<MemberStatus, 'changeLogError' | 'changeLogLoss' | 'unshippedSeconds'>;

export function tendChangeLog(
  before: LogMemory,
  occasion: Occasion,
  isDatabaseFree: boolean,
): Tended<LogMemory> & { news: LogNews } {
  const { situation, jobs, now, ableSinceMs } = occasion;
  const { bucket, prefix, changeLogSeconds } = situation.spec.snapshots;
  const clusterId = situation.record.generation?.clusterId;
  if (!clusterId || !changeLogSeconds) return { memory: {}, duties: {}, news: {} };
  const key = keyOf(bucket, prefix, clusterId);
  const ours = <T extends { key: string }>(run?: T): T | undefined => (run?.key === key ? run : undefined);
  const backlog = ours(jobs.running.look)?.progress;
  const rank = rankOf(situation);
  let memory = afterShipping(before.key === key ? before : { key }, occasion, backlog?.shipped);
  memory = afterAudit(afterBridge(memory, jobs.ended), jobs.ended);
  const bridge = wanted(ours(jobs.running.bridge));

  if (ableSinceMs === undefined || !situation.local) {
    // A member that was slow to answer once should not lose track of time for that.
    const look = situation.listed && ours(jobs.running.look);
    const news = { changeLogError: look && backlog?.error, changeLogLoss: memory.audit?.loss };
    return { memory: { ...memory, failure: undefined }, duties: { look, bridge }, news };
  }
  if (rank > 0 && memory.audit?.loss) memory = { ...memory, audit: { atMs: memory.audit.atMs } };
  const duty = { key, terms: { situation } };
  const { breaks, failure } = memory;
  const isBridgeDue = breaks && now.steadyMs >= breaks.dueAtMs && isDatabaseFree;
  const unshippedSinceMs = Math.min(backlog?.writeSinceMs ?? Infinity, backlog?.rosterSinceMs ?? Infinity);
  const duties: Duties = {
    look: duty,
    ship: shipping(memory, occasion, changeLogSeconds, unshippedSinceMs),
    bridge: bridge ?? (isBridgeDue ? { key, terms: { situation, gaps: breaks.spans } } : undefined),
    audit: rank === 0 && (jobs.running.audit ?? isAuditDue(memory, occasion)) ? duty : undefined,
  };
  const waitedMs = Math.max(0, now.wallMs - unshippedSinceMs);
  const news = {
    changeLogError: failure?.reason ?? backlog?.error,
    changeLogLoss: memory.audit?.loss,
    // A member that stands by does not know how far the log is.
    unshippedSeconds: rank === 0 || failure ? waitedMs / 1000 : 0,
  };
  return { memory, duties, news };
}

function shipping(
  { key, failure }: LogMemory,
  { situation, jobs, now }: Occasion,
  seconds: number,
  unshippedSinceMs: number,
): Duties['ship'] {
  const { spec } = situation;
  const rank = rankOf(situation);
  const maxDelayMs = hurriedDelayMs(situation) ?? seconds * 1000;
  const runKey = `${key} ${keyOf(spec.snapshots, rank, maxDelayMs)}`;
  const run = wanted(jobs.running.ship);
  if (run?.key === runKey) return run;
  const overdueFromMs = rank > 0 ? now.wallMs - rank * STAND_IN_AFTER * maxDelayMs : undefined;
  if (!isToShip(unshippedSinceMs, overdueFromMs)) return undefined;
  if (failure && now.steadyMs - failure.atMs < RETRY_AFTER_MS.shipping) return undefined;
  return { key: runKey, terms: { situation, maxDelayMs, overdueFromMs } };
}

function hurriedDelayMs({ spec, record, request }: Situation): number | undefined {
  if (request?.kind === 'handOver') return HURRIED_DELAY_MS.handingOver;
  return (spec.closing ?? record.steppedDown) ? HURRIED_DELAY_MS.closing : undefined;
}

function afterShipping(before: LogMemory, { situation, jobs, now }: Occasion, shipped = 0): LogMemory {
  const end = jobs.ended.ship;
  const run = end ?? jobs.running.ship;
  const isOurs = run?.key.startsWith(`${before.key} `);
  const { resumedAt = -1, gaps = [] }: Partial<Shipping> = (isOurs && run?.progress) || {};
  const isLevel = resumedAt >= (run?.terms.situation.local?.revision ?? 0);
  const standing = isLevel || shipped > (before.failure?.shipped ?? Infinity) ? undefined : before.failure;
  const failure = isOurs && end?.failure ? { reason: end.failure.reason, atMs: end.atMs, shipped } : standing;
  const fresh = gaps.filter(({ last }) => last > (before.gapsNotedUpTo ?? 0));
  if (!run || fresh.length === 0) return failure === before.failure ? before : { ...before, failure };
  // A stand-in may have read those revisions in time, and have yet to ship them.
  const mayHaveStandIn = run.terms.overdueFromMs === undefined && Number(situation.members?.length) > 1;
  const dueAtMs = now.steadyMs + (mayHaveStandIn ? run.terms.maxDelayMs + HANDBACK_MS : 0);
  return { ...withBreaks(before, fresh, dueAtMs), failure, gapsNotedUpTo: Math.max(...fresh.map(({ last }) => last)) };
}

function withBreaks(memory: LogMemory, spans: readonly Hole[], dueAtMs: number): LogMemory {
  const { breaks = { spans: [], dueAtMs } } = memory;
  return { ...memory, breaks: { ...breaks, spans: [...breaks.spans, ...spans] } };
}

function afterBridge(before: LogMemory, { bridge }: JobNews['ended']): LogMemory {
  if (!bridge || bridge.key !== before.key || !before.breaks) return before;
  const spans = before.breaks.spans.slice(bridge.isDone ? bridge.terms.gaps.length : 0);
  const dueAtMs = bridge.atMs + (bridge.failure ? RETRY_AFTER_MS.bridging : 0);
  return { ...before, breaks: spans.length > 0 ? { spans, dueAtMs } : undefined };
}

function afterAudit(before: LogMemory, { audit }: JobNews['ended']): LogMemory {
  if (!audit || audit.key !== before.key || !(audit.isDone || audit.failure)) return before;
  const { holes = [], snapshotRevision = 0 } = audit.result ?? {};
  const memory = {
    ...before,
    audit: { atMs: audit.atMs, loss: audit.isDone ? describeHoles(holes) : before.audit?.loss },
  };
  const unbridged = holes.slice(-1).filter(({ last }) => last > snapshotRevision);
  return unbridged.length > 0 ? withBreaks(memory, unbridged, audit.atMs) : memory;
}

/** An audit takes no key, so it also works where drills cannot. */
function isAuditDue({ audit }: LogMemory, { situation, now }: Occasion): boolean {
  const everyMs = Math.min(
    audit?.loss ? AUDIT_EVERY_MS.otherwise : AUDIT_EVERY_MS.whole,
    situation.spec.snapshots.everySeconds * 1000,
  );
  return now.steadyMs - (audit?.atMs ?? -Infinity) >= everyMs;
}
