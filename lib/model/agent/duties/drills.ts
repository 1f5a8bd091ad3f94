import { wanted } from '../supervision';
import { turnAtMs, type Occasion, type Tended } from './turns';

const LOOK_AGAIN_AFTER_MS = 10_000;
/** A drill that failed is tried again this soon, so that a passing fault does not stand for a day. */
const RETRY_FAILED_AFTER_MS = 60 * 60_000;

export interface DrillMemory {
  /** Any member's. */
  readonly last?: { readonly atMs: number; readonly hasFailed: boolean };
  readonly endedAtMs?: number;
}

/** When its turn comes, a member looks whether another has held the drill, and holds it if not. */
export function tendDrills(before: DrillMemory, occasion: Occasion): Tended<DrillMemory> {
  const { situation, jobs, now } = occasion;
  const looked = jobs.ended.findDrill;
  const memory = {
    last: looked?.isDone ? looked.result : before.last,
    endedAtMs: (looked ?? jobs.ended.drill)?.atMs ?? before.endedAtMs,
  };
  const { findDrill, drill } = jobs.running;
  if (findDrill ?? drill) return { memory, duties: { findDrill: wanted(findDrill), drill: wanted(drill) } };

  const { drillEverySeconds } = situation.spec;
  // A deploy or a restore needs the disk's room and the machine's time more.
  if (drillEverySeconds === undefined || situation.gateOpen || situation.request) return { memory, duties: {} };
  const everyMs = Math.min(drillEverySeconds * 1000, memory.last?.hasFailed ? RETRY_FAILED_AFTER_MS : Infinity);
  if (turnAtMs(occasion, everyMs, memory.last?.atMs) > now.wallMs) return { memory, duties: {} };
  const duty = { key: '', terms: { situation } };
  if (looked?.isDone) return { memory, duties: { drill: duty } };
  const hasRested = now.steadyMs - (memory.endedAtMs ?? -Infinity) >= LOOK_AGAIN_AFTER_MS;
  return { memory, duties: hasRested ? { findDrill: duty } : {} };
}
