// What `decide` must know of the past, to compact and to defragment.
import { defragmentNeed, whyNoRoom } from '../../upkeep/space';
import type { EtcdStatus, UpkeepView } from '../decide/observation';
import type { Situation } from '../decide/situation';
import { isDefragmentDue } from '../decide/upkeep';
import type { Occasion } from './turns';

/** Time for watchers, the change log's among them, to read a revision before it is compacted. */
const COMPACT_AFTER_MS = 10_000;
/** Time for it to be compacted. */
const DEFRAGMENT_AFTER_MS = 30_000;

/** A full database's revision is offered once, a while after it was first seen. */
interface Ripening {
  readonly seen?: { readonly revision: number; readonly ripeAtMs: number };
  readonly used?: number;
}

export interface SpaceMemory {
  readonly fragmentedSinceMs?: number;
  readonly lastDefragment?: { readonly atMs: number; readonly tookSeconds: number; readonly failure?: string };
  readonly toCompact?: Ripening;
  readonly toDefragment?: Ripening;
}

function ripe({ seen }: Ripening = {}, nowMs: number): number | undefined {
  return seen && nowMs >= seen.ripeAtMs ? seen.revision : undefined;
}

function usedAt(before: Ripening | undefined, atMs: number): Ripening | undefined {
  const used = ripe(before, atMs);
  return used === undefined ? before : { used };
}

function ripening({ seen, used }: Ripening = {}, { alarms, revision }: EtcdStatus, ripeAtMs: number): Ripening {
  // After a restore the database can be full again at the very revision.
  if (!alarms.includes('NOSPACE')) return {};
  return { used, seen: revision === used ? undefined : (seen ?? { revision, ripeAtMs }) };
}

function afterStep(
  before: SpaceMemory,
  {
    jobs: {
      ended: { step: end },
    },
  }: Occasion,
): SpaceMemory {
  const kind = end?.terms.step.kind;
  if (end?.isDone && kind === 'compact') return { ...before, toCompact: usedAt(before.toCompact, end.atMs) };
  if (!end || kind !== 'defragment') return before;
  return {
    ...before,
    lastDefragment: { atMs: end.atMs, tookSeconds: end.tookMs / 1000, failure: end.failure?.reason },
    toDefragment: end.isDone ? usedAt(before.toDefragment, end.atMs) : before.toDefragment,
  };
}

export function noteSpace(before: SpaceMemory, occasion: Occasion): SpaceMemory {
  const { local, record } = occasion.situation;
  const { steadyMs } = occasion.now;
  const memory = afterStep(before, occasion);
  if (!local) return memory;
  const needsRoom = defragmentNeed(local, record.settings.quotaBytes) ?? local.alarms.includes('NOSPACE');
  return {
    fragmentedSinceMs: needsRoom ? (memory.fragmentedSinceMs ?? steadyMs) : undefined,
    lastDefragment: memory.lastDefragment,
    toCompact: ripening(memory.toCompact, local, steadyMs + COMPACT_AFTER_MS),
    toDefragment: ripening(memory.toDefragment, local, steadyMs + DEFRAGMENT_AFTER_MS),
  };
}

export function upkeepViewOf(memory: SpaceMemory, divergedIds: readonly string[], { jobs, now }: Occasion): UpkeepView {
  const { steadyMs } = now;
  const { fragmentedSinceMs = steadyMs, lastDefragment: last } = memory;
  return {
    fragmentedForSeconds: (steadyMs - fragmentedSinceMs) / 1000,
    lastDefragment: last && { ...last, secondsAgo: (steadyMs - last.atMs) / 1000 },
    compactableRevision: ripe(memory.toCompact, steadyMs),
    mayHaveUncountedRoom: ripe(memory.toDefragment, steadyMs) !== undefined,
    isDefragmenting: jobs.running.step?.terms.step.kind === 'defragment',
    divergedIds,
  };
}

/** Why space that could be had is not. */
export function spaceProblem(
  { fragmentedSinceMs, lastDefragment }: SpaceMemory,
  situation: Situation,
): string | undefined {
  const { local, disk, members = [] } = situation;
  if (!local || fragmentedSinceMs === undefined) return undefined;
  const noRoom = isDefragmentDue(situation, local, members.length) ? whyNoRoom(local, disk.freeBytes) : undefined;
  const obstacle = noRoom ?? lastDefragment?.failure;
  return obstacle && `it cannot defragment: ${obstacle}`;
}
