// The seed of a copy follows its source, in runs that end with trouble or with a cutover's proof.
import type { CopyReport } from '../../replication/copy';
import type { RequestOf } from '../../state/operator-request';
import { cutoverAskedFor, followsSource } from '../decide/copy';
import type { Following, FollowingFailure } from '../jobs';
import type { Now } from '../readings';
import { keyOf, wanted } from '../supervision';
import { beginProof, hasLapsed, proofDuty, reportOfProof, updateProof, type ProofMemory } from './proof';
import type { Occasion, Tended } from './turns';

const RETRY_AFTER_MS = 1_000;
/** Each new copy has the source send its whole database. */
const REST_MS = 10 * 60_000;

export interface CopyMemory {
  /** Of the generation that is the copy. */
  readonly token: string;
  readonly hasCaughtUp: boolean;
  readonly trouble?: CopyReport['trouble'];
  /** These two are of the latest run. */
  readonly following?: Following;
  readonly endedAtMs?: number;
  readonly proof?: ProofMemory;
}

export function tendFollowing(before: CopyMemory | undefined, occasion: Occasion): Tended<CopyMemory | undefined> {
  const { situation, jobs, now } = occasion;
  const {
    record: { generation },
    spec: { sourceCluster: source },
    missingState,
  } = situation;
  const mayFollow = source !== undefined && followsSource(situation);
  const kept = generation?.phase === 'forming' && before?.token === generation.token ? before : undefined;
  if (!generation || !(kept ?? mayFollow)) return { memory: undefined, duties: {} };

  const { token } = generation;
  const memory = withProof(afterRun(kept ?? { token, hasCaughtUp: false }, occasion), occasion, mayFollow);
  const prove = proofDuty(memory.proof, situation);
  if (!source || memory.trouble?.kind === 'lost') return { memory, duties: { prove } };
  const follow = { key: `${token} ${keyOf(source)}`, terms: { situation, source } };
  // A run that began with the record at hand goes on without it: only this member can record the cutover.
  if (wanted(jobs.running.follow)?.key === follow.key)
    return { memory, duties: { prove, follow: mayFollow || missingState ? follow : undefined } };
  // A proof rests on the copy standing still.
  const isPaused = memory.proof ?? now.steadyMs - (memory.endedAtMs ?? -Infinity) < RETRY_AFTER_MS;
  return mayFollow && !isPaused ? { memory: withoutRun(memory), duties: { follow } } : { memory, duties: { prove } };
}

function withoutRun({ token, hasCaughtUp, trouble }: CopyMemory): CopyMemory {
  return { token, hasCaughtUp, trouble };
}

function afterRun(before: CopyMemory, { jobs }: Occasion): CopyMemory {
  const end = jobs.ended.follow;
  const run = end ?? jobs.running.follow;
  if (!run?.key.startsWith(`${before.token} `)) return before;
  const following = run.progress;
  const standing = before.trouble?.kind === 'lost' ? before.trouble : undefined;
  return {
    ...before,
    following,
    hasCaughtUp: before.hasCaughtUp || following?.live?.isCaughtUp === true,
    trouble: standing ?? (end?.result && troubleOf(end.result)) ?? (following?.live ? undefined : before.trouble),
    endedAtMs: end?.atMs,
  };
}

function troubleOf({ reason, isPermanent, cause }: FollowingFailure): CopyReport['trouble'] {
  if (cause === 'compacted')
    return { kind: 'lost', reason: `The source compacts too fast: have it keep more history. ${reason}` };
  return { kind: cause === 'differs' ? 'lost' : isPermanent ? 'lasting' : 'passing', reason };
}

function withProof(memory: CopyMemory, occasion: Occasion, mayFollow: boolean): CopyMemory {
  const request = cutoverAskedFor(occasion.situation);
  const proof = updateProof(memory.proof, request, occasion);
  if (proof && hasLapsed(proof, occasion)) return withoutRun(memory);
  if (proof) return memory.proof?.end ? memory : afterProof(memory, proof);
  // A run that is still connecting has yet to show which way it goes, and so has the next after one that was only stopped.
  const hasShown = memory.endedAtMs === undefined ? memory.following?.live : memory.trouble;
  return {
    ...memory,
    proof: request && mayFollow && hasShown ? beginProof(request, occasion, whyUnprovable(memory, request)) : undefined,
  };
}

function whyUnprovable(
  { following, endedAtMs, trouble }: CopyMemory,
  { sourceIsGone }: RequestOf<'cutover'>,
): string | undefined {
  if (sourceIsGone)
    return following?.hasReachedSource ? 'The source answers, so leave out --source-is-gone.' : undefined;
  return endedAtMs === undefined ? undefined : notFollowing(trouble?.reason);
}

function notFollowing(reason = ''): string {
  return `The copy is not following. ${reason}`.trim();
}

function afterProof(memory: CopyMemory, proof: ProofMemory): CopyMemory {
  const { end } = proof;
  if (!end || 'revision' in end) return { ...memory, proof };
  const failing = (failure: string): ProofMemory => ({ ...proof, end: { ...end, failure } });
  if (!end.isLost)
    return { ...memory, proof: end.hasStopped ? failing(notFollowing(memory.trouble?.reason ?? end.failure)) : proof };
  return {
    ...memory,
    trouble: { kind: 'lost', reason: end.failure },
    proof: failing(`${end.failure} The source is being copied again: cut over once that has caught up.`),
  };
}

export function reportOfCopy(
  { token, following, hasCaughtUp, trouble, endedAtMs, proof }: CopyMemory,
  now: Now,
): CopyReport {
  const hasRested = now.steadyMs - (endedAtMs ?? Infinity) > REST_MS;
  return {
    token,
    ...following?.live,
    hasCaughtUp,
    trouble,
    hasRested,
    knowsFences: true,
    cutover: proof && reportOfProof(proof),
  };
}
