import { setTimeout as sleep } from 'node:timers/promises';
import { currentRevision, read } from '../../etcd/kv';
import { PermanentError } from '../../model/errors';
import { ALL_KEYS } from '../../model/replication/key-range';
import { compareAuth, compareKeys, compareLeases, type Difference } from '../compare';
import type { LiveCopy } from './live-copy';

const LOOK_EVERY_MS = 50;
/** A source that is this slow to answer, as in an election, may be holding its writers up too. */
const STALL_MS = 500;

/** The copy is not what its source is, and following will not mend that. */
export class DifferenceError extends PermanentError {}

export interface CutoverTerms {
  /** In place of the silence that the source's own rhythm calls for. */
  readonly quietMs?: number;
  /** How long to wait for that silence. */
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  readonly say: (phase: string) => void;
}

/**
 * Shows that the source has gone quiet and that the copy equals it, then stops following. Returns their revision.
 *
 * Every key is compared first, while writers may still run. Each revision after that is checked as it is applied, so what
 * is left for the end takes no time that grows with the keys.
 */
export async function proveEqual(live: LiveCopy, terms: CutoverTerms): Promise<number> {
  const { source, copy, replayer, quiet } = live;
  const signal = AbortSignal.any([terms.signal, live.signal]);
  terms.say('catching up');
  while (!live.isCaughtUp) await sleep(LOOK_EVERY_MS, undefined, { signal });

  terms.say('comparing every key');
  const leases = new Set<string>();
  refuse(await compareAuth(source, copy));
  refuse(await compareKeys(source, copy, replayer.revision, leases));

  terms.say("waiting for the source's writers to stop");
  const giveUpAtMs = performance.now() + terms.timeoutMs;
  for (let answeringSinceMs = -Infinity; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
    const askedAtMs = performance.now();
    const revision = await currentRevision(source);
    const nowMs = performance.now();
    if (nowMs - askedAtMs > STALL_MS) answeringSinceMs = nowMs;
    const neededMs = terms.quietMs ?? quiet.neededMs;
    const isQuiet =
      revision === replayer.revision && Math.min(quiet.silentMs(nowMs), nowMs - answeringSinceMs) >= neededMs;
    const obstacle = isQuiet
      ? await live.betweenRevisions(() => finish(live, revision, leases))
      : `The source is still being written to: at revision ${revision}, it has not been quiet for ${Math.round(neededMs / 100) / 10} s.`;
    if (obstacle === null) return revision;
    if (nowMs > giveUpAtMs) throw new Error(obstacle);
  }
}

/** Null if all is equal. Otherwise what stands in the way, and may yet pass. */
async function finish(live: LiveCopy, revision: number, leases: ReadonlySet<string>): Promise<string | null> {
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

function refuse(difference: Difference | undefined): void {
  if (difference) throw new DifferenceError(difference.message);
}
