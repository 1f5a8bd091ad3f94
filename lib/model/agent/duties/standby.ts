// One member of a standby applies the log, and all keep its leases alive.
import type { StandbyReport } from '../../standby/report';
import { followerOf, isInReserve, isStandby, STANDBY_HAS_LEFT } from '../../standby/role';
import type { StandbyView } from '../decide/observation';
import type { Situation } from '../decide/situation';
import { holdsStandby, hurryAskedFor } from '../decide/standby';
import type { Duties, Proving, StandingBy } from '../jobs';
import { keyOf, wanted } from '../supervision';
import type { Occasion, Tended } from './turns';

/** Each try lists the whole log. */
const RETRY_AFTER_MS = { least: 1_000, most: 30_000 };
/** A lock's holder can renew it on the old primary until that has closed its ports. */
const LEASES_OUTLAST_MS = 30_000;

export interface StandbyMemory {
  /** Of the generation that the next five are about. */
  readonly token?: string;
  readonly progress?: StandingBy;
  readonly trouble?: StandbyReport['trouble'];
  readonly endedAtMs?: number;
  readonly troubledSinceMs?: number;
  readonly takeOver?: {
    readonly id: string;
    readonly progress?: Proving;
    readonly failure?: string;
    readonly isOver?: boolean;
  };
  readonly wasStandbyAtMs?: number;
  readonly withoutQuorumSinceMs?: number;
}

export function tendStandingBy(
  before: StandbyMemory,
  occasion: Occasion,
): Tended<StandbyMemory> & { view: StandbyView } {
  const { situation, jobs, now } = occasion;
  const { record, members } = situation;
  const token = record.generation?.token;
  const own = before.token === token ? before : { token };
  const lacksQuorum = isInReserve(record) && !members && !record.restore;
  const memory: StandbyMemory = {
    ...afterRun(own, occasion),
    takeOver: takingOver(own, occasion),
    wasStandbyAtMs: isStandby(record) ? now.steadyMs : own.wasStandbyAtMs,
    withoutQuorumSinceMs: lacksQuorum ? (own.withoutQuorumSinceMs ?? now.steadyMs) : undefined,
  };
  const isJustPromoted = now.steadyMs - (memory.wasStandbyAtMs ?? -Infinity) < LEASES_OUTLAST_MS;
  const keepsLeases =
    holdsStandby(situation) || (isJustPromoted && !isStandby(record) && situation.local !== undefined);
  return {
    memory,
    duties: {
      keepLeases: keepsLeases ? { key: String(token), terms: { situation } } : undefined,
      standBy: standingBy(memory, occasion),
      takeOver: takeOverDuty(memory, situation),
    },
    view: {
      report:
        isStandby(record) && followerOf(record) === situation.self.volumeId ? reportOf(memory, occasion) : undefined,
      isFollowing: jobs.running.standBy !== undefined,
      revoked: isStandby(record) ? wanted(jobs.running.standBy)?.progress?.revoked : undefined,
      secondsWithoutQuorum: (now.steadyMs - (memory.withoutQuorumSinceMs ?? now.steadyMs)) / 1000,
    },
  };
}

function standingBy(
  { token, trouble, endedAtMs = -Infinity, troubledSinceMs }: StandbyMemory,
  { situation, jobs, now }: Occasion,
): Duties['standBy'] {
  const { record, spec, self, listed, missingState } = situation;
  const { standby } = spec;
  const isFollower = isStandby(record) && followerOf(record) === self.volumeId && !record.restore;
  if (!standby || !isFollower || trouble?.kind === 'lost' || situation.service.state !== 'running') return undefined;
  const asked = hurryAskedFor(situation);
  const keepsFrom = asked?.kind === 'takeOver' ? asked.survey.revision : undefined;
  const terms = { situation, standby, hurry: asked && { id: asked.id, kind: asked.kind, keepsFrom } };
  const duty = { key: `${token} ${keyOf(standby)}`, terms };
  if (wanted(jobs.running.standBy)?.key === duty.key) return duty;
  // Without the record it cannot know that the cluster is still closed. In a switchover, a write now could follow the ruling.
  const mayBegin = holdsStandby(situation) && listed?.healthy && !missingState && !record.promotion;
  const pauseMs =
    troubledSinceMs !== undefined && !asked ? Math.min(now.steadyMs - troubledSinceMs, 2 * RETRY_AFTER_MS.most) / 2 : 0;
  return mayBegin && now.steadyMs - endedAtMs >= Math.max(pauseMs, RETRY_AFTER_MS.least) ? duty : undefined;
}

function afterRun(before: StandbyMemory, { jobs, situation, now }: Occasion): StandbyMemory {
  const end = jobs.ended.standBy;
  const run = end ?? jobs.running.standBy;
  if (!run?.key.startsWith(`${before.token} `)) return before;
  const { progress = before.progress } = run;
  const reason = end?.failure?.reason ?? run.progress?.problem;
  const passing = reason === undefined ? undefined : ({ kind: 'passing', reason } as const);
  // A run that has yet to read the log has not shown that the trouble is over.
  const trouble = end?.result
    ? ({ kind: 'lost', reason: end.result } as const)
    : (passing ?? (run.progress ? undefined : before.trouble));
  const isOwn = followerOf(situation.record) === situation.self.volumeId;
  const troubledSinceMs = isOwn && trouble ? (before.troubledSinceMs ?? now.steadyMs) : undefined;
  return { ...before, progress, trouble: isOwn ? trouble : undefined, troubledSinceMs, endedAtMs: end?.atMs };
}

function takingOver({ takeOver: before }: StandbyMemory, { situation, jobs }: Occasion): StandbyMemory['takeOver'] {
  const request = hurryAskedFor(situation);
  if (request?.kind !== 'takeOver') return undefined;
  const { id } = request;
  if (before?.id !== id) {
    const isInterrupted = situation.record.promotion?.id === id;
    return isInterrupted ? { id, isOver: true, failure: 'The member was interrupted while it took over.' } : { id };
  }
  const end = wanted(jobs.ended.takeOver);
  const run = end ?? wanted(jobs.running.takeOver);
  return run?.key === id
    ? { id, progress: run.progress, failure: end?.failure?.reason, isOver: end !== undefined }
    : before;
}

function takeOverDuty({ takeOver }: StandbyMemory, situation: Situation): Duties['takeOver'] {
  const request = hurryAskedFor(situation);
  if (!takeOver || takeOver.isOver || request?.kind !== 'takeOver' || !isStandby(situation.record)) return undefined;
  const { promotion } = situation.record;
  return {
    key: request.id,
    terms: { situation, request, switchover: promotion?.id === request.id ? promotion : undefined },
  };
}

function reportOf(
  { token = '', progress, trouble, takeOver }: StandbyMemory,
  { situation, now }: Occasion,
): StandbyReport {
  const { applied, logged, caughtUpFor, hasAuth, levelAtMs } = progress ?? {};
  return {
    token,
    applied,
    logged,
    caughtUpFor,
    hasAuth,
    lagSeconds: levelAtMs === undefined ? undefined : Math.max(0, now.wallMs - levelAtMs) / 1000,
    trouble: situation.spec.standby ? trouble : { kind: 'passing', reason: STANDBY_HAS_LEFT },
    takeOver: takeOver && {
      id: takeOver.id,
      phase: takeOver.progress?.phase ?? 'beginning',
      wantsFence: takeOver.progress?.fence === 'wanted' || undefined,
      failure: takeOver.failure,
    },
  };
}
