import type { Snapshot } from './manifest';
import type { Retention } from './prune-job';
import { lineageOf } from './series';

/** How much of an ISO time names each tier's period. */
const TIERS = { hourly: 13, daily: 10, monthly: 7 } as const;

export type Reason = 'last' | keyof typeof TIERS | 'pinned' | 'last before a restore';

/** A daily, monthly or pinned snapshot stands alone, or the log would have to reach back as far. */
export function keepsLog(reason: Reason | 'locked'): boolean {
  return ['last', 'hourly', 'last before a restore', 'locked'].includes(reason);
}

/** A snapshot's own time can be forged, and the store's is reset by a copy. What either would keep is kept. */
const CLOCKS: ((snapshot: Snapshot) => number)[] = [
  ({ manifest }) => Date.parse(manifest.createdAt),
  ({ storedAtMs }) => storedAtMs,
];

/**
 * Why each snapshot is kept. Those with no reason may go. Takes whole snapshots, newest first, and judges each
 * cluster's apart. The present time plays no part, so nothing expires while snapshots are failing.
 */
export function reasonsToKeep(snapshots: readonly Snapshot[], retention: Retention): Map<Snapshot, Reason[]> {
  const reasons = new Map(snapshots.map((snapshot): [Snapshot, Reason[]] => [snapshot, []]));
  const keep = (reason: Reason, kept: readonly (Snapshot | undefined)[]): void => {
    for (const snapshot of new Set(kept)) if (snapshot) reasons.get(snapshot)?.push(reason);
  };
  for (const lineage of new Set(snapshots.map(lineageOf))) {
    const own = snapshots.filter((snapshot) => lineageOf(snapshot) === lineage);
    keep('last', own.slice(0, Math.max(1, retention.last)));
    for (const tier of ['hourly', 'daily', 'monthly'] as const) {
      const firsts = CLOCKS.flatMap((clock) => firstOfEachPeriod(own, clock, TIERS[tier]).slice(0, retention[tier]));
      keep(tier, firsts);
    }
    keep('last before a restore', [own.find(({ series }) => series !== own[0]?.series)]);
  }
  const pinned = snapshots.filter((snapshot) => snapshot.pinned);
  keep('pinned', pinned);
  return reasons;
}

/** Latest period first. A period keeps its first snapshot, because no number of later ones can take that place. */
function firstOfEachPeriod(own: readonly Snapshot[], clock: (each: Snapshot) => number, length: number): Snapshot[] {
  const firsts = new Map<string, Snapshot>();
  for (const snapshot of [...own].reverse().sort((a, b) => clock(a) - clock(b))) {
    const period = new Date(clock(snapshot)).toISOString().slice(0, length);
    if (!firsts.has(period)) firsts.set(period, snapshot);
  }
  return [...firsts.values()].reverse();
}

/** Far longer than any upload takes. */
const ORPHAN_AFTER_MS = 24 * 60 * 60_000;

/**
 * Whether a file with no manifest is what a killed upload left. Nothing in it says whose it is, so its series must be
 * wholly that of the cluster being pruned, and have had a whole snapshot, at least as far on, a day later.
 */
export function isAbandoned(
  file: { readonly series: number; readonly revision: number; readonly storedAtMs: number },
  everyones: readonly Snapshot[],
  owner?: string,
): boolean {
  const series = everyones.filter((snapshot) => snapshot.series === file.series);
  const supersedes = ({ manifest, storedAtMs }: Snapshot): boolean =>
    manifest.revision >= file.revision && storedAtMs >= file.storedAtMs + ORPHAN_AFTER_MS;
  return series.some(supersedes) && (owner === undefined || series.every(({ manifest }) => manifest.owner === owner));
}
