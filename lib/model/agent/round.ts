import { valueOf } from '../known';
import type { Spec } from '../state/spec';
import { decide } from './decide';
import type { Observation } from './decide/observation';
import { clientsAreWaiting, isInFlux, situationOf, type Situation } from './decide/situation';
import { isLong, type Step } from './decide/step';
import { watchDeploy, type DeployWatch } from './deploy-watch';
import { tendAfterStep, tendBeforeStep, type ChoreMemory, type ChoreNews } from './duties';
import type { Action } from './duties/long-steps';
import type { Duties } from './jobs';
import type { Now, Readings, StateReadings } from './readings';
import { sense, type SenseMemory } from './sense';
import { resultOf, type Outcome, type StepResult } from './step-result';

const SHORTEST_PAUSE_MS = 50;
/** A round costs three reads from S3, which is most of an idle cluster's bill for requests. */
const LONGEST_PAUSE_MS = { cutOff: 150, changing: 1_000, otherwise: 6_000 };

/** All that an agent carries from one round to the next. It is lost with the process, and nothing that is safe rests on it. */
export interface Memory {
  readonly sense: SenseMemory;
  readonly deploy: DeployWatch;
  readonly chores: ChoreMemory;
  readonly news: ChoreNews;
  /** What etcd last reported, even if it no longer answers. */
  readonly lastRevision?: number;
  readonly result?: StepResult;
  /** Before the next round. */
  readonly pauseMs: number;
}

export const FIRST_MEMORY: Memory = {
  sense: {},
  deploy: { heard: {} },
  chores: {},
  news: {},
  pauseMs: SHORTEST_PAUSE_MS,
};

export interface Round {
  readonly memory: Memory;
  readonly observation: Observation;
  readonly situation?: Situation;
  readonly step: Step;
  readonly action: Action;
  readonly duties: Duties;
}

/** A round that has ended. With no observation, the machine could not even be looked at. */
export interface Conclusion extends Partial<Pick<Round, 'observation' | 'situation'>> {
  readonly memory: Memory;
  readonly result: StepResult;
  readonly spec?: Spec;
}

/** The agent's whole judgement: given what it remembers and has read, the one step to take and the jobs to have running. */
export function round(before: Memory, readings: Readings, now: Now, choose = decide): Round {
  const { jobs, heard, self } = readings;
  const deploy = watchDeploy(before.deploy, heard, valueOf(readings.spec), self.volumeId, now.steadyMs);
  const sensed = sense(before.sense, readings, deploy, now);
  const lastRevision = sensed.observation.local?.revision ?? before.lastRevision;
  const memory = { ...before, sense: sensed.memory, deploy, lastRevision };
  const bare = situationOf(sensed.observation);
  if (!bare) {
    const { observation } = sensed;
    const step = choose(observation);
    if (isLong(step)) throw new Error(`${step.kind} needs the volume`);
    // Every job stops, but a fence that one raised must still be lifted once the volume is back.
    const chores = { ...before.chores, ableSinceMs: undefined };
    return { memory: { ...memory, chores, news: {} }, observation, step, action: { perform: step }, duties: {} };
  }

  const findings = tendBeforeStep(before.chores, bare, jobs, now);
  const observation = { ...sensed.observation, ...findings.views };
  const situation = { ...bare, ...findings.views };
  const step = choose(observation);
  const occasion = { situation, jobs, now, ableSinceMs: findings.memory.ableSinceMs };
  const { memory: chores, duties, action, news } = tendAfterStep(findings, step, occasion);
  return { memory: { ...memory, chores, news }, observation, situation, step, action, duties };
}

export function conclude({ memory, observation, situation, step }: Round, outcome: Outcome, now: Now): Conclusion {
  const result = resultOf(memory.result, step, outcome, now.steadyMs);
  return {
    memory: withResult(memory, result, situation),
    result,
    spec: valueOf(observation.spec),
    observation,
    situation,
  };
}

/** For a round that could not look at the machine. Its jobs go on, and a deploy still hears from it. */
export function concludeBlind(
  before: Memory,
  state: StateReadings,
  volumeId: string,
  reason: string,
  now: Now,
): Conclusion {
  const spec = valueOf(state.spec);
  const deploy = watchDeploy(before.deploy, state.heard, spec, volumeId, now.steadyMs);
  const result = { state: 'waiting', message: `inspecting the machine: ${reason}` } as const;
  return { memory: withResult({ ...before, deploy }, result), result, spec };
}

function withResult(memory: Memory, result: StepResult, situation?: Situation): Memory {
  // Others may then be waiting for this member.
  const isChanging = memory.deploy.current !== undefined || (situation !== undefined && isInFlux(situation));
  const longestMs =
    LONGEST_PAUSE_MS[situation && clientsAreWaiting(situation) ? 'cutOff' : isChanging ? 'changing' : 'otherwise'];
  const isRepeat = result.message === memory.result?.message && result.state === memory.result.state;
  return { ...memory, result, pauseMs: isRepeat ? Math.min(memory.pauseMs * 1.5 + 100, longestMs) : SHORTEST_PAUSE_MS };
}
