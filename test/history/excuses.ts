import { instant, overlap, widen, type Life, type Span, type Trouble } from './record';

/** For an upload, beyond the log's `maxDelay`. */
const UPLOAD_MS = 1_000;
/** How much longer the shipper waits for a stand-in to fill a gap, before it takes a snapshot. */
const HANDBACK_MS = 5_000;
/** From a trouble's end until the shipper has caught up. After a failure it pauses first. */
const RECOVERY_MS: Record<Trouble['kind'], number> = { blind: 1_500, standIn: 1_500, s3: 3_500 };

/** A stretch in which a restore may be refused. */
export interface Excuse extends Span {
  readonly why: string;
  /** The revisions themselves were logged, so each can be asked for by its number. */
  readonly isOnlyForTimes?: boolean;
}

/** The only causes for a refusal. Errors from S3, a lost stand-in and a compaction are none by themselves. */
export function excusesOf(life: Life): Excuse[] {
  const firstSnapshotMs = life.snapshots[0]?.toMs ?? Infinity;
  const blind = blindStretches(life).map((stretch): Excuse => {
    const hidesAccess = life.accessChanges.slice(1).some((change) => overlap(change, stretch));
    const why = hidesAccess ? 'access changed while no agent looked' : 'no agent saw the times';
    return { ...fromWriteBefore(life, stretch), why, isOnlyForTimes: !hidesAccess };
  });
  const settled = life.revisions.find(({ revision }) => revision === life.settledRevision);
  const tail = { fromMs: unshippedSince(life, life.toMs), toMs: Infinity };
  return [
    { fromMs: -Infinity, toMs: firstSnapshotMs, why: 'before the first snapshot' },
    ...blind,
    ...compactedStretches(life).map((each) => ({ ...fromWriteBefore(life, each), why: 'compacted before it shipped' })),
    settled
      ? { fromMs: settled.fromMs, toMs: Infinity, why: 'after the last write', isOnlyForTimes: true }
      : { ...fromWriteBefore(life, tail), why: 'the generation ended' },
  ];
}

/** When what happened may have been seen by no agent that lived to ship it. */
export function blindStretches(life: Life): Span[] {
  const shippers = life.troubles.filter(({ kind }) => kind !== 'standIn').map(lagOf);
  return life.troubles
    .filter((each) => each.kind === 'blind' || (each.kind === 'standIn' && shippers.some((lag) => overlap(lag, each))))
    .map((each) => ({ fromMs: unshippedSince(life, each.fromMs), toMs: lagOf(each).toMs }));
}

/** The shipper reads each revision at once, so a compaction can overtake only one that is in trouble. */
function compactedStretches(life: Life): Span[] {
  const troubles = life.troubles.filter(({ kind }) => kind !== 'standIn');
  return life.compactions.flatMap((compaction) => {
    const met = troubles.filter((each) => overlap(widen(lagOf(each), life.maxDelayMs + UPLOAD_MS, 0), compaction));
    if (met.length === 0) return [];
    const lag = { fromMs: compaction.fromMs, toMs: Math.max(...met.map((each) => lagOf(each).toMs)) };
    const waitedUntilMs = lag.toMs + life.maxDelayMs + HANDBACK_MS;
    return { fromMs: unshippedSince(life, compaction.fromMs), toMs: Math.max(waitedUntilMs, mendedAt(life, lag)) };
  });
}

/** When a snapshot followed a gap that arose in `lag`. If the agents took none, there was no gap, unless S3 kept them from it. */
function mendedAt({ snapshots, troubles }: Life, lag: Span): number {
  const later = snapshots.filter(({ fromMs }) => fromMs >= lag.fromMs);
  const own = later.filter(({ wasAskedFor }) => !wasAskedFor);
  const wasHindered = troubles.some((each) => each.kind === 's3' && overlap(each, lag));
  const mending = wasHindered
    ? (own[0] ?? later.find(({ fromMs }) => fromMs > lag.toMs) ?? instant(Infinity))
    : (own.findLast(({ fromMs }) => fromMs <= lag.toMs) ?? own[0]);
  return mending ? mending.toMs + RECOVERY_MS.blind : 0;
}

function lagOf(trouble: Trouble): Span {
  return widen(trouble, 0, RECOVERY_MS[trouble.kind]);
}

/** At `atMs`, all that was written before the result had been shipped. */
function unshippedSince(life: Life, atMs: number): number {
  const earlier = life.troubles.find(
    (each) => each.kind !== 'standIn' && each.fromMs < atMs && overlap(lagOf(each), instant(atMs)),
  );
  return earlier ? unshippedSince(life, earlier.fromMs) : atMs - life.maxDelayMs - UPLOAD_MS;
}

/** An idle log says nothing, so of a write whose time is lost it knows only that it followed the one before. */
function fromWriteBefore(life: Life, { fromMs, toMs }: Span): Span {
  return { fromMs: life.revisions.findLast((each) => each.toMs <= fromMs)?.fromMs ?? life.fromMs, toMs };
}
