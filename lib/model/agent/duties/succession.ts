// Every member's part in making sure that one side is the primary. None of it needs the command, or the other side.
import { needsBackups } from '../../monitoring/figures';
import { placesOf } from '../../standby/config';
import type { Ruling, Switchover } from '../../standby/handover';
import type { ClusterRecord } from '../../state/record';
import { whyEnded } from '../decide/handover';
import type { SuccessionView } from '../decide/observation';
import { steppedDownOf, type Situation } from '../decide/situation';
import type { Duties } from '../jobs';
import { keyOf } from '../supervision';
import type { Occasion, Tended } from './turns';

/** Serving depends on nothing outside the cluster, so a start waits no longer for its first look. */
const FIRST_LOOK_MS = 3_000;
/** A primary that has been away may well have a successor, so it tries a failed or slow look again. */
const FIRST_LOOK_ON_RETURN_MS = 10_000;
/** Writers are refused meanwhile, and a switchover that goes well takes seconds. */
const LONGEST_FENCE_MS = 90_000;

export interface SuccessionMemory {
  readonly watch?: {
    readonly tenure: number;
    readonly sinceMs: number;
    readonly isReturning: boolean;
    readonly hasLooked: boolean;
  };
  readonly word?: SuccessionView['word'];
  readonly switchover?: { readonly id: string; readonly sinceMs: number; readonly ruling?: Ruling };
  /** The id of the promotion whose word the old primary has had time to read. */
  readonly announced?: string;
}

export function tendSuccession(
  before: SuccessionMemory,
  occasion: Occasion,
): Tended<SuccessionMemory> & { view: SuccessionView } {
  const { situation, jobs } = occasion;
  const { record, spec } = situation;
  const { watchSuccession: heard, announce: announced } = jobs.ended;
  const tenure = record.tenure ?? 0;
  const steppedDown = steppedDownOf(situation);
  const heardOf = heard?.result ? { ...heard.result, tenure: heard.terms.tenure } : before.word;
  const watches = needsBackups(situation) && !steppedDown && heardOf?.tenure !== tenure;
  const memory: SuccessionMemory = {
    watch: watches ? watching(before.watch, tenure, occasion) : undefined,
    word: heardOf,
    switchover: afterSettling(before.switchover, occasion),
    announced: announced?.isDone ? announced.terms.word.id : before.announced,
  };

  // The word cannot be taken back, so it waits until the promotion can no longer be given up.
  const word = record.restore ? undefined : record.succeeded;
  const place = spec.standby;
  const isFailing = jobs.running.announce?.progress?.hasFailed && jobs.running.announce.terms.word.id === word?.id;
  const isAnnounced = word !== undefined && memory.announced === word.id;
  const isAnnouncing = word !== undefined && place !== undefined && !isAnnounced && !isFailing;
  const isSuperseded = heardOf?.tenure === tenure && !steppedDown;
  return {
    memory,
    duties: {
      watchSuccession: watches ? watchDuty(situation, tenure) : undefined,
      settle: settling(memory.switchover, occasion),
      announce: word && place && { key: keyOf(word.id, place), terms: { situation, place, word } },
      // A member whose agent is gone does not close its port.
      standDown:
        steppedDown && !record.restore && holdsOwnData(situation)
          ? { key: keyOf(steppedDown.id, record.generation?.token), terms: { situation } }
          : undefined,
    },
    view: {
      holdsOpening: memory.watch?.hasLooked === false || isSuperseded || isAnnouncing,
      word: memory.word,
      ruling: memory.switchover?.ruling,
      isAnnounced,
    },
  };
}

/** It begins again, and so looks at once, as an outage begins and as it ends. */
function watchDuty(situation: Situation, tenure: number): Duties['watchSuccession'] {
  const { spec, missingState } = situation;
  const expectsStandby = spec.standby !== undefined;
  const key = keyOf(tenure, placesOf(spec.snapshots), expectsStandby, missingState !== undefined);
  return { key, terms: { situation, tenure, expectsStandby } };
}

function watching(
  before: SuccessionMemory['watch'],
  tenure: number,
  { situation, jobs, now }: Occasion,
): SuccessionMemory['watch'] {
  const isDown = situation.service.state === 'stopped' && situation.record.generation?.phase === 'live';
  const watch =
    before?.tenure === tenure ? before : { tenure, sinceMs: now.steadyMs, isReturning: isDown, hasLooked: false };
  const run = jobs.running.watchSuccession;
  const progress = run?.terms.tenure === tenure ? run.progress : undefined;
  const waitedMs = now.steadyMs - watch.sinceMs;
  const isOver = watch.isReturning
    ? progress?.hasRead || waitedMs >= FIRST_LOOK_ON_RETURN_MS
    : progress?.hasLooked || waitedMs >= FIRST_LOOK_MS;
  return { ...watch, hasLooked: watch.hasLooked || isOver };
}

function holdsOwnData({ disk, record, local }: Situation): boolean {
  return local !== undefined && disk.note.dataToken === record.generation?.token;
}

function switchoverOf({ promotion, fence }: ClusterRecord): Switchover | undefined {
  return promotion ?? fence?.switchover;
}

function afterSettling(
  before: SuccessionMemory['switchover'],
  { situation, jobs, now }: Occasion,
): SuccessionMemory['switchover'] {
  const id = switchoverOf(situation.record)?.id;
  if (id === undefined) return undefined;
  const { sinceMs, ruling } = before?.id === id ? before : { sinceMs: now.steadyMs, ruling: undefined };
  return { id, sinceMs, ruling: ruling ?? (jobs.ended.settle?.key === id ? jobs.ended.settle.result : undefined) };
}

/** To withdraw is always safe: it fails if the standby has taken over, and then that stands. */
function settling(memory: SuccessionMemory['switchover'], { situation, now }: Occasion): Duties['settle'] {
  const switchover = switchoverOf(situation.record);
  if (!switchover || !memory || memory.ruling) return undefined;
  const isOverdue = now.steadyMs - memory.sinceMs > LONGEST_FENCE_MS;
  const withdrawal =
    whyEnded(situation, switchover.id, 'The command ended before the standby took over.') ??
    (isOverdue ? 'The standby did not take over in time.' : undefined);
  return { key: switchover.id, terms: { situation, switchover, withdrawal } };
}
