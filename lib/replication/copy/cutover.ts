import { setTimeout as sleep } from 'node:timers/promises';
import { currentRevision, read } from '../../etcd/kv';
import { PermanentError } from '../../model/errors';
import { ALL_KEYS } from '../../model/replication/key-range';
import { compareAuth, compareKeys, compareLeases, type Difference } from '../compare';
import { firstWrite } from './first-write';
import type { LiveCopy } from './live-copy';

const LOOK_EVERY_MS = 50;
/** A source that is this slow to answer, as in an election, may be holding its writers up too. */
const STALL_MS = 500;
/** Writers are refused meanwhile, and the copy was level a moment before. */
const CATCH_UP_UNDER_FENCE_MS = 30_000;

/** The copy is not what its source is, and following will not mend that. */
export class DifferenceError extends PermanentError {}

/** Fences the side that is handing over, and checks it at its last revision. Returns that, or lifts the fence and throws. */
export type UnderFence = (check: (revision: number) => Promise<void>) => Promise<number>;

export interface ProofTools {
  readonly signal: AbortSignal;
  readonly say: (phase: string) => void;
  readonly underFence: UnderFence;
}

export interface CutoverTerms {
  /** False if the operator's word and the source's silence must do. */
  readonly fences: boolean;
  /** The silence to wait for. With no fence it is by default what the source's own rhythm calls for. */
  readonly quietMs?: number;
  /** How long to wait for that silence. */
  readonly timeoutMs: number;
}

/**
 * Shows that the source takes no more writes and that the copy equals it, then stops following. Returns their revision.
 *
 * Every key is compared first, while writers may still run. Each revision after that is checked as it is applied, so what
 * is left for the end takes no time that grows with the keys.
 */
export async function proveEqual(live: LiveCopy, terms: CutoverTerms, tools: ProofTools): Promise<number> {
  const { source, copy, replayer } = live;
  const signal = AbortSignal.any([tools.signal, live.signal]);
  const catchUp = async (): Promise<void> => {
    tools.say('catching up');
    while (!live.isCaughtUp) await sleep(LOOK_EVERY_MS, undefined, { signal });
  };
  await catchUp();

  tools.say('comparing every key');
  const leases = new Set<string>();
  refuse(await compareAuth(source, copy));
  refuse(await compareKeys(source, copy, replayer.revision, leases, signal));
  signal.throwIfAborted();
  const finishAt = async (revision: number): Promise<Obstacle> => {
    const obstacle = await live.betweenRevisions(() => finish(live, revision, leases));
    return obstacle === undefined ? 'The copy has stopped following.' : obstacle;
  };

  if (!terms.fences || terms.quietMs !== undefined) {
    tools.say("waiting for the source's writers to stop");
    const revision = await untilQuiet(live, terms, signal, terms.fences ? () => Promise.resolve(null) : finishAt);
    if (!terms.fences) return revision;
  }
  await catchUp();
  return tools.underFence(async (revision) => {
    const giveUpAtMs = performance.now() + CATCH_UP_UNDER_FENCE_MS;
    while (replayer.revision < revision) {
      if (performance.now() > giveUpAtMs) throw new Error(`The copy did not reach revision ${revision} in time.`);
      await sleep(LOOK_EVERY_MS, undefined, { signal });
    }
    const obstacle = await finishAt(revision);
    if (obstacle !== null) throw new Error(obstacle);
  });
}

/** Null if there is none. One may yet pass. */
type Obstacle = string | null;

async function untilQuiet(
  { source, replayer, quiet }: LiveCopy,
  { quietMs, timeoutMs }: CutoverTerms,
  signal: AbortSignal,
  onQuiet: (revision: number) => Promise<Obstacle>,
): Promise<number> {
  const giveUpAtMs = performance.now() + timeoutMs;
  for (let answeringSinceMs = -Infinity; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
    const askedAtMs = performance.now();
    const revision = await currentRevision(source);
    const nowMs = performance.now();
    if (nowMs - askedAtMs > STALL_MS) answeringSinceMs = nowMs;
    const neededMs = quietMs ?? quiet.neededMs;
    const isQuiet =
      revision === replayer.revision && Math.min(quiet.silentMs(nowMs), nowMs - answeringSinceMs) >= neededMs;
    const obstacle = isQuiet
      ? await onQuiet(revision)
      : `The source is still being written to: at revision ${revision}, it has not been quiet for ${Math.round(neededMs / 100) / 10} s.`;
    if (obstacle === null) return revision;
    if (nowMs > giveUpAtMs) throw new Error(obstacle);
  }
}

async function finish(live: LiveCopy, revision: number, leases: ReadonlySet<string>): Promise<Obstacle> {
  const { source, copy } = live;
  await live.reconcileLeases();
  const [lease, auth, ...counts] = await Promise.all([
    compareLeases(source, copy, leases),
    compareAuth(source, copy),
    ...[source, copy].map(async (side) => (await read(side, { ...ALL_KEYS, revision, countOnly: true })).count),
  ]);
  refuse(auth);
  if (counts[0] !== counts[1])
    throw new DifferenceError(`The source has ${counts[0]} keys, and the copy ${counts[1]}.`);
  if (lease) return lease.message;
  if ((await currentRevision(source)) !== revision) return 'The source is still being written to.';
  live.stop();
  return null;
}

/** Shows that a copy has taken nothing since its cutover that its source lacks, and leaves it fenced. */
export async function proveUnwritten(
  { source, copy }: Pick<LiveCopy, 'source' | 'copy'>,
  cutoverRevision: number,
  { signal, underFence }: ProofTools,
): Promise<number> {
  let after = cutoverRevision;
  const checkUpTo = async (upTo: number): Promise<void> => {
    const written = await firstWrite(copy, { after, upTo, signal });
    const loss = written
      ? `The cluster has been written to, from revision ${written}.`
      : (await compareAuth(source, copy))?.message;
    if (loss) throw new Error(`${loss} Going back would lose that.`);
    after = upTo;
  };
  // First with no fence, so that a cluster that is in use is not disturbed.
  await checkUpTo(await currentRevision(copy));
  return underFence(checkUpTo);
}

function refuse(difference: Difference | undefined): void {
  if (difference) throw new DifferenceError(difference.message);
}
