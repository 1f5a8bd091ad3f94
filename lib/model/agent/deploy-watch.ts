// Follows a deploy from the moment a new spec appears until the stack is idle, and asks nothing between deploys.
import { isBusy, isMovingForward, isRollingBack } from '../deploy/stack-status';
import type { Attempt, WaitState } from '../heartbeat/formats';
import { valueOf, type Known } from '../known';
import type { Spec } from '../state/spec';
import type { Observation } from './decide/observation';
import { keyOf } from './supervision';

/** Each is multiplied by the number of members, so that between steps a cluster makes 0.58 calls a second in all. */
const PACE_MS = { wait: 3_000, stack: 8_000, group: 8_000 };
/** Quicker, since groups may roll back as soon as the undoing is over. That makes 0.92 calls a second. */
const UNDOING_PACE_MS = 1_500;
/** Also the pace of looks at the waits' objects in S3, which show most of a deploy's steps before CloudFormation is asked. */
const FIRST_PAUSE_MS = 1_000;

export type WaitName = 'machines' | 'gate';

/** What a question asks, and so the type of its answer. */
export interface Answers {
  stack: string;
  /** The status of the resource `logicalId`. */
  resource: string;
  /** The latest attempt of the wait `name`, and whether that has an outcome. */
  attempt: { readonly attempt: Attempt; readonly settled: boolean };
  links: WaitState;
}

export type Subject =
  | { readonly about: 'stack' }
  | { readonly about: 'resource'; readonly logicalId: string }
  | { readonly about: 'attempt'; readonly name: WaitName }
  | { readonly about: 'links'; readonly name: WaitName; readonly attempt: Attempt };

/** All of an account's tools share CloudFormation's rate limit, so each answer stands for a while. A failure does too. */
export interface Question<Answer = never> {
  readonly subject: Subject;
  readonly topic: string;
  /** What is known without asking. Other terms make it a new question. */
  readonly terms: string;
  readonly standsMs: number;
  /** Whether this answer is about to change, so that it is asked for again soon, and then less and less often. */
  readonly isPassing?: (answer?: Answer) => boolean;
  readonly isFinal?: (answer?: Answer) => boolean;
  /** The deploy can be told without it. */
  readonly isOptional?: boolean;
}

/** The last answer on each topic. */
export type Heard = Readonly<
  Record<string, { terms: string; answer: Known<unknown>; pauseMs: number; dueAtMs: number }>
>;

export interface OpenWait {
  readonly name: WaitName;
  readonly attempt: Attempt;
  readonly link: string;
  /** It has an outcome, which CloudFormation has yet to act on. */
  readonly settled: boolean;
}

export interface Deploy {
  readonly stackStatus: string;
  /** The wait that CloudFormation is on or, with `pending`, is about to begin. */
  readonly wait?: OpenWait | 'pending';
  /** The spec resource is holding a rollback up, for the agents to undo their part. */
  readonly awaitsUndoing?: boolean;
  /** This member's group waits for a signal. It does before the machine that is to send one has booted. */
  readonly groupWaits?: boolean;
}

export interface DeployWatch {
  readonly heard: Heard;
  /** Undefined when there is none, and when CloudFormation cannot be asked. */
  readonly current?: Deploy;
  /** Why a question went unanswered. */
  readonly failure?: string;
  readonly finishedAttempt?: string;
  readonly signalledAttempt?: string;
  readonly groupWaiting?: { readonly attempt: string; readonly sinceMs: number };
}

/** Yields questions, and is given their answers. */
type Inquiry<T> = Generator<Question, T, unknown>;

function* ask<About extends keyof Answers>(
  question: Question<Answers[About]> & { readonly subject: { readonly about: About } },
): Inquiry<Answers[About] | undefined> {
  return (yield question) as Answers[About] | undefined;
}

/** Undefined once the stack is idle. */
function* inquire(
  { current, signalledAttempt }: DeployWatch,
  spec: Spec,
  volumeId: string,
): Inquiry<Deploy | undefined> {
  const size = spec.members.length;
  // While a wait is open the stack stays as it is. Its end is a reason to ask again.
  const isWaiting = current?.wait !== undefined;
  const stackStatus = yield* ask<'stack'>({
    subject: { about: 'stack' },
    topic: 'stack',
    terms: keyOf(spec.attempt, isWaiting),
    standsMs: PACE_MS.stack * size,
    isPassing: () => !isWaiting,
  });
  if (!stackStatus || !isBusy(stackStatus)) return undefined;
  const deploy = yield* findStep(spec, stackStatus);
  const logicalId = spec.members.find((member) => member.volumeId === volumeId)?.group;
  const mayWait = stackStatus.startsWith('UPDATE') && signalledAttempt !== spec.attempt && !gateOf(deploy);
  if (!logicalId || !mayWait) return deploy;
  const groupStatus = yield* ask<'resource'>({
    subject: { about: 'resource', logicalId },
    topic: 'group',
    terms: keyOf(spec.attempt, stackStatus),
    standsMs: PACE_MS.group * size,
    isOptional: true,
  });
  return { ...deploy, groupWaits: groupStatus === 'UPDATE_IN_PROGRESS' };
}

function* findStep({ isRollback, logicalId, attempt, members }: Spec, stackStatus: string): Inquiry<Deploy> {
  if (isRollback && logicalId) {
    const specStatus = yield* ask<'resource'>({
      subject: { about: 'resource', logicalId },
      topic: 'spec',
      terms: attempt,
      standsMs: UNDOING_PACE_MS * members.length,
      isPassing: (status) => status === 'UPDATE_IN_PROGRESS',
    });
    return { stackStatus, awaitsUndoing: isRollingBack(stackStatus) && specStatus === 'UPDATE_IN_PROGRESS' };
  }
  if (!isMovingForward(stackStatus)) return { stackStatus };
  const wait =
    (yield* findWait('machines', attempt, members.length)) ?? (yield* findWait('gate', attempt, members.length));
  return { stackStatus, wait };
}

function* findWait(name: WaitName, specAttempt: string, size: number): Inquiry<Deploy['wait']> {
  const latest = yield* ask<'attempt'>({
    subject: { about: 'attempt', name },
    topic: `${name} attempt`,
    terms: specAttempt,
    standsMs: FIRST_PAUSE_MS,
  });
  if (!latest) return undefined;
  const { attempt, settled } = latest;
  const links = yield* ask<'links'>({
    subject: { about: 'links', name, attempt },
    topic: `${name} links`,
    terms: keyOf(attempt, settled),
    standsMs: PACE_MS.wait * size,
    isPassing: (answer) => answer?.state === 'pending' || (answer?.state === 'open' && settled),
    isFinal: (answer) => answer?.state === 'passed',
  });
  if (links?.state === 'open') return { name, attempt, link: links.link, settled };
  return links?.state === 'pending' ? 'pending' : undefined;
}

type Finding = { question?: Question; failure?: string; deploy?: Deploy };

/** Goes as far as the answers that still stand allow. */
function consult(watch: DeployWatch, heard: Heard, spec: Spec, volumeId: string, nowMs: number): Finding {
  if (spec.attempt === watch.finishedAttempt) return {};
  const inquiry = inquire(watch, spec, volumeId);
  let next = inquiry.next();
  let failure: string | undefined;
  while (!next.done) {
    const question = next.value;
    const last = heard[question.topic];
    if (last?.terms !== question.terms || nowMs >= last.dueAtMs) return { question };
    if (last.answer.state === 'unknown') {
      failure = last.answer.reason;
      if (!question.isOptional) return { failure };
    }
    next = inquiry.next(valueOf(last.answer));
  }
  return { deploy: next.value, failure };
}

/** `nowMs` is when the round began, so that no answer lapses during it. */
export function nextQuestion(
  watch: DeployWatch,
  heard: Heard,
  spec: Spec,
  volumeId: string,
  nowMs: number,
): Question | undefined {
  return consult(watch, heard, spec, volumeId, nowMs).question;
}

/** `chance` is from 0 to 1, so that members that began together drift apart. */
export function withAnswer(
  heard: Heard,
  question: Question,
  answer: Known<unknown>,
  nowMs: number,
  chance: number,
): Heard {
  const { topic, terms, standsMs, isPassing, isFinal } = question;
  const value = valueOf(answer) as never;
  const earlier = heard[topic]?.terms === terms ? heard[topic] : undefined;
  const backedOffMs = Math.min(earlier ? 2 * earlier.pauseMs : FIRST_PAUSE_MS, standsMs);
  const pauseMs = answer.state === 'unknown' || isPassing?.(value) ? backedOffMs : standsMs;
  const dueAtMs = isFinal?.(value) ? Infinity : nowMs + pauseMs * (0.75 + chance / 2);
  return { ...heard, [topic]: { terms, answer, pauseMs, dueAtMs } };
}

/** Given the answers to all of a round's questions. */
export function watchDeploy(
  before: DeployWatch,
  heard: Heard,
  spec: Spec | undefined,
  volumeId: string,
  nowMs: number,
): DeployWatch {
  if (!spec || spec.attempt === before.finishedAttempt) return before;
  const { attempt } = spec;
  const { deploy: current, failure } = consult(before, heard, spec, volumeId, -Infinity);
  const since = before.groupWaiting?.attempt === attempt ? before.groupWaiting : undefined;
  return {
    heard,
    current,
    failure,
    finishedAttempt: current || failure ? before.finishedAttempt : attempt,
    signalledAttempt: before.signalledAttempt,
    groupWaiting: since ?? (current?.groupWaits ? { attempt, sinceMs: nowMs } : undefined),
  };
}

function gateOf(deploy: Deploy | undefined): OpenWait | undefined {
  return typeof deploy?.wait === 'object' && deploy.wait.name === 'gate' ? deploy.wait : undefined;
}

/** What CloudFormation's state lets the agents do. */
export function permissionOf(
  { current, finishedAttempt }: DeployWatch,
  spec: Known<Spec>,
): Pick<Observation, 'gateOpen' | 'machinesSettled'> {
  if (spec.state !== 'present') return { gateOpen: false, machinesSettled: false };
  const gateOpen = gateOf(current)?.settled === false;
  const isIdle = spec.value.attempt === finishedAttempt;
  return { gateOpen, machinesSettled: gateOpen || isIdle || current?.awaitsUndoing === true };
}
